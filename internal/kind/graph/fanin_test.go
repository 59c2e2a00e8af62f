package graph_test

import (
	"testing"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
)

func TestAGapInAFanIn(t *testing.T) {
	const (
		loop = `
tasks:
- {name: t, taskRef: {name: echo}, forEach: {items: [a, b, c]}, params: [{name: in, value: $(item)}]}`
		ran = "0s t[a] in=a\n0s t[b] in=b\n0s t[c] in=c\n"
		gap = `iteration "b" of task "t" succeeded without result "out"; have every iteration write it, or read each one's own results from the task's iterations`

		failsResult = ran + `1s Failed (ValidationFailed) result "r": ` + gap
		failsNext   = ran + `1s Failed (ValidationFailed) task "next" failed: param "in": ` + gap
	)
	silent := []compiletest.Child{{Outcome: plan.Succeed(nil)}}
	lacking := func(rest string) world { return world{Embedded: loop + "\n" + rest, Script: script{"t[b]": silent}} }
	const takesAll = `taskRef: {name: echo}, params: [{name: in, cel: 'tasks.t.results.out.join(",")'}]`
	playAll(t, []behaviour{
		{"fails the graph's result", lacking(`results: [{name: r, value: "$(tasks.t.results.out[*])"}]`), failsResult},
		{"fails a task", lacking(`- {name: next, ` + takesAll + `}`), failsNext},
		{"fails a task that would be skipped for a missing result", lacking(`- {name: next, join: done, ` + takesAll + `}`), failsNext},
		{"fails finally", lacking(`finally: [{name: next, ` + takesAll + `}]`), failsNext},
		{"is not taken for no list", lacking(`results: [{name: r, cel: "tasks.t.results.?out.orValue([])"}]`), failsResult},
		{"is met through all the results", lacking(`results: [{name: r, cel: tasks.t.results}]`), failsResult},
		{"is not counted", lacking(`results: [{name: r, value: $(tasks.t.matrix.out.length)}]`), failsResult},
		{"does not matter if nothing gathers it", lacking(`- {name: next, taskRef: {name: echo}, runAfter: [t]}`), ran + "1s next\n2s Succeeded"},
		{
			"can be filled through the iterations",
			lacking(`results: [{name: r, cel: 'tasks.t.iterations.map(i, i.results.?out.orValue("none"))'}]`),
			ran + "1s Succeeded\n" + `r: ["a","none","c"]`,
		},
		{
			"is a gap even if no iteration wrote the result",
			world{Embedded: loop + "\n" + `results: [{name: r, value: "$(tasks.t.results.out[*])"}]`, Script: script{"t[a]": silent, "t[b]": silent, "t[c]": silent}},
			ran + `1s Failed (ValidationFailed) result "r": iteration "a" (and 2 more) of task "t" succeeded without result "out"; ` +
				`have every iteration write it, or read each one's own results from the task's iterations`,
		},
		{
			"closes up in a matrix, as in Tekton",
			world{Embedded: `
tasks: [{name: t, taskRef: {name: echo}, matrix: {params: [{name: in, value: [a, b, c]}]}}]
results: [{name: r, value: "$(tasks.t.results.out[*])"}]`, Script: script{`t[{"in":"b"}]`: silent}},
			`0s t[{"in":"a"}] in=a
			0s t[{"in":"b"}] in=b
			0s t[{"in":"c"}] in=c
			1s Succeeded
			r: ["a","c"]`,
		},
	})
}
