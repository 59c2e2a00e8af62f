package graph_test

import (
	"testing"
	"time"

	"weft.dev/weft/internal/core/plan"
)

func TestForEach(t *testing.T) {
	playAll(t, []behaviour{{
		name: "a range includes both ends",
		world: world{
			Embedded: `
tasks:
- {name: t, taskRef: {name: echo}, forEach: {range: {from: -1, to: 1}}, params: [{name: in, value: $(item)}]}
results: [{name: r, value: "$(tasks.t.results.out[*])"}]`,
		},
		want: `
			0s t[-1] in=-1
			0s t[0] in=0
			0s t[1] in=1
			1s Succeeded
			r: ["-1","0","1"]`,
	}, {
		name: "a range counts down",
		world: world{
			Embedded: `
tasks:
- {name: t, taskRef: {name: echo}, forEach: {range: {from: 5, to: 0, step: -3}}, params: [{name: in, value: $(item)}]}
results: [{name: r, value: "$(tasks.t.results.out[*])"}]`,
		},
		want: `
			0s t[5] in=5
			0s t[2] in=2
			1s Succeeded
			r: ["5","2"]`,
	}, {
		name: "a range that ends before it starts is empty",
		world: world{
			Embedded: `
tasks:
- {name: t, taskRef: {name: echo}, forEach: {range: {to: 0}}, params: [{name: in, value: $(item)}]}
results: [{name: r, value: "$(tasks.t.results.out[*])"}]`,
		},
		want: `
			0s Succeeded
			r: []`,
	}, {
		name: "repeated items are numbered",
		world: world{
			Embedded: `
tasks:
- {name: t, taskRef: {name: echo}, forEach: {items: [a, a, "a#2"]}, params: [{name: in, value: $(item)}]}
results: [{name: r, value: "$(tasks.t.results.out[*])"}]`,
		},
		want: `
			0s t[a] in=a
			0s t[a#3] in=a
			0s t[a#2] in=a#2
			1s Succeeded
			r: ["a","a","a#2"]`,
	}, {
		name: "a date written as a number keeps its digits",
		world: world{
			Embedded: `
tasks:
- {name: t, taskRef: {name: echo}, forEach: {items: [20200219]}, params: [{name: in, value: $(item)}]}
results: [{name: r, value: "$(tasks.t.results.out[*])"}]`,
		},
		want: `
			0s t[20200219] in=20200219
			1s Succeeded
			r: ["20200219"]`,
	}, {
		name: "items from CEL",
		world: world{
			Embedded: `
tasks:
- {name: t, taskRef: {name: echo}, forEach: {cel: "lists.range(4).filter(i, i % 2 == 1)"}, params: [{name: in, value: $(item)}]}
results: [{name: r, value: "$(tasks.t.results.out[*])"}]`,
		},
		want: `
			0s t[1] in=1
			0s t[3] in=3
			1s Succeeded
			r: ["1","3"]`,
	}, {
		name: "computed items keep their digits, and their text stays text",
		world: world{
			Embedded: `
params: [{name: x, default: hidden}]
tasks:
- {name: list, taskRef: {name: echo}}
- {name: t, taskRef: {name: echo}, forEach: {items: $(tasks.list.results.out), key: $(index)}, params: [{name: in, value: $(item)}]}
- {name: next, taskRef: {name: echo}, params: [{name: all, value: "$(tasks.t.results.out[*])"}]}`,
			Script: script{"list": {gives(`[12345678901234567890, 1.10, "$(params.x)", {"a": [1]}]`)}},
		},
		want: `
			0s list
			1s t[0] in=12345678901234567890
			1s t[1] in=1.10
			1s t[2] in=$(params.x)
			1s t[3] in='{"a":[1]}'
			2s next all=["12345678901234567890","1.10","$(params.x)","{\"a\":[1]}"]
			3s Succeeded`,
	}, {
		name: "an empty list succeeds, and what follows runs",
		world: world{
			Embedded: `
params: [{name: x, default: hidden}]
tasks:
- {name: list, taskRef: {name: echo}}
- {name: t, taskRef: {name: echo}, forEach: {items: $(tasks.list.results.out), key: $(index)}, params: [{name: in, value: $(item)}]}
- {name: next, taskRef: {name: echo}, params: [{name: all, value: "$(tasks.t.results.out[*])"}]}`,
			Script: script{"list": {gives("[]\n")}},
		},
		want: `
			0s list
			1s next all=[]
			2s Succeeded`,
	}, {
		name: "text that is not a list",
		world: world{
			Embedded: `
params: [{name: x, default: hidden}]
tasks:
- {name: list, taskRef: {name: echo}}
- {name: t, taskRef: {name: echo}, forEach: {items: $(tasks.list.results.out), key: $(index)}, params: [{name: in, value: $(item)}]}
- {name: next, taskRef: {name: echo}, params: [{name: all, value: "$(tasks.t.results.out[*])"}]}`,
			Script: script{"list": {gives("a,b")}},
		},
		want: `
			0s list
			1s skip next (Stopping) not started: task "t" failed
			1s Failed (ValidationFailed) task "t" failed: forEach: got "a,b"; give a list, or text that holds a JSON array such as ["a", "b"] or []`,
	}, {
		name: "keys, fields, and a when for each item",
		world: world{
			Embedded: `
tasks:
- name: t
  taskRef: {name: echo}
  forEach: {items: [{name: orders, db: {host: h1}}, {name: tmp}], key: $(item.name)}
  when: [{cel: has(item.db)}]
  params: [{name: in, value: $(index)@$(item.db.host)}]`,
		},
		want: `
			0s skip t[#1] (WhenFalse) has(item.db) is false
			0s t[orders] in=0@h1
			1s Succeeded`,
	}, {
		name: "parallelism is a sliding window, and results keep item order",
		world: world{
			Embedded: `
tasks:
- {name: t, taskRef: {name: echo}, forEach: {items: [a, b, c]}, parallelism: 2, params: [{name: in, value: $(item)}]}
results: [{name: r, value: "$(tasks.t.results.out[*])"}]`,
			Script: script{"t[a]": {gives("a").After(5 * time.Second)}},
		},
		want: `
			0s t[a] in=a
			0s t[b] in=b
			1s t[c] in=c
			5s Succeeded
			r: ["a","b","c"]`,
	}})
}

