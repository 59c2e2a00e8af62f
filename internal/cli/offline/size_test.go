package offline_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/cli/offline"
)

func graphOf(spec string) string {
	return "apiVersion: weft.dev/v1alpha1\nkind: Graph\nmetadata: {name: g}\nspec:\n  " + strings.ReplaceAll(strings.TrimSpace(spec), "\n", "\n  ") + "\n"
}

func offlineCommands() map[string]*cobra.Command {
	return map[string]*cobra.Command{"validate": offline.Validate(), "plan": offline.Plan()}
}

func TestARunThatIsSureToPassMaxNodesIsRefused(t *testing.T) {
	const nap = "wait: {duration: 1s}"
	loop := func(name string, items int, rest string) string {
		return fmt.Sprintf("{name: %s, forEach: {range: {to: %d}}, %s}", name, items, rest)
	}
	tasks := func(entries ...string) string { return "tasks: [" + strings.Join(entries, ", ") + "]" }
	asRun := func(spec string) string {
		return "taskSpec: {apiVersion: weft.dev/v1alpha1, kind: Graph, spec: {" + spec + "}}"
	}
	const (
		first = "{name: first, taskRef: {name: work}}"
		small = "--max-nodes=100"
	)
	for name, c := range map[string]struct{ spec, flag, want string }{
		"100,000 items and a task":   {spec: tasks(first, loop("t", 100_000, "runAfter: [first], "+nap))},
		"too many by default":        {spec: tasks(first, loop("t", 110_000, nap)), want: "110002 nodes, more than max-nodes (110000)"},
		"too many on their own":      {spec: tasks(loop("t", 2_000_000_000, nap)), want: "2000000000 items are more than max-nodes (110000)"},
		"as many as fit":             {spec: tasks(first, loop("t", 98, nap)), flag: small},
		"one more":                   {spec: tasks(first, loop("t", 99, nap)), flag: small, want: "101 nodes, more than max-nodes (100)"},
		"two loops together":         {spec: tasks(loop("a", 60, nap), loop("t", 60, nap)), flag: small, want: "122 nodes"},
		"loops in a loop":            {spec: tasks(loop("t", 20, "graphSpec: {"+tasks(loop("inner", 20, nap))+"}")), flag: small, want: "max-nodes (100)"},
		"runs that each fit":         {spec: tasks(loop("t", 20, asRun(tasks(loop("inner", 20, nap))))), flag: small},
		"a run beneath that is over": {spec: tasks("{name: t, " + asRun(tasks(loop("inner", 100, nap))) + "}"), flag: small, want: "101 nodes"},
		"a loop that is skipped":     {spec: tasks(loop("t", 200, `when: [{cel: "false"}], `+nap)), flag: small},
		"a loop that may be skipped": {spec: tasks(first, loop("a", 60, nap), loop("t", 60, `when: [{cel: tasks.first.results.go == "y"}], `+nap)), flag: small},
		"a loop that may stop early": {spec: tasks(loop("t", 20, `parallelism: 1, stopWhen: index > 1, graphSpec: {`+tasks(loop("inner", 20, nap))+"}")), flag: small},
		"items that only a run has":  {spec: tasks(first, "{name: t, forEach: {items: $(tasks.first.results.list)}, "+nap+"}"), flag: small},
	} {
		for verb, command := range offlineCommands() {
			t.Run(name+" in "+verb, func(t *testing.T) {
				got, failed := run(command, graphOf(c.spec), strings.Fields("-f - "+c.flag)...)
				if failed != (c.want != "") || !strings.Contains(got, c.want) || failed && !strings.Contains(got, `"t"`) {
					t.Errorf("got %.2000q, failed %t; want %q", got, failed, c.want)
				}
			})
		}
	}
}

func TestMaxNodesIsAtLeastOne(t *testing.T) {
	for verb, command := range offlineCommands() {
		if got, failed := run(command, graphOf("tasks: []"), "-f", "-", "--max-nodes", "0"); !failed || !strings.Contains(got, "--max-nodes is 0") {
			t.Errorf("%s gave %q, failed %t", verb, got, failed)
		}
	}
}
