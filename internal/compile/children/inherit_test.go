package children_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/graph"
	"weft.dev/weft/internal/kind/keptn"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/internal/kind/kfptekton/exithandler"
	"weft.dev/weft/internal/kind/kfptekton/kfptask"
	"weft.dev/weft/internal/kind/kfptekton/pipelineloop"
	"weft.dev/weft/internal/kind/managedjob"
	"weft.dev/weft/internal/kind/pipeline"
)

const (
	steps    = "{steps: [{name: work, image: busybox}]}"
	oneTask  = "{tasks: [{name: inner, taskSpec: " + steps + "}]}"
	loopItem = "params: [{name: x, value: '[1]'}]\n"
	kfpFile  = `{pipelineSpec: {schemaVersion: 2.1.0, pipelineInfo: {name: test}, root: {dag: {tasks: {work: {componentRef: {name: make}}}}},
  components: {make: {executorLabel: shell, outputDefinitions: {artifacts: {out: {artifactType: {schemaTitle: system.Model}}}}}},
  deploymentSpec: {executors: {shell: {container: {image: busybox, command: [sh]}}}}}}`
)

// kind is a definition that makes one child.
type kind struct {
	compiler       compile.Compiler
	embedded, spec string
}

var pipelineRunKinds = map[string]kind{
	"Graph":             {graph.Compile, "tasks: [{name: sub, pipelineSpec: " + oneTask + "}]", ""},
	"Graph, by name":    {graph.Compile, "tasks: [{name: sub, pipelineRef: {name: p}}]", ""},
	"Pipeline":          {pipeline.Compile, oneTask, ""},
	"Pipeline, by name": {pipeline.Compile, "", "customRef: {kind: Pipeline, name: p}\n"},
	"PipelineLoop":      {pipelineloop.Compile, "{iterateParam: x, pipelineSpec: " + oneTask + "}", loopItem},
	"ExitHandler":       {exithandler.Compile, "pipelineRef: {name: p}", ""},
}

var taskRunKinds = map[string]kind{
	"Graph":               {graph.Compile, "tasks: [{name: work, taskSpec: " + steps + "}]", ""},
	"KFPPipeline":         {kfp.Compile, kfpFile, ""},
	"KFPTask":             {kfptask.Compile, "taskSpec: " + steps, ""},
	"KeptnTaskDefinition": {keptn.Compile, "container: {name: c, image: busybox}", ""},
	"ManagedJob":          {managedjob.Compile, "groups: [{name: g, jobs: [{name: j, image: busybox}]}]", ""},
}

