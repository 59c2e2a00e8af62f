package graph_test

import (
	"testing"
)

func TestParams(t *testing.T) {
	playAll(t, []behaviour{{
		name: "three types, whole and in parts",
		world: world{
			Embedded: `
params: [{name: s}, {name: a, type: array}, {name: o, type: object, properties: {url: {}}}]
tasks:
- name: t
  taskRef: {name: echo}
  params:
  - {name: text, value: "$(params.s)/$(params.a[1])/$(params.o.url)/$(params['s'])"}
  - {name: array, value: [first, "$(params.a[*])"]}
  - {name: object, value: "$(params.o[*])"}`,
			Spec: `params: [{name: s, value: x}, {name: a, value: [p, q]}, {name: o, value: {url: u}}]`,
		},
		want: `
			0s t text=x/q/u/x array=["first","p","q"] object={"url":"u"}
			1s Succeeded`,
	}, {
		name: "defaults use each other, and fill the keys that an object lacks",
		world: world{
			Embedded: `
params:
- {name: image, default: $(params.registry)/app}
- {name: registry, default: example.com}
- {name: git, properties: {url: {}, ref: {}}, default: {url: none, ref: main}}
tasks:
- {name: t, taskRef: {name: echo}, params: [{name: in, value: $(params.image) $(params.git.url)@$(params.git.ref)}]}`,
			Spec: `params: [{name: git, value: {url: u}}]`,
		},
		want: `
			0s t in=example.com/app u@main
			1s Succeeded`,
	}, {
		name: "a key that is neither passed nor in the default",
		world: world{
			Embedded: `
params: [{name: git, properties: {url: {}, ref: {}}, default: {url: none}}]
tasks: [{name: t, taskRef: {name: echo}}]`,
			Spec: `params: [{name: git, value: {url: u}}]`,
		},
		want: `
			0s Failed (ValidationFailed) the embedded Graph: param "git": key "ref" has no value; pass it, or give it a default`,
	}, {
		name: "a missing param",
		world: world{
			Embedded: `
params: [{name: date}]
tasks: [{name: t, taskRef: {name: echo}}]`,
		},
		want: `
			0s Failed (ValidationFailed) the embedded Graph: param "date" has no value; pass it, or give it a default`,
	}, {
		name: "a value outside the enum",
		world: world{
			Embedded: `
params: [{name: env, enum: [dev, prod]}]
tasks: [{name: t, taskRef: {name: echo}}]`,
			Spec: `params: [{name: env, value: test}]`,
		},
		want: `
			0s Failed (ValidationFailed) the embedded Graph: param "env": got "test"; use one of: dev, prod`,
	}, {
		name: "defaults in a cycle",
		world: world{
			Embedded: `
params: [{name: a, default: $(params.b)}, {name: b, default: $(params.a)}]
tasks: [{name: t, taskRef: {name: echo}}]`,
		},
		want: `
			0s Failed (ValidationFailed) the embedded Graph: the default of param "a" depends on itself; pass a value, or break the cycle`,
	}, {
		name: "an empty array that arrives as text",
		world: world{
			Embedded: `
params: [{name: a, type: array}]
tasks: [{name: t, taskRef: {name: echo}, params: [{name: in, value: "$(params.a[*])"}]}]`,
			Spec: `params: [{name: a, value: "[]"}]`,
		},
		want: `
			0s t in=[]
			1s Succeeded`,
	}, {
		name: "an index past the end",
		world: world{
			Embedded: `
params: [{name: a, default: [p]}]
tasks: [{name: t, taskRef: {name: echo}, params: [{name: in, value: "$(params.a[1])"}]}]`,
		},
		want: `
			0s Failed (ValidationFailed) task "t" failed: param "in": $(params.a[1]): index 1 is outside a list of 1`,
	}, {
		name: "the shell's substitutions are left alone",
		world: world{
			Embedded: `
tasks: [{name: t, taskRef: {name: echo}, params: [{name: in, value: $(date) $(version.sh)}]}]`,
		},
		want: `
			0s t in=$(date) $(version.sh)
			1s Succeeded`,
	}, {
		name: "context variables",
		world: world{
			Embedded: `
tasks:
- name: t
  taskRef: {name: echo}
  retries: 3
  params:
  - {name: run, value: $(context.pipelineRun.namespace)/$(context.pipelineRun.name)/$(context.pipelineRun.uid)}
  - {name: task, value: $(context.pipeline.name)/$(context.pipelineTask.retries)/$(context.task.retry-count)}`,
			Metadata: `labels: {tekton.dev/pipeline: ci, tekton.dev/pipelineRun: ci-1, tekton.dev/pipelineRunUID: u1}`,
			Script:   script{"t": {fails, gives("")}},
		},
		want: `
			0s t run=team/ci-1/u1 task=ci/3/0
			1s t run=team/ci-1/u1 task=ci/3/1
			2s Succeeded`,
	}, {
		name: "CEL gives an array for strings, and JSON for the rest",
		world: world{
			Embedded: `
params: [{name: csv, default: "a,b"}]
tasks:
- name: t
  taskRef: {name: echo}
  params:
  - {name: strings, cel: 'params.csv.split(",")'}
  - {name: numbers, cel: "[1, 2.5]"}
  - {name: object, cel: '{"n": size(params.csv)}'}`,
		},
		want: `
			0s t strings=["a","b"] numbers='[1,2.5]' object='{"n":3}'
			1s Succeeded`,
	}, {
		name: "CEL takes the type that the Task declares",
		world: world{
			Embedded: `
tasks: [{name: t, taskRef: {name: echo}, params: [{name: in, cel: '["a"]'}]}]`,
		},
		want: `
			0s t in='["a"]'
			1s Succeeded`,
	}})
}