func TestFanIn(t *testing.T) {
	playAll(t, []behaviour{{
		name: "iterations has one entry for each item, from its last attempt",
		world: world{
			Embedded: `
tasks:
- {name: t, taskRef: {name: echo}, forEach: {items: [flaky, broken]}, retries: 1, tolerate: 1}
results: [{name: all, value: $(tasks.t.iterations)}, {name: good, value: "$(tasks.t.results.out[*])"}]`,
			Script: script{
				"t[flaky]":  {fails, gives("ok")},
				"t[broken]": {{Outcome: plan.Outcome{State: plan.Failed, Reason: plan.ReasonFailed, Results: gives("half").Results}, Takes: 2 * time.Second}},
			},
		},
		want: `
			0s t[flaky]
			0s t[broken]
			1s t[flaky]
			2s t[broken]
			4s Succeeded
			all: [{"attempts":2,"index":0,"item":"flaky","key":"flaky","reason":"Succeeded","results":{"out":"ok"},"status":"Succeeded"},{"attempts":2,"index":1,"item":"broken","key":"broken","reason":"Failed","results":{"out":"half"},"status":"Failed"}]
			good: ["ok"]`,
	}, {
		name: "iterations is empty if the task never expanded",
		world: world{
			Embedded: `
tasks:
- {name: t, taskRef: {name: echo}, forEach: {items: [a]}, when: [{cel: "false"}]}
- {name: next, taskRef: {name: echo}, params: [{name: in, value: $(tasks.t.iterations)}]}`,
		},
		want: `
			0s skip t (WhenFalse) false is false
			0s next in='[]'
			1s Succeeded`,
	}, {
		name: "past the tolerated share, the rest do not start and keep their place",
		world: world{
			Embedded: `
tasks:
- {name: t, taskRef: {name: echo}, forEach: {range: {to: 4}}, parallelism: 1, tolerate: 30%}
results: [{name: r, cel: "tasks.t.iterations.map(i, i.status)"}]`,
			Script: script{"t[1]": {fails}, "t[3]": {fails}},
		},
		want: `
			0s t[1]
			1s t[2]
			2s t[3]
			3s Failed (Failed) task "t" failed: 2 of 4 iterations failed, first "1": a step failed
			r: ["Failed","Succeeded","Failed","Skipped"]`,
	}, {
		name: "stopWhen cancels the others, and the task succeeds",
		world: world{
			Embedded: `
tasks:
- {name: t, taskRef: {name: echo}, forEach: {items: [1, 9, 3, 4]}, parallelism: 2, stopWhen: int(results.out) > 5 && index > 0, params: [{name: in, value: $(item)}]}
results: [{name: r, value: "$(tasks.t.results.out[*])"}]`,
			Script: script{"t[1]": {gives("1").After(time.Hour)}},
		},
		want: `
			0s t[1] in=1
			0s t[9] in=9
			1s cancel t[1]
			2s Succeeded
			r: ["9"]`,
	}})
}

func TestMatrix(t *testing.T) {
	playAll(t, []behaviour{{
		name: "combinations, include, item and fan-in",
		world: world{
			Embedded: `
params: [{name: systems, default: [linux, mac]}]
tasks:
- name: t
  taskRef: {name: echo}
  matrix:
    params: [{name: os, value: "$(params.systems[*])"}, {name: arch, value: [arm]}]
    include: [{name: signed, params: [{name: os, value: mac}, {name: sign, value: "yes"}]}]
  parallelism: 1
  params: [{name: in, value: $(item.os)}]
results: [{name: r, value: "$(tasks.t.results.out[*])"}, {name: count, value: $(tasks.t.matrix.length)}]`,
		},
		want: `
			0s t[{"arch":"arm","os":"linux"}] arch=arm os=linux in=linux
			1s t[{"arch":"arm","os":"mac","sign":"yes"}] arch=arm os=mac sign=yes in=mac
			2s Succeeded
			count: 2
			r: ["linux","mac"]`,
	}, {
		name: "tolerate and stopWhen",
		world: world{
			Embedded: `
tasks:
- {name: t, taskRef: {name: echo}, matrix: {params: [{name: in, value: [a, b, c]}]}, parallelism: 1, tolerate: 1, stopWhen: 'results.out == "b"'}`,
			Script: script{`t[{"in":"a"}]`: {fails}},
		},
		want: `
			0s t[{"in":"a"}] in=a
			1s t[{"in":"b"}] in=b
			2s Succeeded`,
	}, {
		name: "an empty list skips the task, as in Tekton",
		world: world{
			Embedded: `
tasks: [{name: t, taskRef: {name: echo}, matrix: {params: [{name: os, value: []}]}}]`,
		},
		want: `
			0s skip t (EmptyMatrix) matrix param "os": is an empty list
			0s Succeeded`,
	}})
}
