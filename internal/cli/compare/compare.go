// Package compare sets runs, or the iterations of a loop, side by side.
package compare

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/plan"
)

// Of returns a row for each node. The columns are the params, then the results, then the metrics.
func Of(nodes []*runtree.Node) output.Comparison {
	comparison := output.Comparison{Columns: []string{}, Rows: make([]output.ComparisonRow, len(nodes))}
	for i, n := range nodes {
		comparison.Rows[i] = output.ComparisonRow{Namespace: n.Run.Namespace, Run: n.TopRun().Name, Path: n.FullPath, State: string(n.State()), Values: map[string]string{}}
	}
	var params, results []map[string]plan.Value
	for _, n := range nodes {
		params, results = append(params, n.Params()), append(results, n.Results())
	}
	for _, source := range []struct {
		name string
		rows []map[string]plan.Value
	}{{"param", params}, {"result", results}, {"metric", runtree.MetricsOf(nodes)}} {
		added := map[string]bool{}
		for i, values := range source.rows {
			for column, value := range values {
				if slices.Contains(comparison.Columns, column) {
					column = source.name + "." + column
				}
				if !runtree.IsChannel(value) {
					added[column], comparison.Rows[i].Values[column] = true, strings.TrimSuffix(value.String(), "\n")
				}
			}
		}
		comparison.Columns = append(comparison.Columns, slices.Sorted(maps.Keys(added))...)
	}
	return comparison
}

// OfLoop compares the iterations that have begun.
func OfLoop(n *runtree.Node) (output.Comparison, error) {
	if !n.Body().IsLoop {
		return output.Comparison{}, fmt.Errorf("%s is no loop that has begun; name one, or several runs", n.Title())
	}
	return Of(n.Subnodes), nil
}

// Number reads a cell.
func Number(text string) (value float64, is bool) {
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
}

// Sort orders the rows by a column, downwards if that starts with a minus. Numbers come before text, and an empty cell last.
func Sort(comparison output.Comparison, by string) error {
	column, descending := strings.CutPrefix(by, "-")
	if by == "" {
		return nil
	}
	if !slices.Contains(comparison.Columns, column) {
		return fmt.Errorf("there is no column %q; %s", column, strict.Suggest(column, comparison.Columns))
	}
	type key struct {
		rank   int
		number float64
		text   string
	}
	keyOf := func(row output.ComparisonRow) key {
		text, has := row.Values[column]
		if number, is := Number(text); is {
			return key{number: number}
		} else if has {
			return key{rank: 1, text: text}
		}
		return key{rank: 2}
	}
	slices.SortStableFunc(comparison.Rows, func(a, b output.ComparisonRow) int {
		x, y := keyOf(a), keyOf(b)
		order := cmp.Or(cmp.Compare(x.number, y.number), cmp.Compare(x.text, y.text))
		if descending {
			order = -order
		}
		return cmp.Or(x.rank-y.rank, order)
	})
	return nil
}
