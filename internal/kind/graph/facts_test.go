package graph_test

import (
	"testing"
	"time"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

func exits(code int) compiletest.Child {
	child := fails
	child.ExitCode = code
	return child
}

func TestFacts(t *testing.T) {
	playAll(t, []behaviour{{
		name: "failures name the nodes that failed themselves",
		world: world{
			Embedded: `
onFailure: continue
tasks:
- {name: each, forEach: {items: [a, b]}, graphSpec: {tasks: [{name: load, taskRef: {name: echo}}]}}
- {name: slow, taskRef: {name: echo}, timeout: 5s}
finally: [{name: tell, taskRef: {name: echo}, params: [{name: in, value: $(context.graph.failures)}]}]`,
			Script: script{"each[b]/load": {exits(3)}, "slow": {compiletest.Fails(plan.ReasonTimedOut)}},
		},
		want: `
			0s each[a]/load
			0s each[b]/load
			0s slow
			1s tell in='[{"exitCode":3,"message":"a step failed","path":"each[b]/load","reason":"Failed"},{"exitCode":-1,"message":"a step failed","path":"slow","reason":"TimedOut"}]'
			2s Failed (Failed) task "each" failed: 1 of 2 iterations failed, first "b": task "load" failed: a step failed`,
	}, {
		name: "a task's exit code and times",
		world: world{
			Embedded: `
tasks:
- {name: pause, wait: {duration: 10s}}
- {name: a, taskRef: {name: echo}, runAfter: [pause], onError: continue}
- name: b
  taskRef: {name: echo}
  when: [{cel: tasks.a.exitCode == 3}]
  params: [{name: in, value: "$(context.graph.startTime) $(tasks.a.startTime) $(tasks.a.completionTime) $(tasks.a.exitCode)"}]`,
			Script: script{"a": {exits(3).After(5 * time.Second)}},
		},
		want: `
			10s a
			15s b in=2030-01-01T00:00:00Z 2030-01-01T00:00:10Z 2030-01-01T00:00:15Z 3
			16s Succeeded`,
	}, {
		name: "a default stands for a missing result",
		world: world{
			Embedded: `
tasks: [{name: a, taskRef: {name: echo}}]
finally:
- {name: with, taskRef: {name: echo}, params: [{name: in, value: $(tasks.a.results.out), default: none}]}
- {name: computed, taskRef: {name: echo}, params: [{name: in, cel: tasks.a.results.out, default: none}]}
- {name: without, taskRef: {name: echo}, params: [{name: in, value: $(tasks.a.results.out)}]}`,
			Script: script{"a": {fails}},
		},
		want: `
			0s a
			1s skip without (MissingResults) task "a" gave no result "out"
			1s with in=none
			1s computed in=none
			2s Failed (Failed) task "a" failed: a step failed`,
	}})
}

func TestHandledFailures(t *testing.T) {
	const fallback = `
tasks:
- {name: try, taskRef: {name: echo}, onError: handled}
- {name: next, taskRef: {name: echo}, runAfter: [try]}
- {name: mend, taskRef: {name: echo}, runAfter: [try], join: done, when: [{cel: tasks.try.exitCode == 3}]}
finally: [{name: tell, taskRef: {name: echo}, params: [{name: in, value: "<$(context.graph.stopReason)>"}]}]`
	playAll(t, []behaviour{
		{name: "the handler succeeds", world: world{Embedded: fallback, Script: script{"try": {exits(3)}}}, want: `
			0s try
			1s skip next (ParentFailed) task "try" failed
			1s mend
			2s tell in=<>
			3s Succeeded`},
		{name: "the handler is not for this failure", world: world{Embedded: fallback, Script: script{"try": {exits(4)}}}, want: `
			0s try
			1s skip mend (WhenFalse) tasks.try.exitCode == 3 is false
			1s skip next (ParentFailed) task "try" failed
			1s tell in=<Failed>
			2s Failed (Failed) task "try" failed: a step failed`},
		{name: "the handler fails", world: world{Embedded: fallback, Script: script{"try": {exits(3)}, "mend": {fails}}}, want: `
			0s try
			1s skip next (ParentFailed) task "try" failed
			1s mend
			2s tell in=<Failed>
			3s Failed (Failed) task "try" failed: a step failed`},
		{name: "an alternative succeeded first", world: world{
			Embedded: `
tasks:
- {name: a, taskRef: {name: echo}}
- {name: b, taskRef: {name: echo}, onError: handled}
- {name: either, taskRef: {name: echo}, runAfter: [a, b], join: any}
- {name: both, taskRef: {name: echo}, runAfter: [a, b]}`,
			Script: script{"b": {fails.After(time.Minute)}},
		}, want: `
			0s a
			0s b
			1s either
			1m0s skip both (ParentFailed) task "b" failed
			1m0s Succeeded`},
	})
}

func TestComputedBounds(t *testing.T) {
	playAll(t, []behaviour{{
		name: "from a result, a param and the item",
		world: world{
			Embedded: `
params: [{name: width, default: "1"}]
tasks:
- {name: size, taskRef: {name: echo}}
- name: each
  graphSpec: {tasks: [{name: t, taskRef: {name: echo}}]}
  forEach: {items: [5, 20]}
  bounds: {timeout: $(item)s, retries: $(tasks.size.results.out), parallelism: $(params.width)}`,
			Script: script{"size": {gives("1\n")}, "each[5]/t": {gives("").After(10 * time.Second), gives("")}, "each[20]/t": {gives("").After(10 * time.Second)}},
		},
		want: `
			0s size
			1s each[5]/t
			6s cancel each[5]/t
			7s each[5]/t
			8s each[20]/t
			18s Succeeded`,
	}, {
		name: "on a nested graph",
		world: world{
			Embedded: `
tasks:
- {name: size, taskRef: {name: echo}}
- {name: g, bounds: {timeout: $(tasks.size.results.out)s, retries: $(tasks.size.results.out)}, graphSpec: {tasks: [{name: t, taskRef: {name: echo}}]}}`,
			Script: script{"size": {gives("2")}, "g/t": {gives("").After(time.Minute), gives("")}},
		},
		want: `
			0s size
			1s g/t
			3s cancel g/t
			4s g/t
			5s Succeeded`,
	}, {
		name:  "a value that is no bound",
		world: world{Embedded: `{params: [{name: limit, default: "30"}], tasks: [{name: t, taskRef: {name: echo}, bounds: {timeout: $(params.limit)}}]}`},
		want: `
			0s Failed (ValidationFailed) task "t" failed: bounds.timeout: got "30"; give a duration such as 90s or 1h30m`,
	}, {
		name: "a total time for retries",
		world: world{
			Embedded: `tasks: [{name: t, taskRef: {name: echo}, retries: 100, retryPolicy: {backoff: 10s, maxDuration: 1m}}]`,
			Script:   script{"t": {fails}},
		},
		want: `
			0s t
			11s t
			32s t
			33s Failed (Failed) task "t" failed: a step failed`,
	}, {
		name: "a default from a ConfigMap, which is read only if it is needed",
		world: world{
			Embedded: `
params: [{name: region, default: $(configMaps.site.region)}, {name: passed, default: $(configMaps.absent.key)}]
tasks: [{name: t, taskRef: {name: echo}, params: [{name: in, value: $(params.region) $(params.passed)}]}]`,
			Spec:    `params: [{name: passed, value: given}]`,
			Library: library{"ConfigMap/site region": "$(params.passed)"},
		},
		want: `
			0s t in=$(params.passed) given
			1s Succeeded`,
	}})
}

func TestApprovalParams(t *testing.T) {
	answer := func(size string) engine.Decided {
		return engine.Decided{Approved: true, User: "owner", Params: map[string]plan.Value{"size": plan.Text(size)}}
	}
	playAll(t, []behaviour{{
		name: "a missing value and one outside the enum are ignored",
		world: world{
			Embedded: `
tasks:
- {name: ask, approval: {params: [{name: size, enum: [small, large]}, {name: zones, default: [a, b]}]}}
- {name: t, taskRef: {name: echo}, params: [{name: in, value: "$(tasks.ask.results.size) $(tasks.ask.results.zones[1])"}]}`,
			Decisions: []engine.Decided{{Approved: true, User: "owner"}, answer("huge"), answer("large")},
		},
		want: `
			0s ask ask "" of [] []
			3m0s t in=large b
			3m1s Succeeded`,
	}})
}
