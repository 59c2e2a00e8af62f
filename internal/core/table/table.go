// Package table aligns text in columns for a terminal. Unlike text/tabwriter, it knows that a colour code
// or a combining mark takes no column, and that an East Asian character takes two.
package table

import (
	"cmp"
	"fmt"
	"strings"

	"weft.dev/weft/internal/core/plain"
)

// Colour is an ANSI foreground colour. The zero value is the terminal's own.
type Colour int

// The colours.
const (
	Red     Colour = 31
	Green   Colour = 32
	Yellow  Colour = 33
	Blue    Colour = 34
	Magenta Colour = 35
	Grey    Colour = 90
)

// Paint wraps a text in the colour's escape sequences.
func (c Colour) Paint(text string) string {
	if c == 0 {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", c, text)
}

// Cell is the text at one row and column.
type Cell struct {
	Text   string
	Colour Colour
}

// Table is rows of cells. The zero value is an empty table with two spaces between columns.
type Table struct {
	// Gap is the number of spaces between columns, if it is not 0.
	Gap int
	// MinWidths has the least width of some columns, by index.
	MinWidths map[int]int

	rows [][]Cell
}

// Add adds a row. Control characters in it are escaped, so that a run's text cannot act on the terminal.
func (t *Table) Add(cells ...Cell) {
	row := make([]Cell, len(cells))
	for i, cell := range cells {
		row[i] = Cell{plain.Text(cell.Text), cell.Colour}
	}
	t.rows = append(t.rows, row)
}

// AddText adds a row with no colour.
func (t *Table) AddText(texts ...string) {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i].Text = text
	}
	t.Add(cells...)
}

// AddField adds the row "name: value", unless the value is empty.
func (t *Table) AddField(name, value string) {
	if value != "" {
		t.AddText(name+":", value)
	}
}

// Rows returns the cells, for a caller that lays them out itself.
func (t *Table) Rows() [][]Cell { return t.rows }

// Len returns the number of rows.
func (t *Table) Len() int { return len(t.rows) }

// Render returns the table as lines, with no padding at their ends.
func (t *Table) Render(coloured bool) string {
	widths := map[int]int{}
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], t.MinWidths[i], Width(cell.Text))
		}
	}
	gap := cmp.Or(t.Gap, 2)
	var out strings.Builder
	for _, row := range t.rows {
		// Padding is written only when text follows it.
		padding := 0
		for i, cell := range row {
			if cell.Text != "" {
				out.WriteString(strings.Repeat(" ", padding))
				padding = 0
			}
			if coloured {
				out.WriteString(cell.Colour.Paint(cell.Text))
			} else {
				out.WriteString(cell.Text)
			}
			padding += widths[i] - Width(cell.Text) + gap
		}
		out.WriteByte('\n')
	}
	return out.String()
}
