package graph_test

import (
	"maps"
	"slices"
	"testing"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/graph"
)

const everyWord = `
params: [{name: text, default: a, enum: [a]}, {name: list, default: [a]}, {name: git, properties: {url: {}}, default: {url: u}}]
workspaces: [{name: data, optional: true}]
timeouts: {tasks: 1h, finally: 1h}
podTemplate: {nodeSelector: {zone: $(params.text)}}
tasks:
- name: each
  taskRef: {name: echo}
  forEach: {items: [{n1: a}], key: $(item.n1)}
  params: [{name: in, value: $(item.n1)}, {name: at, cel: index}]
  workspaces: [{name: data, subPath: a}]
  tolerate: 10%
  stopWhen: index > 0
  retries: 1
  retryPolicy: {backoff: 1s, when: attempt < 1, computeResources: [{limits: {memory: 1Gi}}]}
- name: steps
  matrix: {params: [{name: os, value: [a]}], include: [{name: more, params: [{name: arch, value: b}]}]}
  when: [{input: a, operator: in, values: ["$(params.list[*])"]}]
  taskSpec:
    params: [{name: os}]
    results: [{name: r, type: object, properties: {k: {}}}]
    steps: [{image: busybox, script: $(params.git.url)}, {ref: {name: action}, params: [{name: p, value: v}]}]
- {name: remote, taskRef: {resolver: git, params: [{name: url, value: u}]}, repeat: {until: "true", limit: 1}}
- {name: custom, taskSpec: {apiVersion: example.com/v1, kind: Scan, spec: {deep: true}}, runAfter: [remote], join: any}
- name: pipeline
  pipelineSpec:
    tasks: [{name: t, taskRef: {name: echo}, params: [{name: in, value: a}]}]
    results: [{name: r, value: $(tasks.t.results.out)}]
- {name: inner, forEach: {range: {from: 1, to: 1}}, graphSpec: {tasks: [{name: t, wait: {duration: 1s}}]}}
- {name: computed, graphFrom: {value: "{}", allowTasks: [echo]}}
finally: [{name: gate, approval: {users: [owner]}, timeout: 1m, onError: continue}]
results: [{name: r, value: "$(tasks.each.results.out[*])"}]`

// Whatever is wrong with a spec, its run must end, with no panic and no child that cannot be encoded.
func TestDamagedSpecsEndCleanly(t *testing.T) {
	if trace := play(t, world{Embedded: everyWord}); trace.Outcome.State != plan.Succeeded {
		t.Fatalf("the undamaged spec gave %v", trace.Lines)
	}
	for _, spec := range damaged(parse(t, compiletest.JSON(t, everyWord))) {
		t.Run("", func(t *testing.T) {
			t.Cleanup(func() {
				if t.Failed() {
					t.Log(spec)
				}
			})
			for _, attempts := range compiletest.PlayOnce(t, graph.Compile, withEcho(world{Embedded: spec.JSON()})).Children {
				fieldOf(t, attempts[0], "spec")
			}
		})
	}
}

// damaged gives the value with each part in turn removed, or replaced by something empty or misplaced.
func damaged(value plan.Value) []plan.Value {
	all := []plan.Value{{Kind: plan.Literal, Text: "null"}, plan.Text(""), plan.Text("$(item)"), plan.ListOf(nil), plan.MapOf(nil)}
	for i, item := range value.Items {
		for _, other := range damaged(item) {
			all = append(all, plan.ListOf(slices.Replace(slices.Clone(value.Items), i, i+1, other)))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(value.Fields)) {
		without := maps.Clone(value.Fields)
		delete(without, key)
		all = append(all, plan.MapOf(without))
		for _, other := range damaged(value.Fields[key]) {
			fields := maps.Clone(value.Fields)
			fields[key] = other
			all = append(all, plan.MapOf(fields))
		}
	}
	return all
}
