package graph_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/graph"
)

var fleet = compiletest.Placements{"fleet": {"east", "west"}}

func withoutEmbedding(s *config.Settings) { s.EmbedTasks = false }

func TestRemoteTasks(t *testing.T) {
	playAll(t, []behaviour{
		{"a result names the cluster, and a remote result feeds a local task", world{Script: script{"pick": {gives("east\n")}}, Embedded: `
tasks:
- {name: pick, taskRef: {name: echo}}
- {name: far, taskRef: {name: echo}, cluster: {name: $(tasks.pick.results.out)}, params: [{name: in, value: x}]}
- {name: near, taskRef: {name: echo}, params: [{name: in, value: $(tasks.far.results.out)}]}`}, `
			0s pick
			1s far on east in=x
			2s near in=x
			3s Succeeded`},
		{"items spread over a placement", world{Placements: fleet, Embedded: `
tasks:
- {name: t, taskRef: {name: echo}, forEach: {items: [a, b, c]}, cluster: {placement: fleet}}`}, `
			0s t[a] on east
			0s t[b] on west
			0s t[c] on east
			1s Succeeded`},
		{"a retry goes elsewhere", world{Placements: fleet, Script: script{"t": {fails, gives("")}}, Embedded: `
tasks:
- {name: t, taskRef: {name: echo}, retries: 1, cluster: {placement: fleet}}`}, `
			0s t on east
			1s t on west
			2s Succeeded`},
		{"once on each cluster", world{Placements: fleet, Embedded: `
params: [{name: where, default: fleet}]
tasks:
- {name: t, taskRef: {name: echo}, forEach: {placement: $(params.where)}, params: [{name: in, value: $(item)}]}
results: [{name: all, value: "$(tasks.t.results.out[*])"}]`}, `
			0s t[east] on east in=east
			0s t[west] on west in=west
			1s Succeeded
			all: ["east","west"]`},
		{"a task's own cluster wins over its item", world{Placements: fleet, Embedded: `
tasks:
- {name: t, taskRef: {name: echo}, forEach: {placement: fleet}, cluster: {name: tools}}`}, `
			0s t[east] on tools
			0s t[west] on tools
			1s Succeeded`},
		{"a nested graph hands its cluster down, and waits on the hub", world{Configure: withoutEmbedding, Embedded: `
tasks:
- {name: g, graphRef: {name: inner}, cluster: {name: east}}
- {name: after, taskRef: {name: echo}, runAfter: [g]}`, Library: library{"Graph/inner": `
tasks:
- {name: pause, wait: {duration: 5s}}
- {name: a, taskRef: {name: echo}, runAfter: [pause], cache: {}}
- {name: b, taskRef: {name: echo}, runAfter: [a], cluster: {name: west}}`}}, `
			5s g/a on east
			6s g/b on west
			7s after
			8s Succeeded`},
		{"a name that comes to nothing does not mean the hub", world{Embedded: `
params: [{name: where, default: ""}]
tasks:
- {name: t, taskRef: {name: echo}, cluster: {name: $(params.where)}}`},
			`0s Failed (ValidationFailed) task "t" failed: cluster.name: "" is not the name of a cluster or a Placement; use at most 63 lower-case letters, digits, '-' and '.'`},
	})
}

func TestTheHubOutlastsASilentClusterOnlyALittle(t *testing.T) {
	trace := play(t, world{Script: script{"t": {gives("").After(time.Hour)}}, Embedded: `
tasks: [{name: t, taskRef: {name: echo}, timeout: 10m, cluster: {name: east}}]`})
	if got := trace.Lines[1]; got != "11m0s cancel t" || !strings.Contains(trace.Outcome.Message, "timed out") {
		t.Errorf("the run gave %q", trace.Lines)
	}
	if got := sent[*tektonv1.TaskRun](trace, "t").Spec.Timeout.Duration; got != 10*time.Minute {
		t.Errorf("the remote timeout is %s", got)
	}
}

