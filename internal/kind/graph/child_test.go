package graph_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
)

func TestChildren(t *testing.T) {
	for _, c := range []struct {
		name string
		world
		// want holds YAML by "path field", with one entry for each attempt.
		want map[string]string
	}{{
		name: "the graph's values reach embedded steps, unless the task passes its own",
		world: world{Embedded: `
params: [{name: greeting, default: hello}, {name: who, default: graph}, {name: flags, default: [-a, -b]}]
tasks:
- {name: make, taskRef: {name: echo}, params: [{name: in, value: made}]}
- name: t
  forEach: {items: [a]}
  params: [{name: who, value: $(item)}]
  taskSpec:
    steps:
    - {name: s, image: busybox, args: ["$(params.flags[*])"], script: "$(params.greeting) $(params.who) $(tasks.make.results.out) $(item)"}`},
		want: map[string]string{
			"t[a] spec.taskSpec.steps": `[[{name: s, image: busybox, computeResources: {}, args: [-a, -b], script: "hello $(params.who) made $(item)"}]]`,
		},
	}, {
		name: "a referenced Task sees no params of the graph, but counts its retries",
		world: world{
			Embedded: `{params: [{name: who, default: graph}], tasks: [{name: t, taskRef: {name: greet}, retries: 1}]}`,
			Library: library{"Task/greet": `
params: [{name: who, default: task}]
steps: [{name: s, image: busybox, script: $(params.who) $(context.task.name) $(context.task.retry-count)}]`},
			Script: script{"t": {fails, gives("")}},
		},
		want: map[string]string{"t spec.taskSpec.steps.0.script": `[$(params.who) greet 0, $(params.who) greet 1]`},
	}, {
		name: "a result that looks like a reference is not written into a step",
		world: world{Script: script{"make": {gives("$(credentials.path)")}}, Embedded: `
tasks:
- {name: make, taskRef: {name: echo}}
- {name: t, taskSpec: {steps: [{image: busybox, script: echo $(tasks.make.results.out)}]}}`},
		want: map[string]string{
			"t spec.taskSpec.steps.0.script": `[echo $(params.weft-text-0)]`,
			"t spec.params":                  `[[{name: weft-text-0, value: $(credentials.path)}]]`,
		},
	}, {
		name: "workspaces are renamed, narrowed, propagated and left out",
		world: world{Spec: `workspaces: [{name: data, subPath: run, persistentVolumeClaim: {claimName: disk}}]`, Embedded: `
workspaces: [{name: data}, {name: cache, optional: true}]
tasks:
- name: bound
  taskRef: {name: echo}
  forEach: {items: [a]}
  workspaces: [{name: out, workspace: data, subPath: $(item)}, {name: cache}]
- {name: implicit, taskSpec: {steps: [{image: busybox, script: ls $(workspaces.data.path)}]}}`},
		want: map[string]string{
			"bound[a] spec.workspaces": `[[{name: out, subPath: run/a, persistentVolumeClaim: {claimName: disk}}]]`,
			"implicit spec.workspaces": `[[{name: data, subPath: run, persistentVolumeClaim: {claimName: disk}}]]`,
		},
	}, {
		name: "the affinity assistant goes only to tasks that mount its claim, and not to finally",
		world: world{
			Metadata: `annotations: {pipeline.tekton.dev/affinity-assistant: near}`,
			Spec:     `workspaces: [{name: data, persistentVolumeClaim: {claimName: disk}}]`,
			Embedded: `
tasks: [{name: mounts, taskRef: {name: echo}, workspaces: [{name: data}]}, {name: free, taskRef: {name: echo}}]
finally: [{name: tidy, taskRef: {name: echo}, workspaces: [{name: data}]}]`,
		},
		want: map[string]string{
			"mounts metadata.annotations": `[{weft.dev/path: mounts, weft.dev/depth: "1", pipeline.tekton.dev/affinity-assistant: near}]`,
			"free metadata.annotations":   `[{weft.dev/path: free, weft.dev/depth: "1"}]`,
			"tidy metadata.annotations":   `[{weft.dev/path: tidy, weft.dev/depth: "1"}]`,
		},
	}, {
		name: "labels are inherited, and controls are not",
		world: world{
			Metadata: `{labels: {tekton.dev/pipelineRun: ci-1, team: data}, annotations: {weft.dev/parallelism: "5", note: kept}}`,
			Embedded: `tasks: [{name: t, taskRef: {name: echo}, forEach: {items: [a, b]}}]`,
		},
		want: map[string]string{
			"t[b] metadata.annotations": `[{"weft.dev/path": "t[b]", weft.dev/depth: "1", note: kept}]`,
			"t[b] metadata.labels": `
- {beneath.weft.dev/run-uid: "", team: data, tekton.dev/pipelineRun: ci-1, tekton.dev/pipelineTask: t, tekton.dev/memberOf: tasks, tekton.dev/task: echo,
   weft.dev/run: run, weft.dev/task: t, weft.dev/index: "1", weft.dev/attempt: "0"}`,
		},
	}, {
		name: "account, pod template and timeout, from the parent down to the task",
		world: world{
			Spec:        `{serviceAccountName: ci, timeout: 3h}`,
			PodTemplate: &pod.Template{SchedulerName: "parent", NodeSelector: map[string]string{"zone": "any"}},
			Embedded: `
podTemplate: {priorityClassName: batch}
tasks:
- {name: plain, taskRef: {name: echo}}
- name: own
  taskRef: {name: echo}
  forEach: {items: [eu]}
  serviceAccountName: deploy-$(item)
  podTemplate: {nodeSelector: {zone: $(item)}}
  timeout: 5m`,
		},
		want: map[string]string{
			"plain spec.serviceAccountName":   `[ci]`,
			"plain spec.timeout":              `[3h1m0s]`,
			"plain spec.podTemplate":          `[{schedulerName: parent, priorityClassName: batch, nodeSelector: {zone: any}}]`,
			"own[eu] spec.serviceAccountName": `[deploy-eu]`,
			"own[eu] spec.timeout":            `[5m0s]`,
			"own[eu] spec.podTemplate":        `[{schedulerName: parent, priorityClassName: batch, nodeSelector: {zone: eu}}]`,
		},
	}, {
		name: "each retry takes the next resources, and the last repeat",
		world: world{Script: script{"t": {compiletest.Fails(plan.ReasonOOMKilled)}}, Embedded: `
params: [{name: memory, default: 1Gi}]
tasks:
- name: t
  taskRef: {name: echo}
  computeResources: {limits: {memory: $(params.memory), cpu: 0.5}}
  retries: 3
  retryPolicy: {computeResources: [{limits: {memory: 2Gi}}, {limits: {memory: 4Gi}}]}`},
		want: map[string]string{"t spec.computeResources.limits": `[{memory: 1Gi, cpu: 500m}, {memory: 2Gi}, {memory: 4Gi}, {memory: 4Gi}]`},
	}, {
		name: "a resolver, a Pipeline and a custom task",
		world: world{PodTemplate: &pod.Template{SchedulerName: "parent"}, Embedded: `
params: [{name: ref, default: main}]
tasks:
- {name: remote, taskRef: {resolver: git, params: [{name: revision, value: $(params.ref)}]}}
- {name: pipeline, pipelineRef: {name: build-$(params.ref)}, timeout: 5m}
- {name: custom, taskRef: {apiVersion: example.com/v1, kind: Scan, name: deep}, params: [{name: refs, value: [$(params.ref)]}]}`},
		want: map[string]string{
			"remote spec.taskRef":   `[{resolver: git, params: [{name: revision, value: main}]}]`,
			"pipeline spec":         `[{pipelineRef: {name: build-main}, timeouts: {pipeline: 5m0s, tasks: 5m0s}, taskRunTemplate: {podTemplate: {schedulerName: parent}}}]`,
			"custom spec.params":    `[[{name: refs, value: [main]}]]`,
			"custom spec.customRef": `[{apiVersion: example.com/v1, kind: Scan, name: deep}]`,
		},
	}} {
		t.Run(c.name, func(t *testing.T) {
			trace := play(t, c.world)
			for place, yaml := range c.want {
				path, field, _ := strings.Cut(place, " ")
				var got []plan.Value
				for _, child := range trace.Children[path] {
					got = append(got, fieldOf(t, child, field))
				}
				if diff := cmp.Diff(parse(t, compiletest.JSON(t, yaml)).JSON(), plan.ListOf(got).JSON()); diff != "" {
					t.Errorf("%s differs (-want +got):\n%s\nthe run gave %v", place, diff, trace.Lines)
				}
			}
		})
	}
}