func TestResults(t *testing.T) {
	playAll(t, []behaviour{{
		name: "a result orders its consumer, and is never read again as a reference",
		world: world{
			Embedded: `
params: [{name: secret, default: hidden}]
tasks:
- {name: use, taskRef: {name: echo}, params: [{name: in, value: got $(tasks.make.results.out)}]}
- {name: make, taskRef: {name: echo}}
results: [{name: r, value: $(tasks.use.results.out)}]`,
			Script: script{"make": {gives("$(params.secret)")}},
		},
		want: `
			0s make
			1s use in=got $(params.secret)
			2s Succeeded
			r: got $(params.secret)`,
	}, {
		name: "a result that was never written fails its consumer",
		world: world{
			Embedded: `
tasks:
- {name: make, taskRef: {name: echo}}
- {name: use, taskRef: {name: echo}, params: [{name: in, value: $(tasks.make.results.out)}]}`,
		},
		want: `
			0s make
			1s Failed (ValidationFailed) task "use" failed: param "in": task "make" gave no result "out"; have a step write it, or guard its use with a when`,
	}, {
		name: "a failed run gives the results that it has",
		world: world{
			Embedded: `
tasks:
- {name: good, taskRef: {name: echo}, params: [{name: in, value: x}]}
- {name: bad, taskRef: {name: echo}}
results: [{name: good, value: $(tasks.good.results.out)}, {name: bad, value: $(tasks.bad.results.out)}]`,
			Script: script{"bad": {fails}},
		},
		want: `
			0s good in=x
			0s bad
			1s Failed (Failed) task "bad" failed: a step failed
			good: x`,
	}, {
		name: "a result that the referenced Task lacks is found before any work, in a nested graph too",
		world: world{
			Embedded: `
tasks:
- {name: first, taskRef: {name: echo}}
- name: inner
  runAfter: [first]
  graphSpec:
    tasks: [{name: t, taskRef: {name: echo}}]
    results: [{name: r, value: $(tasks.t.results.outt)}]`,
		},
		want: `
			0s Failed (ValidationFailed) the embedded Graph is invalid: task "inner", spec.tasks[1].graphSpec.results[0].value: task "t" has no result "outt"; did you mean "out"?`,
	}, {
		name: "a param that the referenced Task needs",
		world: world{
			Embedded: `
tasks: [{name: t, taskRef: {name: needy}}]`,
			Library: library{"Task/needy": `{params: [{name: url}], steps: [{image: busybox}]}`},
		},
		want: `
			0s Failed (ValidationFailed) the embedded Graph is invalid: task "t", spec.tasks[0].params: Task "needy" needs param "url"; pass it`,
	}})
}
