package ui

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/core/table"
)

// grid is a table of a page.
type grid struct {
	Head []cell
	Rows [][]cell
	// Empty says what to do if there are no rows.
	Empty string
	Pager pager
}

type cell struct {
	Text, URL, Class string
	// Choice makes the cell a checkbox with this value. Order is aria-sort, for a heading.
	Choice, Order string
}

var stateClasses = map[table.Colour]string{
	table.Green: "succeeded", table.Red: "failed", table.Magenta: "cancelled", table.Grey: "skipped", table.Blue: "running", table.Yellow: "waiting",
}

func cellsOf(row []table.Cell) []cell {
	cells := make([]cell, len(row))
	for i, from := range row {
		cells[i] = cell{Text: plain.Text(from.Text), Class: stateClasses[from.Colour]}
	}
	return cells
}

func texts(row ...string) []cell {
	cells := make([]cell, len(row))
	for i, text := range row {
		cells[i].Text = plain.Text(text)
	}
	return cells
}

func headings(titles ...string) []cell {
	cells := texts(titles...)
	for i, title := range titles {
		cells[i].Text = title[:min(1, len(title))] + strings.ToLower(title[min(1, len(title)):])
	}
	return cells
}

// gridOf converts one of the CLI's tables, whose first row is its heading.
func gridOf(t *table.Table) (g grid) {
	for i, row := range t.Rows() {
		if i > 0 {
			g.Rows = append(g.Rows, cellsOf(row))
			continue
		}
		for _, title := range row {
			g.Head = append(g.Head, headings(title.Text)...)
		}
	}
	return g
}

// field is a name and a value.
type field struct {
	Name string
	cell
}

// fieldsOf converts one of the CLI's tables of fields.
func fieldsOf(t *table.Table) (fields []field) {
	for _, row := range t.Rows() {
		fields = append(fields, field{strings.TrimSuffix(row[0].Text, ":"), cellsOf(row)[1]})
	}
	return fields
}

func valueFields(values map[string]plan.Value) (fields []field) {
	const most = 2000
	for _, name := range slices.Sorted(maps.Keys(values)) {
		text := strings.TrimSuffix(values[name].String(), "\n")
		fields = append(fields, field{plain.Text(name), cell{Text: plain.Clip(plain.Text(plain.FirstBytes(text, 4*most)), most)}})
	}
	return fields
}

// pager has the links to the other pages of a long table.
type pager struct{ Range, Previous, Next string }

// pageOf returns the items that the query's page asks for.
func pageOf[T any](r *http.Request, items []T) ([]T, pager) {
	const size = 100
	if len(items) <= size {
		return items, pager{}
	}
	last := (len(items) + size - 1) / size
	page, _ := strconv.Atoi(r.URL.Query().Get("page")) // anything else is the first
	page = min(max(page, 1), last)
	from, to := (page-1)*size, min(page*size, len(items))
	p := pager{Range: fmt.Sprintf("%d to %d of %d", from+1, to, len(items))}
	if page > 1 {
		p.Previous = samePage(r, "page", strconv.Itoa(page-1))
	}
	if page < last {
		p.Next = samePage(r, "page", strconv.Itoa(page+1))
	}
	return items[from:to], p
}
