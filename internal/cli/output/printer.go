package cli

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/table"
)

// printer writes to the standard streams. It escapes control characters, since most of what it prints comes from a run.
type printer struct {
	out, errOut io.Writer
	noColor     bool
}

// print writes the tables that have rows, with an empty line between.
func (p *printer) print(tables ...*table.Table) error {
	_, err := io.WriteString(p.out, p.render(tables...))
	return err
}

// render returns what PrintTables would write.
func (p *printer) render(tables ...*table.Table) string {
	_, onTerminal := terminalHeight(p.out)
	coloured := onTerminal && !p.noColor && os.Getenv("NO_COLOR") == ""
	var texts []string
	for _, t := range tables {
		texts = append(texts, t.Render(coloured))
	}
	return phrases("\n", texts...)
}

// isTerminal reports whether w is a terminal.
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

// say prints one line, which may hold a run's text.
func (p *printer) say(format string, args ...any) {
	fmt.Fprintln(p.out, plain.Text(fmt.Sprintf(format, args...)))
}

// warn is say for standard error.
func (p *printer) warn(format string, args ...any) {
	fmt.Fprintln(p.errOut, plain.Text(fmt.Sprintf(format, args...)))
}
