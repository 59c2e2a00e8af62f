package graph_test

import (
	"fmt"
	"strings"
	"testing"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/graph"
)

var refusals = []struct {
	name, limit string
	world
}{
	{"a range of two billion", "max-nodes", world{Embedded: `tasks: [{name: t, taskRef: {name: echo}, forEach: {range: {to: 2000000000}}}]`}},
	{"the widest range", "max-nodes", world{
		Embedded: `tasks: [{name: t, taskRef: {name: echo}, forEach: {range: {from: "-9223372036854775808", to: "9223372036854775807"}}}]`,
	}},
	{"a matrix whose count overflows", "max-nodes", world{Embedded: matrixOfPairs(64)}},
	{"endless recursion", "max-depth", world{
		Spec:    `customRef: {name: self}`,
		Library: library{"Graph/self": `tasks: [{name: again, graphRef: {name: self}}]`},
	}},
	{"endless recursion that branches, retries and goes on after failure", "max-depth", world{
		Spec:    `customRef: {name: self}`,
		Library: library{"Graph/self": `{onFailure: continue, tasks: [{name: again, graphRef: {name: self}, forEach: {range: {to: 10}}, retries: 3}]}`},
	}},
	{"endless recursion in finally", "max-depth", world{
		Spec: `customRef: {name: self}`,
		Library: library{"Graph/self": `
tasks: [{name: again, graphRef: {name: self}}]
finally: [{name: tidy, graphRef: {name: self}}]`},
	}},
	{"recursion through CustomRuns", "max-depth", world{
		Metadata: `annotations: {weft.dev/depth: "100"}`, Embedded: `tasks: [{name: t, taskRef: {name: echo}}]`,
	}},
	{"recursion that doubles a value", "max-value-bytes", world{
		Spec: `customRef: {name: self}`,
		Library: library{"Graph/self": `
params: [{name: text, default: x}]
tasks: [{name: again, graphRef: {name: self}, params: [{name: text, value: $(params.text)$(params.text)}]}]`},
	}},
	{"CEL that explodes", "max-cel-cost", world{
		Embedded: `tasks: [{name: t, taskRef: {name: echo}, forEach: {cel: "lists.range(9999).map(i, lists.range(9999))"}}]`,
	}},
	{"an alias bomb in a computed graph", "max-value-bytes", computing(aliasBomb())},
	{"an alias that holds itself", "max-value-bytes", computing("tasks: &self [*self]")},
}

func matrixOfPairs(params int) string {
	text := "tasks:\n- name: t\n  taskRef: {name: echo}\n  matrix:\n    params:\n"
	for i := range params {
		text += fmt.Sprintf("    - {name: p%d, value: [a, b]}\n", i)
	}
	return text
}

func aliasBomb() string {
	text := "a0: &a0 [x]\n"
	for i := range 12 {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	return text
}

func expectRefusal(tb testing.TB, trace compiletest.Trace, limit string) {
	tb.Helper()
	if outcome := trace.Outcome; outcome.Reason != plan.ReasonLimitExceeded || !strings.Contains(outcome.Message, limit) {
		tb.Errorf("got %s: %s; want a refusal by %s", outcome.Reason, outcome.Message, limit)
	}
	if delete(trace.Children, "plan"); len(trace.Children) > 0 {
		tb.Errorf("children started: %v", trace.Lines)
	}
}

func TestLimitsRefuseByName(t *testing.T) {
	for _, c := range refusals {
		t.Run(c.name, func(t *testing.T) { expectRefusal(t, play(t, c.world), c.limit) })
	}
}

func BenchmarkRefusal(b *testing.B) {
	for _, c := range refusals {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				expectRefusal(b, compiletest.PlayOnce(b, graph.Compile, withEcho(c.world)), c.limit)
			}
		})
	}
}

func TestMatrixGoesPastTektonsLimit(t *testing.T) {
	trace := compiletest.PlayOnce(t, graph.Compile, withEcho(world{Embedded: matrixOfPairs(9)}))
	if trace.Outcome.State != plan.Succeeded || len(trace.Children) != 512 {
		t.Errorf("got %d children and %+v; want 512 and success", len(trace.Children), trace.Outcome)
	}
}

func TestALoopOfAHundredThousandRunsWithTasksAroundIt(t *testing.T) {
	trace := compiletest.PlayOnce(t, graph.Compile, withEcho(world{Embedded: `
tasks:
- {name: first, taskRef: {name: echo}}
- {name: each, runAfter: [first], forEach: {range: {to: 100000}}, wait: {duration: 1s}}
- {name: last, taskRef: {name: echo}, params: [{name: in, value: $(tasks.each.matrix.length)}]}
finally: [{name: tidy, taskRef: {name: echo}}]`}))
	trace.Expect(t, "0s first\n2s last in=100000\n3s tidy\n4s Succeeded")
}