// build plays the kind in a world, and gives its only child.
func build[T plan.Object](t *testing.T, k kind, world compiletest.World) T {
	t.Helper()
	world.Embedded, world.Spec, world.Library = k.embedded, k.spec+world.Spec, map[string]string{"Pipeline/p": oneTask}
	trace := compiletest.Play(t, k.compiler, world)
	built := slices.Concat(slices.Collect(maps.Values(trace.Children))...)
	if len(built) != 1 {
		t.Fatalf("want one child, got:\n%s", strings.Join(trace.Lines, "\n"))
	}
	return built[0].(T)
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal(compiletest.JSON(t, text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestTimeBudget(t *testing.T) {
	for name, c := range map[string]struct{ spec, inherited, want, inGraph string }{
		"the run's timeout":   {"timeout: 5h", "pipelineTimeout: 6h", "{pipeline: 5h, tasks: 5h}", "{pipeline: 5h1m, tasks: 5h1m}"},
		"the parent's alone":  {"", "pipelineTimeout: 4h", "{pipeline: 4h}", "{pipeline: 4h}"},
		"no limit":            {"timeout: 0s", "", "{pipeline: 0s, tasks: 0s, finally: 0s}", "{pipeline: 0s, tasks: 0s, finally: 0s}"},
		"nothing to pass on":  {"", "", "null", "null"},
		"an unlimited parent": {"", "pipelineTimeout: 0s", "{pipeline: 0s}", "{pipeline: 0s}"},
	} {
		for kindName, k := range pipelineRunKinds {
			t.Run(name+"/"+kindName, func(t *testing.T) {
				run := build[*tektonv1.PipelineRun](t, k, compiletest.World{Spec: c.spec, Inherited: c.inherited})
				want := c.want
				if strings.HasPrefix(kindName, "Graph") {
					want = c.inGraph
				}
				expect(t, "timeouts", run.Spec.Timeouts, parse[*tektonv1.TimeoutFields](t, want))
				if err := run.Spec.Validate(compile.TektonContext()); err != nil {
					t.Errorf("Tekton refuses the child: %v", err)
				}
			})
		}
	}
}

func TestAnEmbeddedPipelinesTasksGetALongTimeout(t *testing.T) {
	k := kind{pipeline.Compile, "{tasks: [{name: a, taskSpec: " + steps + "}, {name: b, timeout: 1m, taskSpec: " + steps + "}], finally: [{name: c, taskSpec: " + steps + "}]}", ""}
	for timeout, want := range map[string]string{"5h": "[5h, 1m, 0s]", "0s": "[0s, 1m, 0s]", "45m": "[1h, 1m, 0s]", "null": "[null, 1m, null]"} {
		spec := build[*tektonv1.PipelineRun](t, k, compiletest.World{Spec: "timeout: " + timeout}).Spec.PipelineSpec
		expect(t, "the timeouts under "+timeout, []*metav1.Duration{spec.Tasks[0].Timeout, spec.Tasks[1].Timeout, spec.Finally[0].Timeout}, parse[[]*metav1.Duration](t, want))
	}
}

func TestLoopTaskMayOutlastTheBudget(t *testing.T) {
	k := kind{pipelineloop.Compile, "{iterateParam: x, taskRunSpecs: [{pipelineTaskName: inner, timeout: 30m}], pipelineSpec: " + oneTask + "}", loopItem}
	run := build[*tektonv1.PipelineRun](t, k, compiletest.World{Spec: "timeout: 10m"})
	if err := run.Spec.Validate(compile.TektonContext()); err != nil {
		t.Errorf("Tekton refuses the child: %v", err)
	}
}

const memory = "{limits: {memory: 2Gi}}"

var sized = compiletest.World{
	Metadata:    "{labels: {egress: open, team: a}}",
	Inherited:   "{metadata: {labels: {egress: restricted}, annotations: {note: b}}, computeResources: " + memory + "}",
	PodTemplate: &pod.Template{NodeSelector: map[string]string{"pool": "ci"}},
}

func TestTaskRunSpecsReachEveryKind(t *testing.T) {
	check := func(t *testing.T, meta metav1.ObjectMeta, spec tektonv1.PipelineTaskRunSpec) {
		t.Helper()
		expect(t, "metadata", []string{meta.Labels["egress"], meta.Labels["team"], meta.Annotations["note"]}, []string{"restricted", "a", "b"})
		expect(t, "computeResources", spec.ComputeResources, parse[*corev1.ResourceRequirements](t, memory))
		expect(t, "nodeSelector", spec.PodTemplate.NodeSelector, sized.PodTemplate.NodeSelector)
	}
	for name, k := range taskRunKinds {
		t.Run("TaskRun of "+name, func(t *testing.T) {
			run := build[*tektonv1.TaskRun](t, k, sized)
			check(t, run.ObjectMeta, tektonv1.PipelineTaskRunSpec{ComputeResources: run.Spec.ComputeResources, PodTemplate: run.Spec.PodTemplate})
		})
	}
	for name, k := range pipelineRunKinds {
		t.Run("PipelineRun of "+name, func(t *testing.T) {
			run := build[*tektonv1.PipelineRun](t, k, sized)
			check(t, run.ObjectMeta, run.GetTaskRunSpec("inner"))
		})
	}
}

func TestOwnResourcesWin(t *testing.T) {
	const own = "{limits: {cpu: '3'}, requests: {}}"
	for name, c := range map[string]struct {
		kind
		want string
	}{
		"a Graph's task": {kind{graph.Compile, "tasks: [{name: work, computeResources: " + own + ", taskSpec: " + steps + "}]", ""}, own},
		"a container":    {kind{keptn.Compile, "container: {name: c, image: busybox, resources: " + own + "}", ""}, "null"},
		"but not a Task's step, as in Tekton": {
			kind{graph.Compile, "tasks: [{name: work, taskSpec: {steps: [{image: busybox, computeResources: " + own + "}]}}]", ""}, memory,
		},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, "computeResources", build[*tektonv1.TaskRun](t, c.kind, sized).Spec.ComputeResources, parse[*corev1.ResourceRequirements](t, c.want))
		})
	}
}

