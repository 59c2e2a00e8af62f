package limits_test

import (
	"strings"
	"testing"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/graph"
)

type world = compiletest.World

// failure runs a definition through the engine, and gives why it failed.
func failure(t *testing.T, compiler compile.Compiler, w world) string {
	t.Helper()
	outcome := compiletest.PlayOnce(t, compiler, w).Outcome
	if outcome.State != plan.Failed {
		t.Errorf("the run ended as %s", outcome.State)
	}
	return outcome.Message
}

const echo = `{params: [{name: in, default: ""}], results: [{name: out}], steps: [{image: busybox}]}`

// ofGraph runs the Graph "self". Its task "step", if it has one, writes a result.
func ofGraph(spec, result string) func(*testing.T) string {
	return func(t *testing.T) string {
		t.Helper()
		return failure(t, graph.Compile, world{
			Spec:    "customRef: {name: self}",
			Library: map[string]string{"Graph/self": spec, "Task/echo": echo},
			Script:  map[string][]compiletest.Child{"step": {compiletest.Gives(result)}},
		})
	}
}

func ofTask(fields string) func(*testing.T) string {
	return ofGraph("tasks: [{name: t, taskRef: {name: echo}, "+fields+"}]", "")
}

func ofResult(fields, result string) func(*testing.T) string {
	return ofGraph("tasks: [{name: step, taskRef: {name: echo}}, {name: t, "+fields+"}]", result)
}

func ofComputed(text string) func(*testing.T) string {
	return ofResult("graphFrom: {value: $(tasks.step.results.out), allowTasks: [echo]}", text)
}

const overItems = "taskRef: {name: echo}, forEach: {items: $(tasks.step.results.out)}"

var graphRefusals = []refusal{
	{"range", "max-nodes (110000)", ofTask("forEach: {range: {to: 2000000000}}")},
	{"list", "max-nodes (110000)", ofResult(overItems, "[0"+strings.Repeat(",0", 500_000)+"]")},
	{"matrix", "max-nodes (110000)", ofTask("matrix: {params: [" + numbered(64, "{name: p%[1]d, value: [a, b]},") + "]}")},
	{"wide matrix", "max-value-bytes", ofTask("matrix: {params: [" + numbered(16, "{name: p%[1]d, value: [a, b]},") + numbered(1000, "{name: q%[1]d, value: [a]},") + "]}")},
	{"wide matrix include", "max-value-bytes", ofTask(
		"matrix: {params: [" + numbered(16, "{name: p%[1]d, value: [a, b]},") + "], include: [{params: [" + numbered(1000, "{name: q%[1]d, value: a},") + "]}]}")},
	{"loops in loops", "max-nodes (110000)", ofGraph("tasks: [{name: again, graphRef: {name: self}, forEach: {range: {to: 30000}}}]", "")},
	{"recursion", "max-depth (100)", ofGraph("{onFailure: continue, tasks: [{name: again, graphRef: {name: self}, forEach: {range: {to: 10}}, retries: 3}]}", "")},
	{"doubling value", "max-value-bytes (1048576)", ofGraph(`
params: [{name: text, default: x}]
tasks: [{name: again, graphRef: {name: self}, params: [{name: text, value: $(params.text)$(params.text)}]}]`, "")},
	{"repeated reference", "max-value-bytes (1048576)", ofResult(
		"taskRef: {name: echo}, params: [{name: in, value: "+strings.Repeat("$(tasks.step.results.out)", 5000)+"}]", strings.Repeat("x", 500_000))},
	{"result", "max-value-bytes (1048576)", ofResult(overItems, strings.Repeat("x", 1500_000))},
	{"loop keys", "max-value-bytes", ofResult(`taskRef: {name: echo}, forEach: {range: {to: 90000}, key: $(tasks.step.results.out)}`, strings.Repeat("x", 500_000))},
	{"deep JSON items", "depth", ofResult(overItems, nested(400_000))},
	{"CEL loops", "max-cel-cost (2000000)", ofTask(`forEach: {cel: "lists.range(9999).map(i, lists.range(9999))"}`)},
	{"CEL doubling", "max-cel-cost (2000000)", ofTask(`forEach: {cel: "['x']` + strings.Repeat(".map(a, a + a)", 50) + `"}`)},
	{"graphFrom list bomb", "max-value-bytes (1048576)", ofComputed(listBomb)},
	{"graphFrom merge bomb", "max-value-bytes (1048576)", ofComputed(mergeBomb)},
	{"graphFrom text bomb", "max-value-bytes (1048576)", ofComputed(textBomb)},
	{"graphFrom self merge", "max-value-bytes (1048576)", ofComputed(selfMerge)},
	{"graphFrom deep", "depth", ofComputed(nested(400_000))},
	{"graphFrom JSON tasks", "max-nodes (110000)", ofComputed(`{"tasks":[{}` + strings.Repeat(",{}", 340_000) + "]}")},
	{"graphFrom YAML tasks", "max-nodes (110000)", ofComputed("tasks: [" + strings.Repeat("a,", 250_000) + "]")},
	{"graphFrom YAML size", "max-value-bytes (1048576)", ofComputed("tasks: [" + strings.Repeat("a,", 500_000) + "]")},
}