func sent[T plan.Object](trace compiletest.Trace, path string) T {
	return trace.Children[path][0].(*children.Remote).Object.(T)
}

func TestWhatTravelsNamesNothingOnTheHub(t *testing.T) {
	trace := play(t, world{
		Configure: withoutEmbedding,
		Metadata:  `annotations: {pipeline.tekton.dev/affinity-assistant: helper}`,
		Spec:      `workspaces: [{name: data, persistentVolumeClaim: {claimName: data}}, {name: keys, secret: {secretName: keys}}]`,
		Embedded: `
tasks:
- {name: one, taskRef: {name: echo}, cluster: {name: east}, workspaces: [{name: keys}]}
- {name: many, pipelineRef: {name: build}, cluster: {name: east}}`,
		Library: library{
			"Task/greet":     `{params: [{name: who, default: all}], steps: [{image: busybox, script: echo $(context.task.name) $(params.who)}]}`,
			"Pipeline/build": `{params: [{name: who, default: me}], tasks: [{name: a, taskRef: {name: greet}}]}`,
		},
	})
	one := sent[*tektonv1.TaskRun](trace, "one")
	if one.Spec.TaskRef != nil || one.Spec.TaskSpec == nil || one.Spec.Workspaces[0].Secret == nil || one.Annotations[children.AffinityAssistant] != "" {
		t.Errorf("the TaskRun is %+v", one)
	}
	var want tektonv1.PipelineRunSpec
	if err := yaml.UnmarshalStrict([]byte(`
pipelineSpec:
  params: [{name: who, default: me}]
  tasks:
  - name: a
    params: [{name: who, value: all}]
    taskSpec:
      metadata: {labels: {tekton.dev/task: greet}, annotations: {}}
      params: [{name: who, default: all}]
      steps: [{image: busybox, script: echo greet $(params.who)}]`), &want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, sent[*tektonv1.PipelineRun](trace, "many").Spec); diff != "" {
		t.Errorf("the PipelineRun differs (-want +got):\n%s", diff)
	}
}

func TestTheClusterIsInTheFingerprint(t *testing.T) {
	fingerprint := func(cluster string, placements compiletest.Placements) string {
		trace := play(t, world{Placements: placements, Embedded: `tasks: [{name: t, taskRef: {name: echo}, cluster: ` + cluster + `}]`})
		return fingerprint.Hash(fingerprint.Of(trace.Children["t"][0], nil, ""))
	}
	if east := fingerprint("{name: east}", nil); east == fingerprint("{name: west}", nil) || east == fingerprint("null", nil) {
		t.Error("work on one cluster would stand in for work on another")
	}
	if fingerprint("{placement: fleet}", fleet) != fingerprint("{placement: fleet}", compiletest.Placements{"fleet": {"west"}}) {
		t.Error("the choice within a placement changes the fingerprint")
	}
}

