// Package report draws a run as one HTML page that needs no script and no network.
package report

import (
	"html/template"
	"io"
	"time"

	"weft.dev/weft/internal/engine"
)

// Run is all that a report shows.
type Run struct {
	Name, Namespace string
	Started, Now    time.Time
	Root            *engine.View
	// Logs holds the last lines of each failed node, by its path.
	Logs map[string]string
}

// Write writes the page.
func Write(w io.Writer, run Run) error {
	return template.Must(template.New("").Parse("<h1>{{.Name}}</h1>")).Execute(w, run)
}
