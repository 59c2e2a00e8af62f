package e2e

import (
	"fmt"
	"strings"
	"testing"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/test/harness"
)

// greeter has a param of each type. Its pods reach the kwok node only by inheriting a pod template.
const greeter = `
params:
  - name: greeting
  - {name: names, type: array}
  - {name: style, type: object, properties: {mark: {type: string}}}
tasks:
  - name: greet
    forEach: {items: $(params.names)}
    taskRef: {name: instant}
    params:
      - {name: value, value: $(params.greeting) $(item)$(params.style.mark)}
results:
  - {name: greeted, cel: 'tasks.greet.iterations.map(i, i.key).join("+")'}`

func TestGraphInAPipelineRun(t *testing.T) {
	t.Parallel()
	for name, body := range map[string]string{
		"by reference": "taskRef: " + graphRef("greeter"),
		"embedded":     "taskSpec:\n  apiVersion: weft.dev/v1alpha1\n  kind: Graph\n  spec:" + indent(4, greeter),
	} {
		t.Run(name, func(t *testing.T) {
			ns := setUp(t)
			if name == "by reference" {
				ns.Apply(graph("greeter", greeter))
			}
			ns.Apply(pipelineRun("parent", `
taskRunTemplate: {podTemplate: `+kwok+`}
pipelineSpec:
  results:
    - {name: greeted, value: $(tasks.graph.results.greeted)}
  tasks:
    - name: graph
      params:
        - {name: greeting, value: hello}
        - {name: names, value: [warp, weft]}
        - {name: style, value: {mark: "!"}}`+indent(6, body)))

			expectEqual(t, "results", pipelineResults(ns.SucceededPipelineRun("parent")), map[string]string{"greeted": "warp+weft"})
			children := ns.Children("parent-graph")
			expectAttempts(t, children, map[string]int{"greet[warp]": 1, "greet[weft]": 1})
			expectEqual(t, "params", valuesByPath(children), map[string]string{"greet[warp]": "hello warp!", "greet[weft]": "hello weft!"})
			second := children["greet[weft]"][0]
			for label, want := range map[string]string{weft.TaskLabel: "greet", weft.IndexLabel: "1", weft.AttemptLabel: "0", tekton.PipelineRunLabelKey: "parent"} {
				expectEqual(t, "label "+label, second.Labels[label], want)
			}
			expectEqual(t, "node chosen by the parent's pod template", waitPod(t, ns, second).Spec.NodeName, "kwok")
		})
	}
}

func TestCustomRunSharesOneClaimBetweenTasks(t *testing.T) {
	ns := setUp(t)
	run := ns.SucceededCustomRun(startGraph(ns, `
workspaces: [{name: shared}]
tasks:
  - name: write
    taskSpec:
      steps:
        - {name: write, image: busybox, script: "printf woven >$(workspaces.shared.path)/note"}
  - name: read
    runAfter: [write]
    taskSpec:
      results: [{name: note}]
      steps:
        - {name: read, image: busybox, script: "cat $(workspaces.shared.path)/note >$(results.note.path)"}
results:
  - {name: note, value: $(tasks.read.results.note)}`, sharedClaim))
	expectEqual(t, "results", harness.Results(run), map[string]string{"note": "woven"})

	claims, err := ns.Kube.CoreV1().PersistentVolumeClaims(ns.Name).List(t.Context(), metav1.ListOptions{})
	ns.Check(err)
	if len(claims.Items) != 1 || !metav1.IsControlledBy(&claims.Items[0], run) {
		t.Errorf("want one claim, owned by the run; got %v", claims.Items)
	}
}

