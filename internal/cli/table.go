package cli

import (
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
)

// cell is a text, in the colour of a state if it has one.
type cell struct {
	text  string
	state plan.State
}

var colours = map[plan.State]string{
	plan.Succeeded: "\x1b[32m", plan.Failed: "\x1b[31m", plan.Cancelled: "\x1b[35m", plan.Skipped: "\x1b[90m",
	stateRunning: "\x1b[34m", stateWaiting: "\x1b[33m",
}

// table aligns columns. No text reaches the terminal through it but as text.
type table struct {
	rows [][]cell
}

func (t *table) add(cells ...cell) {
	for i := range cells {
		cells[i].text = plain.Text(cells[i].text)
	}
	t.rows = append(t.rows, cells)
}

func (t *table) addText(texts ...string) {
	cells := make([]cell, len(texts))
	for i, text := range texts {
		cells[i].text = text
	}
	t.add(cells...)
}

// field adds a name and its value, unless that is empty.
func (t *table) field(name, value string) {
	if value != "" {
		t.addText(name+":", value)
	}
}

func (t *table) render(coloured bool) string {
	const gap = 2
	widths := map[int]int{}
	for _, row := range t.rows {
		for i, c := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(c.text))
		}
	}
	var out strings.Builder
	for _, row := range t.rows {
		padding := 0
		for i, c := range row {
			if c.text != "" {
				out.WriteString(strings.Repeat(" ", padding))
				padding = 0
			}
			if colour := colours[c.state]; coloured && colour != "" {
				out.WriteString(colour + c.text + "\x1b[0m")
			} else {
				out.WriteString(c.text)
			}
			padding += widths[i] - utf8.RuneCountInString(c.text) + gap
		}
		out.WriteByte('\n')
	}
	return out.String()
}

// print writes the tables that have rows, with an empty line between.
func (a *app) print(tables ...*table) error {
	_, err := io.WriteString(a.out, a.render(tables...))
	return err
}

func (a *app) render(tables ...*table) string {
	_, onTerminal := terminalHeight(a.out)
	coloured := onTerminal && !a.noColor && os.Getenv("NO_COLOR") == ""
	var texts []string
	for _, t := range tables {
		texts = append(texts, t.render(coloured))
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
