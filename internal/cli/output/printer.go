// Package output prints messages, tables, JSON and YAML. It declares all that -o json and -o yaml print.
package output

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/table"
)

// Printer writes to the standard streams. It escapes control characters, since most of what it prints comes from a run.
type Printer struct {
	Out, ErrOut io.Writer
	NoColor     bool
}

// PrintTables writes the tables that have rows, with an empty line between.
func (p *Printer) PrintTables(tables ...*table.Table) error {
	_, err := io.WriteString(p.Out, p.RenderTables(tables...))
	return err
}

// RenderTables returns what PrintTables would write.
func (p *Printer) RenderTables(tables ...*table.Table) string {
	_, onTerminal := TerminalHeight(p.Out)
	coloured := onTerminal && !p.NoColor && os.Getenv("NO_COLOR") == ""
	var texts []string
	for _, t := range tables {
		texts = append(texts, t.Render(coloured))
	}
	return Join("\n", texts...)
}

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// TerminalHeight reports whether w is a terminal that understands escape sequences.
func TerminalHeight(w io.Writer) (height int, is bool) {
	file, isFile := w.(*os.File)
	if !isFile || os.Getenv("TERM") == "dumb" {
		return 0, false
	}
	_, height, err := term.GetSize(int(file.Fd()))
	return height, err == nil
}

// Printf prints one line to standard output, with control characters escaped.
func (p *Printer) Printf(format string, args ...any) {
	fmt.Fprintln(p.Out, plain.Text(fmt.Sprintf(format, args...)))
}

// Warnf is Printf for standard error.
func (p *Printer) Warnf(format string, args ...any) {
	fmt.Fprintln(p.ErrOut, plain.Text(fmt.Sprintf(format, args...)))
}
