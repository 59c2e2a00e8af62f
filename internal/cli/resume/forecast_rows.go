package resume

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/table"
)

// foldedRows gives one row to the iterations of a task that fare alike, if there are more than a few.
func foldedRows(nodes []output.ForecastNode, rootTitle string) *table.Table {
	const few = 3
	kindOf := func(n output.ForecastNode) output.ForecastNode {
		n.Path = engine.TaskOf(n.Path)
		return n
	}
	alike, shown := map[output.ForecastNode]int{}, map[output.ForecastNode]bool{}
	for _, n := range nodes {
		alike[kindOf(n)]++
	}
	rows := &table.Table{}
	rows.AddText("NODE", "ACTION", "WHY")
	for _, n := range nodes {
		switch count := alike[kindOf(n)]; {
		case count <= few:
			rows.AddText(cmp.Or(n.Path, rootTitle), n.Action, n.Why)
		case !shown[kindOf(n)]:
			rows.AddText(fmt.Sprintf("%s and %d more", n.Path, count-1), n.Action, n.Why)
		}
		shown[kindOf(n)] = true
	}
	return rows
}

var edited = regexp.MustCompile(`(the definition|ConfigMap \S+) [^;]*changed`)

// ignoreChangesHint names the tasks that run again because they were edited.
func ignoreChangesHint(nodes []output.ForecastNode) string {
	var tasks []string
	for _, n := range nodes {
		if task := engine.TaskOf(n.Path); n.Action == actionRun && edited.MatchString(n.Why) && task != "" && !slices.Contains(tasks, task) {
			tasks = append(tasks, task)
		}
	}
	return output.Prefix("If the edits do not matter to what has succeeded, add --ignore-changes ", strings.Join(tasks, ","))
}