func TestNestedCustomTaskIsHandedAll(t *testing.T) {
	const (
		task      = "[{name: nested, workspaces: [{name: w}], taskRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: g}}]"
		inherited = "pipelineTimeout: 4h, computeResources: " + memory + ", metadata: {labels: {a: b}}, claims: {data: {assistant: affinity-assistant-1}}"
	)
	for name, c := range map[string]struct{ tasks, more, assistant string }{
		"a task":     {"tasks: " + task, "", "affinity-assistant-1"},
		"in finally": {"tasks: [{name: first, wait: {duration: 1s}}], finally: " + task, ", inFinally: true", ""},
	} {
		t.Run(name, func(t *testing.T) {
			run := build[*v1beta1.CustomRun](t, kind{graph.Compile, "{workspaces: [{name: w}], " + c.tasks + "}", onData}, compiletest.World{Inherited: "{" + inherited + "}"})
			expect(t, "handed", parse[compile.Inherited](t, run.Annotations[children.InheritedAnnotation]), parse[compile.Inherited](t, "{"+inherited+c.more+"}"))
			expect(t, "Tekton's annotation", run.Annotations[children.AffinityAssistant], c.assistant)
		})
	}
}

func TestChildIsNotItsParent(t *testing.T) {
	type keeps struct{ taskRun, pipelineRun, remote bool }
	labels := map[string]keeps{
		"team":                                 {true, true, true},
		"app.kubernetes.io/managed-by":         {true, false, false},
		"pipelinesascode.tekton.dev/state":     {true, false, false},
		"pipelinesascode.tekton.dev/sha":       {true, false, false},
		"kueue.x-k8s.io/queue-name":            {true, false, true},
		"triggers.tekton.dev/triggers-eventid": {true, true, true},
	}
	annotations := map[string]keeps{
		"pipelinesascode.tekton.dev/sha":             {true, true, true},
		"pipelinesascode.tekton.dev/state":           {true, false, false},
		"pipelinesascode.tekton.dev/repository":      {true, false, false},
		"pipelinesascode.tekton.dev/git-provider":    {true, false, false},
		"pipelinesascode.tekton.dev/check-run-id":    {true, false, false},
		"pipelinesascode.tekton.dev/max-keep-runs":   {true, false, false},
		"pipelinesascode.tekton.dev/git-auth-secret": {true, false, false},
		"kueue.konflux-ci.dev/requests-cpu":          {true, false, true},
		"pruner.tekton.dev/successfulHistoryLimit":   {},
		"results.tekton.dev/result":                  {true, true, false},
		"results.tekton.dev/record":                  {},
		"results.tekton.dev/stored":                  {},
		"chains.tekton.dev/signed":                   {},
	}
	entries := func(keys map[string]keeps) (text string) {
		for key := range keys {
			text += key + ": pipelinesascode.tekton.dev, "
		}
		return text
	}
	world := compiletest.World{Metadata: fmt.Sprintf("{labels: {%s}, annotations: {%s}}", entries(labels), entries(annotations))}
	check := func(t *testing.T, child metav1.Object, wanted func(keeps) bool) {
		t.Helper()
		for key, kept := range labels {
			expect(t, "has the label "+key, child.GetLabels()[key] != "", wanted(kept))
		}
		for key, kept := range annotations {
			expect(t, "has the annotation "+key, child.GetAnnotations()[key] != "", wanted(kept))
		}
	}
	for name, k := range taskRunKinds {
		t.Run("TaskRun of "+name, func(t *testing.T) {
			check(t, build[*tektonv1.TaskRun](t, k, world), func(k keeps) bool { return k.taskRun })
		})
	}
	for name, k := range pipelineRunKinds {
		t.Run("PipelineRun of "+name, func(t *testing.T) {
			check(t, build[*tektonv1.PipelineRun](t, k, world), func(k keeps) bool { return k.pipelineRun })
		})
	}
	t.Run("on another cluster", func(t *testing.T) {
		sent := build[*children.Remote](t, kind{graph.Compile, "tasks: [{name: sub, cluster: {name: east}, pipelineSpec: " + oneTask + "}]", ""}, world)
		check(t, sent.Object.(metav1.Object), func(k keeps) bool { return k.remote })
	})
	t.Run("taskRunSpecs can name a queue", func(t *testing.T) {
		world := world
		world.Inherited = "metadata: {labels: {kueue.x-k8s.io/queue-name: children}}"
		expect(t, "queue", build[*tektonv1.PipelineRun](t, pipelineRunKinds["Pipeline"], world).Labels["kueue.x-k8s.io/queue-name"], "children")
	})
}