func TestWhatCannotBeSentFailsBeforeAnyWork(t *testing.T) {
	definitions := library{
		"Task/action":       `steps: [{ref: {name: clone}}]`,
		"Pipeline/actions":  `tasks: [{name: a, taskRef: {name: action}}]`,
		"Pipeline/resolved": `tasks: [{name: a, taskRef: {resolver: git}}]`,
		"Graph/mounts":      `{workspaces: [{name: w}], tasks: [{name: a, taskRef: {name: echo}, workspaces: [{name: w}]}, {name: again, graphRef: {name: mounts}, workspaces: [{name: w}]}]}`,
	}
	const east = ", cluster: {name: east}"
	for _, c := range []struct {
		name, task, want string
		// offline is set where validation finds it with no other definition and no bindings.
		offline bool
	}{
		{"both fields", `taskRef: {name: echo}, cluster: {name: a, placement: b}`, "tasks[1].cluster: name and placement are set together", true},
		{"neither field", `taskRef: {name: echo}, cluster: {}`, "tasks[1].cluster: set one of: name, placement", true},
		{"a bad name", `taskRef: {name: echo}, cluster: {name: ../x}`, `cluster.name: "../x" is not the name`, true},
		{"an item as the placement of its own loop", `taskRef: {name: echo}, forEach: {placement: $(item)}`, "forEach.placement: $(item) has no value here", true},
		{"a wait", `wait: {duration: 1s}` + east, "a wait or an approval stays on the hub", true},
		{"an approval", `approval: {}, forEach: {placement: fleet}`, "a wait or an approval stays on the hub", true},
		{"a resolver", `taskRef: {resolver: git}` + east, "taskRef.resolver: what a resolver fetches", true},
		{"a custom task", `taskRef: {apiVersion: a.dev/v1, kind: A}` + east, "a custom task cannot be sent", true},
		{"a custom task in a nested graph", `graphSpec: {tasks: [{name: c, taskRef: {apiVersion: a.dev/v1, kind: A}}]}` + east, "graphSpec.tasks[0]: a custom task", true},
		{"a StepAction", `taskSpec: {steps: [{ref: {name: clone}}]}` + east, "taskSpec.steps[0].ref: a StepAction", true},
		{"a Task that a param names", `pipelineSpec: {params: [{name: p}], tasks: [{name: a, taskRef: {name: $(params.p)}}]}` + east, "taskRef.name", true},
		{"a StepAction in a Pipeline's Task", `pipelineRef: {name: actions}` + east, `Task "action" is invalid: spec.steps[0].ref`, false},
		{"a resolver in a Pipeline", `pipelineRef: {name: resolved}` + east, `Pipeline "resolved" is invalid: task "a", spec.tasks[0].taskRef.resolver`, false},
		{"a missing Pipeline", `pipelineRef: {name: gone}` + east, "no Pipeline gone", false},
		{"a claim", `taskRef: {name: echo}, workspaces: [{name: w, workspace: data}]` + east, `workspace "data" is a claim on the hub`, false},
		{"a template's claim, propagated", `taskSpec: {steps: [{image: a, script: ls $(workspaces.scratch.path)}]}` + east, `workspace "scratch" is a claim on the hub`, false},
		{"a claim, through a recursive Graph", `graphRef: {name: mounts}, workspaces: [{name: w, workspace: data}]` + east, `in Graph "mounts", task "a", spec.tasks[0].workspaces[0]`, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			spec := "workspaces: [{name: data}, {name: scratch}]\ntasks:\n- {name: first, taskRef: {name: echo}}\n- {name: t, runAfter: [first], " + c.task + "}"
			trace := play(t, world{
				Embedded: spec, Library: definitions, Configure: withoutEmbedding,
				Spec: `workspaces: [{name: data, persistentVolumeClaim: {claimName: data}}, {name: scratch, volumeClaimTemplate: {}}]`,
			})
			if len(trace.Children) > 0 || !strings.Contains(trace.Outcome.Message, c.want) {
				t.Errorf("want no child and %q; the run gave %q", c.want, trace.Lines)
			}
			if problems := graph.Check(compiletest.JSON(t, spec)); c.offline != strings.Contains(problems.String(), c.want) {
				t.Errorf("validation gave %q", problems)
			}
		})
	}
}

func TestAComputedGraphChoosesNoCluster(t *testing.T) {
	for field, setting := range map[string]string{"cluster": "cluster: {name: east}", "forEach.placement": "forEach: {placement: fleet}"} {
		t.Run(field, func(t *testing.T) {
			trace := play(t, world{Placements: fleet, Embedded: `
tasks: [{name: g, graphFrom: {allowTasks: [echo], value: "tasks: [{name: t, taskRef: {name: echo}, ` + setting + `}]"}}]`})
			if want := "tasks[0]." + field + ": a computed graph may not set"; len(trace.Children) > 0 || !strings.Contains(trace.Outcome.Message, want) {
				t.Errorf("want no child and %q; the run gave %q", want, trace.Lines)
			}
		})
	}
}
