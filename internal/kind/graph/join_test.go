package graph_test

import (
	"testing"
	"time"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
)

func TestWhatAJoinWaitsFor(t *testing.T) {
	playAll(t, []behaviour{{
		name: "a task that is only read is no alternative",
		world: world{
			Embedded: `
tasks:
- {name: config, taskRef: {name: echo}}
- {name: a, taskRef: {name: echo}}
- {name: deploy, taskRef: {name: echo}, join: any, runAfter: [a], when: [{cel: tasks.config.status == "Succeeded"}]}`,
			Script: script{"a": {gives("").After(5 * time.Second)}},
		},
		want: `
			0s config
			0s a
			5s deploy
			6s Succeeded`,
	}, {
		name: "a failure passes through a join and a false when",
		world: world{
			Embedded: `
onFailure: continue
tasks:
- {name: a, taskRef: {name: echo}}
- {name: j, taskRef: {name: echo}, join: any, runAfter: [a], when: [{cel: "false"}]}
- {name: ship, taskRef: {name: echo}, runAfter: [j]}`,
			Script: script{"a": {fails}},
		},
		want: `
			0s a
			1s skip j (ParentFailed) none of ["a"] succeeded
			1s skip ship (ParentFailed) none of ["a"] succeeded
			1s Failed (Failed) task "a" failed: a step failed`,
	}})
}

func TestWhatALoopLeavesBehind(t *testing.T) {
	playAll(t, []behaviour{{
		name: "a loop that was skipped has no values",
		world: world{Embedded: `
tasks: [{name: t, taskRef: {name: echo}, matrix: {params: [{name: in, value: []}]}}]
results: [{name: count, cel: size(tasks.t.results.out)}]`},
		want: `
			0s skip t (EmptyMatrix) matrix param "in": is an empty list
			0s Succeeded
			count: 0`,
	}, {
		name: "a kept loop still shows what it skipped",
		world: world{
			Spec: "retries: 1",
			Embedded: `
tasks:
- {name: t, taskRef: {name: echo}, forEach: {items: [a, b]}, parallelism: 1, stopWhen: "true"}
- {name: flaky, taskRef: {name: echo}, runAfter: [t]}
results: [{name: states, cel: 'tasks.t.iterations.map(i, i.status).join(",")'}]`,
			Script: script{"flaky": {fails, gives("")}},
		},
		want: `
			0s t[a]
			1s flaky
			2s flaky
			3s Succeeded
			states: Succeeded,Skipped`,
	}, {
		name: "a failure that no retry mends is the one that counts",
		world: world{
			Spec:     "retries: 1",
			Embedded: `tasks: [{name: a, taskRef: {name: echo}}, {name: b, taskRef: {name: echo}}]`,
			Script:   script{"a": {fails}, "b": {compiletest.Fails(plan.ReasonCancelled)}},
		},
		want: `
			0s a
			0s b
			1s Failed (Cancelled) task "b" failed: a step failed`,
	}, {
		name: "an empty list is text to steps that use it as text",
		world: world{Embedded: `
tasks:
- {name: report, params: [{name: in, cel: "[1].filter(i, i > 1)"}], taskSpec: {results: [{name: out}], steps: [{image: busybox, script: echo $(params.in)}]}}
results: [{name: kind, cel: "type(tasks.report.results.out) == string"}]`},
		want: `
			0s report in='[]'
			1s Succeeded
			kind: true`,
	}})
}
