// Package report draws a run as one HTML page that needs no script and no network.
package report

import (
	"embed"
	"errors"
	"html/template"
	"io"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// Run is all that a report shows.
type Run struct {
	Name, Namespace string
	Started, Now    time.Time
	Root            *engine.View
	// Logs has the last log lines of each failed node, by its path.
	Logs            map[string]string
	Params, Metrics map[string]plan.Value
	// Link, if set, returns the URL of the node at a path.
	Link func(path string) string
}

//go:embed page.html page.css
var files embed.FS

// No value is ever marked safe, so html/template escapes all that comes from a run.
var pageTemplate = template.Must(template.ParseFS(files, "page.html", "page.css"))

type page struct {
	Name, Namespace, Message string
	State                    state
	Started, Written, Took   string
	Tallies                  []stateCount
	Graphs                   []*graph
	GraphsLeftOut            int
	Timeline                 timeline
	Failures                 failures
	Cancelled                []failure
	Params, Metrics          map[string]string
}

// Style returns the rules that the markup of Draw needs.
func Style() []byte {
	style, _ := files.ReadFile("page.css") // it is embedded
	return style
}

// Draw writes only the graphs and the timeline, for another page.
func Draw(w io.Writer, run Run) error {
	return pageTemplate.ExecuteTemplate(w, "drawings", newPage(run))
}

// Write writes the page. Its size is bounded, whatever the size of the run.
func Write(w io.Writer, run Run) error {
	if run.Root == nil {
		return errors.New("the run has not started, so there is nothing to report")
	}
	return pageTemplate.Execute(w, newPage(run))
}

func newPage(run Run) page {
	root := newNode(run.Root, nil, run.Now)
	root.markCritical()
	start, end := run.Started, run.Now
	if start.IsZero() || !root.start.IsZero() && root.start.Before(start) {
		start = root.start
	}
	if root.Outcome.State != "" && !root.end.IsZero() {
		end = root.end
	}
	if start.IsZero() || start.After(end) {
		start = end
	}

	const stamp = "2006-01-02 15:04:05 MST"
	p := page{
		Name: text(run.Name), Namespace: text(run.Namespace), Message: root.message(), State: root.state(),
		Started: start.UTC().Format(stamp), Written: run.Now.UTC().Format(stamp), Took: duration(end.Sub(start)),
		Tallies:  nonzeroCounts(root.Counts),
		Timeline: newTimeline(root, start, end),
		Failures: listFailures(root, run.Logs), Cancelled: listCancelled(root, run.Logs),
	}
	p.Graphs, p.GraphsLeftOut = graphsOf(root)
	p.Params, p.Metrics = texts(run.Params), texts(run.Metrics)
	if run.Link != nil {
		p.addLinks(run.Link)
	}
	return p
}

// addLinks leaves out what is folded, which has no path.
func (p *page) addLinks(link func(path string) string) {
	set := func(to *target) {
		if to.path != "" {
			to.Link = link(to.path)
		}
	}
	for _, g := range p.Graphs {
		for _, c := range g.Cards {
			set(&c.target)
		}
	}
	for i := range p.Timeline.Rows {
		set(&p.Timeline.Rows[i].target)
	}
}

// target is the node that a card or a row stands for.
type target struct{ path, Link string }

func texts(values map[string]plan.Value) map[string]string {
	shown := map[string]string{}
	for name, value := range values {
		shown[text(name)] = text(value.String())
	}
	return shown
}