func TestEveryKindOfChild(t *testing.T) {
	ns := setUp(t)
	ns.Apply(pipeline("stored", `
params: [{name: word}]
tasks:
  - {name: inner, taskRef: {name: instant}, params: [{name: value, value: $(params.word)}]}`) + graph("inner", `
params: [{name: word}]
tasks:
  - {name: inner, taskRef: {name: instant}, params: [{name: value, value: $(params.word)}]}
results:
  - {name: shout, cel: params.word.upperAscii()}`))
	run := ns.SucceededCustomRun(startGraph(ns, onKwok+`
tasks:
  - name: custom
    taskRef: `+graphRef("inner")+`
    params: [{name: word, value: loom}]
  - name: task-ref
    taskRef: {name: instant}
    params: [{name: value, value: $(tasks.custom.results.shout)}]
  - name: task-spec
    taskSpec:
      steps: [{name: work, image: busybox, command: ["true"]}]
  - name: pipeline-ref
    pipelineRef: {name: stored}
    params: [{name: word, value: loom}]
  - name: pipeline-spec
    pipelineSpec:
      tasks: [{name: inner, taskRef: {name: instant}}]`))

	children := ns.Children(run.Name)
	expectAttempts(t, children, map[string]int{"custom": 1, "task-ref": 1, "task-spec": 1, "pipeline-ref": 1, "pipeline-spec": 1})
	for path, kind := range map[string]string{"custom": "CustomRun", "task-ref": "TaskRun", "task-spec": "TaskRun", "pipeline-ref": "PipelineRun", "pipeline-spec": "PipelineRun"} {
		if child := children[path][0]; child.Kind != kind || !child.State.Succeeded() {
			t.Errorf("%s is a %s with %s; want a %s that succeeded", path, child.Kind, child.State, kind)
		}
	}
	expectEqual(t, "result of the inner Graph", valueOf(children["task-ref"][0].TaskRun), "LOOM")
	expectEqual(t, "children of the inner Graph", valuesByPath(ns.Children(children["custom"][0].Name)), map[string]string{"inner": "loom"})

	pods, err := ns.Kube.CoreV1().Pods(ns.Name).List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=kwok"})
	ns.Check(err)
	expectEqual(t, "pods that got the Graph's pod template", len(pods.Items), 5)
}

func TestClusterResolver(t *testing.T) {
	ns := setUp(t)
	library := ns.NewNamespace(t)
	library.Apply(document("tekton.dev/v1", "Task", "elsewhere", `
params: [{name: value}]
steps: [{name: from-library, image: busybox, command: ["true"]}]`))
	run := ns.SucceededCustomRun(startGraph(ns, onKwok+`
params: [{name: library}]
tasks:
  - name: resolved
    params: [{name: value, value: passed}]
    taskRef:
      resolver: cluster
      params:
        - {name: kind, value: task}
        - {name: name, value: elsewhere}
        - {name: namespace, value: $(params.library)}`, "params: [{name: library, value: "+library.Name+"}]"))

	child := ns.WaitChild(run.Name, "resolved", 0).TaskRun
	expectEqual(t, "step", child.Status.TaskSpec.Steps[0].Name, "from-library")
	expectEqual(t, "param", valueOf(child), "passed")
}

func TestNamesStayDistinctUnderALongParent(t *testing.T) {
	ns := setUp(t)
	parent := strings.Repeat("p", 63)
	ns.Apply(graph("main", onKwok+`
tasks:
  - {name: t, taskRef: {name: instant}, forEach: {items: ["0", "1"]}}
  - {name: t-1, taskRef: {name: instant}}`) +
		pipelineRun(parent, fmt.Sprintf("pipelineSpec: {tasks: [{name: graph, taskRef: %s}]}", graphRef("main"))))

	run := ns.SucceededPipelineRun(parent).Status.ChildReferences[0].Name
	expectAttempts(t, ns.Children(run), map[string]int{"t[0]": 1, "t[1]": 1, "t-1": 1})
}

func TestTaskRunsUnderItsOwnAccount(t *testing.T) {
	ns := setUp(t)
	ns.Apply(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: builder}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: deploy-staging}}`)
	run := ns.SucceededCustomRun(startGraph(ns, onKwok+`
tasks:
  - {name: build, taskRef: {name: instant}}
  - name: deploy
    taskRef: {name: instant}
    forEach: {items: [staging]}
    serviceAccountName: deploy-$(item)`, "serviceAccountName: builder"))

	for path, account := range map[string]string{"build": "builder", "deploy[staging]": "deploy-staging"} {
		expectEqual(t, "account of "+path, waitPod(t, ns, ns.WaitChild(run.Name, path, 0)).Spec.ServiceAccountName, account)
	}
}
