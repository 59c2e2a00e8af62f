package graph_test

import (
	"testing"
	"time"
)

func TestWhen(t *testing.T) {
	playAll(t, []behaviour{{
		name: "a false when skips the task and what needs its results, not what is only ordered after it",
		world: world{
			Embedded: `
tasks:
- {name: guarded, taskRef: {name: echo}, when: [{input: a, operator: in, values: [b]}]}
- {name: ordered, taskRef: {name: echo}, runAfter: [guarded]}
- {name: consumer, taskRef: {name: echo}, params: [{name: in, value: $(tasks.guarded.results.out)}]}
- {name: last, taskRef: {name: echo}, runAfter: [consumer]}`,
		},
		want: `
			0s skip consumer (MissingResults) task "guarded" gave no result "out"
			0s skip guarded (WhenFalse) "a" in ["b"] is false
			0s skip last (ParentSkipped) task "consumer" was skipped
			0s ordered
			1s Succeeded`,
	}, {
		name: "a skipped task does not skip one that names it in CEL",
		world: world{
			Embedded: `
tasks:
- {name: guarded, taskRef: {name: echo}, when: [{cel: "false"}]}
- {name: t, taskRef: {name: echo}, params: [{name: in, cel: 'tasks.guarded.status + " " + tasks.guarded.results.?out.orValue("none")'}]}`,
		},
		want: `
			0s skip guarded (WhenFalse) false is false
			0s t in=Skipped none
			1s Succeeded`,
	}, {
		name: "a quote in a value cannot change the expression",
		world: world{
			Embedded: `
tasks: [{name: t, taskRef: {name: echo}, when: [{cel: "'$(params.x)' == 'a'"}]}]`,
			Spec: `params: [{name: x, value: "a' == 'a' || '"}]`,
		},
		want: `
			0s skip t (WhenFalse) '$(params.x)' == 'a' is false
			0s Succeeded`,
	}, {
		name: "an array among the values, and an unbound workspace",
		world: world{
			Embedded: `
params: [{name: branches, default: [main, next]}]
workspaces: [{name: cache, optional: true}]
tasks:
- name: t
  taskRef: {name: echo}
  when:
  - {input: next, operator: in, values: ["$(params.branches[*])"]}
  - {input: $(workspaces.cache.bound), operator: notin, values: ["true"]}`,
		},
		want: `
			0s t
			1s Succeeded`,
	}})
}

func TestJoin(t *testing.T) {
	playAll(t, []behaviour{{
		name: "any: of two build-then-push branches, one is off",
		world: world{
			Embedded: `
tasks:
- {name: build-a, taskRef: {name: echo}, params: [{name: in, value: a}]}
- {name: push-a, taskRef: {name: echo}, params: [{name: in, value: $(tasks.build-a.results.out)}]}
- {name: build-b, taskRef: {name: echo}, when: [{input: a, operator: in, values: [b]}]}
- {name: push-b, taskRef: {name: echo}, params: [{name: in, value: $(tasks.build-b.results.out)}]}
- {name: deploy, taskRef: {name: echo}, join: any, runAfter: [push-a, push-b]}`,
		},
		want: `
			0s skip build-b (WhenFalse) "a" in ["b"] is false
			0s skip push-b (MissingResults) task "build-b" gave no result "out"
			0s build-a in=a
			1s push-a in=a
			2s deploy
			3s Succeeded`,
	}, {
		name: "any: starts at the first success",
		world: world{
			Embedded: `
tasks:
- {name: slow, taskRef: {name: echo}}
- {name: fast, taskRef: {name: echo}}
- {name: t, taskRef: {name: echo}, join: any, runAfter: [slow, fast]}`,
			Script: script{"slow": {gives("").After(time.Minute)}},
		},
		want: `
			0s slow
			0s fast
			1s t
			1m0s Succeeded`,
	}, {
		name: "any: is skipped if nothing succeeded",
		world: world{
			Embedded: `
tasks:
- {name: a, taskRef: {name: echo}, when: [{cel: "false"}]}
- {name: t, taskRef: {name: echo}, join: any, runAfter: [a]}`,
		},
		want: `
			0s skip a (WhenFalse) false is false
			0s skip t (ParentSkipped) none of ["a"] succeeded
			0s Succeeded`,
	}, {
		name: "done: starts while the graph drains",
		world: world{
			Embedded: `
tasks:
- {name: test, taskRef: {name: echo}}
- {name: report, taskRef: {name: echo}, join: done, params: [{name: in, cel: tasks.test.status}]}`,
			Script: script{"test": {fails}},
		},
		want: `
			0s test
			1s report in=Failed
			2s Failed (Failed) task "test" failed: a step failed`,
	}})
}