// fieldOf follows a dotted path, in which 0 is a list's first entry.
func fieldOf(t *testing.T, object plan.Object, path string) plan.Value {
	t.Helper()
	data, err := json.Marshal(object)
	if err != nil {
		t.Fatal(err)
	}
	value := parse(t, data)
	for step := range strings.SplitSeq(path, ".") {
		if step == "0" && len(value.Items) > 0 {
			value = value.Items[0]
		} else {
			value = value.Fields[step]
		}
	}
	return value
}

func parse(t *testing.T, data []byte) plan.Value {
	t.Helper()
	value, err := plan.Parse(string(data))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestChildrenShareOneClaimFromATemplate(t *testing.T) {
	trace := play(t, world{
		Spec:     `workspaces: [{name: data, volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce]}}}]`,
		Embedded: `tasks: [{name: t, taskRef: {name: echo}, forEach: {items: [a, b]}, workspaces: [{name: data}]}]`,
	})
	for _, path := range []string{"t[a]", "t[b]"} {
		claim := trace.Children[path][0].(*tektonv1.TaskRun).Spec.Workspaces[0].PersistentVolumeClaim
		if claim == nil || trace.Needs[claim.ClaimName] == nil || len(trace.Needs) != 1 {
			t.Errorf("%s mounts %v; want the only claim of %v", path, claim, trace.Needs)
		}
	}
}

func TestNamesStayApartUnderALongParent(t *testing.T) {
	trace := play(t, world{
		Metadata: "name: " + strings.Repeat("p", 63),
		Embedded: `tasks: [{name: t, taskRef: {name: echo}, forEach: {items: [a, b]}}, {name: t-1, taskRef: {name: echo}}]`,
	})
	names := map[string]bool{}
	for _, attempts := range trace.Children {
		name := attempts[0].GetName()
		if names[name] = true; len(name) > 63 {
			t.Errorf("%s is too long for a label", name)
		}
	}
	if len(names) != 3 {
		t.Errorf("got the names %v; want three", names)
	}
}
