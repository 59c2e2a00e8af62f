package cli

import (
	"io"
	"os"

	"golang.org/x/term"

	"weft.dev/weft/internal/core/table"
)

// print writes the tables that have rows, with an empty line between.
func (a *app) print(tables ...*table.Table) error {
	_, err := io.WriteString(a.out, a.render(tables...))
	return err
}

func (a *app) render(tables ...*table.Table) string {
	_, onTerminal := terminalHeight(a.out)
	coloured := onTerminal && !a.noColor && os.Getenv("NO_COLOR") == ""
	var texts []string
	for _, t := range tables {
		texts = append(texts, t.Render(coloured))
	}
	return phrases("\n", texts...)
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// terminalHeight reports whether w is a terminal that understands escape sequences.
func terminalHeight(w io.Writer) (height int, is bool) {
	file, isFile := w.(*os.File)
	if !isFile || os.Getenv("TERM") == "dumb" {
		return 0, false
	}
	_, height, err := term.GetSize(int(file.Fd()))
	return height, err == nil
}
