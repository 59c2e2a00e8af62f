package ui

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"weft.dev/weft/internal/cli/compare"
	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/plain"
)

type comparePage struct {
	Title, URL string
	// Kept are the parts of the query that the form of the axes must send again.
	Kept []field
	Axes []input
	Plot *plot
	Grid grid
}

func (s *server) compareRuns(r *http.Request) (view, error) {
	const most = 100
	chosen := r.URL.Query()["run"]
	if len(chosen) == 0 || len(chosen) > most {
		return view{Still: true}, errors.New("tick between 1 and 100 runs in the list, and then choose Compare")
	}
	var roots []*runtree.Node
	for _, run := range chosen {
		namespace, name, _ := strings.Cut(run, "/")
		root, err := runtree.NewReader(s.clientIn(namespace)).ReadNamed(r.Context(), name)
		if err != nil {
			return view{}, err
		}
		roots = append(roots, root)
	}
	return comparisonView(r, fmt.Sprintf("%d runs", len(roots)), roots, compare.Of(roots))
}

func (s *server) compareLoop(r *http.Request) (view, error) {
	return s.withNode(r, func(_ runtree.Target, n *runtree.Node) (view, error) {
		comparison, err := compare.OfLoop(n)
		if err != nil {
			return view{}, err
		}
		return comparisonView(r, "The iterations of "+plain.Text(n.Title()), []*runtree.Node{n}, comparison)
	})
}

// comparisonView stays live while one of the nodes has not ended.
func comparisonView(r *http.Request, title string, nodes []*runtree.Node, comparison output.Comparison) (view, error) {
	const longest = 80
	query := r.URL.Query()
	by := query.Get("sort")
	if err := compare.Sort(comparison, by); err != nil {
		return view{}, err
	}
	p := comparePage{Title: title, URL: "." + r.URL.EscapedPath(), Grid: grid{Head: texts("Name", "Status"), Empty: "No iteration has begun."}}
	for _, key := range []string{"run", "node", "sort"} {
		for _, value := range query[key] {
			p.Kept = append(p.Kept, field{key, cell{Text: value}})
		}
	}
	for _, column := range comparison.Columns {
		head := cell{Text: plain.Text(column), URL: samePage(r, "sort", "-"+column, "page", ""), Order: map[string]string{column: "ascending", "-" + column: "descending"}[by]}
		if by == "-"+column {
			head.URL = samePage(r, "sort", column, "page", "")
		}
		p.Grid.Head = append(p.Grid.Head, head)
	}
	var rows []output.ComparisonRow
	rows, p.Grid.Pager = pageOf(r, comparison.Rows)
	for _, row := range rows {
		cells := texts(cmp.Or(row.Path, row.Run), row.State)
		cells[0].URL, cells[1].Class = rowURL(row), strings.ToLower(row.State)
		for _, column := range comparison.Columns {
			cells = append(cells, cell{Text: plain.Clip(plain.Text(row.Values[column]), longest)})
		}
		p.Grid.Rows = append(p.Grid.Rows, cells)
	}
	p.addPlot(comparison, query.Get("x"), query.Get("y"))
	return view{Title: title, template: "compare", data: p, Still: !slices.ContainsFunc(nodes, func(n *runtree.Node) bool { return !n.Ended() })}, nil
}

func rowURL(row output.ComparisonRow) string {
	return urlOf("runs", row.Namespace, row.Run, "node", row.Path)
}

// addPlot draws y against x. By default those are the last column of numbers, and the first column.
func (p *comparePage) addPlot(comparison output.Comparison, x, y string) {
	const mostPoints = 1000
	rows := comparison.Rows[:min(len(comparison.Rows), mostPoints)]
	numeric := slices.DeleteFunc(slices.Clone(comparison.Columns), func(column string) bool {
		return slices.ContainsFunc(rows, func(row output.ComparisonRow) bool {
			_, isNumber := compare.Number(cmp.Or(row.Values[column], "0"))
			return !isNumber
		})
	})
	if len(numeric) == 0 {
		return
	}
	x, y = cmp.Or(x, comparison.Columns[0]), cmp.Or(y, numeric[len(numeric)-1])
	p.Axes = []input{{Name: "y", Label: "Plot", Value: y, Options: numeric}, {Name: "x", Label: "Against", Value: x, Options: comparison.Columns}}
	var points []point
	var names []string
	for _, row := range rows {
		at := point{Tip: plain.Text(fmt.Sprintf("%s: %.40s, %s", cmp.Or(row.Path, row.Run), row.Values[x], row.Values[y])), URL: rowURL(row)}
		var hasX, hasY bool
		if at.Y, hasY = compare.Number(row.Values[y]); !hasY {
			continue
		}
		if at.X, hasX = compare.Number(row.Values[x]); !slices.Contains(numeric, x) {
			if !slices.Contains(names, row.Values[x]) {
				names = append(names, row.Values[x])
			}
			at.X, hasX = float64(slices.Index(names, row.Values[x])), true
		}
		if hasX {
			points = append(points, at)
		}
	}
	if len(points) > 0 {
		p.Plot = newPlot(x, y, points, names)
	}
}
