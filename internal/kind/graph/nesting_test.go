package graph_test

import (
	"testing"
	"time"

	"weft.dev/weft/internal/config"
)

func TestNesting(t *testing.T) {
	playAll(t, []behaviour{{
		name: "each consumer gets the value of its own iteration",
		world: world{
			Embedded: `
params: [{name: suffix, default: "!"}]
tasks:
- name: each
  forEach: {items: [a, b]}
  params: [{name: word, value: $(item)}]
  graphSpec:
    tasks:
    - {name: make, taskRef: {name: echo}, params: [{name: in, value: $(params.word)}]}
    - {name: use, taskRef: {name: echo}, params: [{name: in, value: $(tasks.make.results.out)$(params.suffix)}]}
    results: [{name: word, value: $(tasks.use.results.out)}]
results: [{name: r, value: "$(tasks.each.results.word[*])"}]`,
			Script: script{"each[a]/make": {gives("a").After(5 * time.Second)}},
		},
		want: `
			0s each[a]/make in=a
			0s each[b]/make in=b
			1s each[b]/use in=b!
			5s each[a]/use in=a!
			6s Succeeded
			r: ["a!","b!"]`,
	}, {
		name: "one parallelism holds across loops in loops",
		world: world{
			Embedded: `
parallelism: 2
tasks:
- name: rows
  forEach: {items: [a, b]}
  graphSpec:
    parallelism: 0
    tasks: [{name: cells, taskRef: {name: echo}, forEach: {range: {to: 3}}}]`,
		},
		want: `
			0s rows[a]/cells[1]
			0s rows[a]/cells[2]
			1s rows[a]/cells[3]
			1s rows[b]/cells[1]
			2s rows[b]/cells[2]
			2s rows[b]/cells[3]
			3s Succeeded`,
	}, {
		name: "a task's parallelism bounds its graph's children",
		world: world{
			Embedded: `
tasks:
- name: inner
  parallelism: 1
  graphSpec: {tasks: [{name: a, taskRef: {name: echo}}, {name: b, taskRef: {name: echo}}]}`,
		},
		want: `
			0s inner/a
			1s inner/b
			2s Succeeded`,
	}, {
		name: "the operator's parallelism is the default",
		world: world{
			Embedded: `
tasks: [{name: a, taskRef: {name: echo}}, {name: b, taskRef: {name: echo}}]`,
			Configure: func(s *config.Settings) { s.Parallelism = 1 },
		},
		want: `
			0s a
			1s b
			2s Succeeded`,
	}, {
		name: "recursion behind a when, with one slot",
		world: world{
			Spec: `customRef: {name: coin}`,
			Library: library{"Graph/coin": `
parallelism: 1
tasks:
- {name: flip, taskRef: {name: echo}}
- {name: again, graphRef: {name: coin}, when: [{input: $(tasks.flip.results.out), operator: in, values: [tails]}]}
results: [{name: flips, cel: 'int(tasks.again.results.?flips.orValue("0")) + 1'}]`},
			Script: script{"flip": {gives("tails")}, "again/flip": {gives("heads")}},
		},
		want: `
			0s flip
			1s again/flip
			2s skip again/again (WhenFalse) "heads" in ["tails"] is false
			2s Succeeded
			flips: 2`,
	}, {
		name: "a Pipeline expands in place, and sees only what is passed",
		world: world{
			Embedded: `
params: [{name: word, default: outer}]
tasks: [{name: p, graphRef: {name: build, kind: Pipeline}}]
results: [{name: r, value: $(tasks.p.results.r)}]`,
			Library: library{"Pipeline/build": `
params: [{name: word, default: own}]
tasks: [{name: t, taskRef: {name: echo}, params: [{name: in, value: $(params.word) in $(context.pipeline.name)}]}]
results: [{name: r, value: $(tasks.t.results.out)}]`},
		},
		want: `
			0s p/t in=own in build
			1s Succeeded
			r: own in build`,
	}, {
		name: "a missing Graph fails before any work",
		world: world{
			Embedded: `
tasks: [{name: first, taskRef: {name: echo}}, {name: later, graphRef: {name: gone}, runAfter: [first]}]`,
		},
		want: `
			0s Failed (DefinitionNotFound) no Graph gone`,
	}, {
		name: "a nested graph's retry keeps what succeeded, and its timeout runs its finally",
		world: world{
			Embedded: `
tasks:
- name: inner
  timeout: 5s
  retries: 1
  graphSpec:
    tasks: [{name: a, taskRef: {name: echo}}, {name: b, taskRef: {name: echo}, runAfter: [a]}]
    finally: [{name: tidy, taskRef: {name: echo}, params: [{name: why, value: $(context.graph.stopReason)}]}]`,
			Script: script{"inner/b": {gives("").After(time.Hour), gives("")}},
		},
		want: `
			0s inner/a
			1s inner/b
			5s cancel inner/b
			6s inner/tidy why=TimedOut
			7s inner/b
			8s inner/tidy why=
			9s Succeeded`,
	}})
}
