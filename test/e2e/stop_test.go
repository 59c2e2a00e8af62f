package e2e

import (
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/test/harness"
)

// stuck never ends by itself, and has a retry, an item and a task that a stop must not start.
const stuck = onKwok + `
tasks:
  - name: work
    taskRef: {name: held}
    forEach: {items: [first, second]}
    parallelism: 1
    retries: 3
  - {name: next, taskRef: {name: instant}, runAfter: [work], join: done}
finally:
  - name: clean
    taskRef: {name: instant}
    params: [{name: value, value: $(context.graph.stopReason)}]`

// expectStopped checks the children of a finished run of stuck.
func expectStopped(t *testing.T, children harness.Children, stopReason string) {
	t.Helper()
	expectAttempts(t, children, map[string]int{"work[first]": 1, "clean": 1})
	work, clean := children["work[first]"][0], children["clean"][0]
	if !work.State.Failed() || !clean.State.Succeeded() {
		t.Errorf("work has %s and clean has %s; want work stopped and clean succeeded", work.State, clean.State)
	}
	expectEqual(t, "stop reason", valueOf(clean.TaskRun), stopReason)
}

func TestCancelStartsNothingButFinally(t *testing.T) {
	ns := setUp(t)
	run := startGraph(ns, stuck)
	waitPod(t, ns, ns.WaitChild(run, "work[first]", 0))
	ns.PatchCustomRun(run, "spec: {status: RunCancelled}")

	expectFailure(t, &ns.FinishedCustomRun(run).Status, "CustomRunCancelled")
	expectStopped(t, ns.Children(run), "Cancelled")
}

func TestTimeoutStartsNothingButFinally(t *testing.T) {
	t.Parallel()
	const task = "pipelineSpec:\n  tasks:\n    - name: graph\n      taskRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: main}"
	for _, tc := range []struct {
		name, graph, parent           string
		reason, message, parentReason string
	}{{
		name: "of the task", graph: stuck, parent: task + "\n      timeout: 40s",
		reason: "CustomRunTimedOut", message: "40s", parentReason: "Failed",
	}, {
		name: "of the Graph", graph: stuck + "\ntimeouts: {tasks: 40s}", parent: task,
		reason: "CustomRunTimedOut", message: "40s", parentReason: "Failed",
	}, {
		name: "of the PipelineRun", graph: stuck, parent: task + "\ntimeouts: {pipeline: 40s}",
		reason: "CustomRunCancelled", message: string(v1beta1.CustomRunCancelledByPipelineTimeoutMsg), parentReason: "PipelineRunTimeout",
	}} {
		t.Run(tc.name, func(t *testing.T) {
			ns := setUp(t)
			ns.Apply(graph("main", tc.graph) + pipelineRun("parent", tc.parent))

			expectFailure(t, &ns.FinishedCustomRun("parent-graph").Status, tc.reason, tc.message)
			expectStopped(t, ns.Children("parent-graph"), "TimedOut")
			expectFailure(t, &ns.FinishedPipelineRun("parent").Status, tc.parentReason)
		})
	}
}

func TestFinallyMountsTheClaimAfterItsParentIsCancelled(t *testing.T) {
	ns := setUp(t)
	// The approval holds the clean-up back until the test has seen the affinity assistant go.
	ns.Apply(graph("main", `
workspaces: [{name: shared}]
tasks:
  - name: write
    taskSpec:
      steps:
        - {name: write, image: busybox, script: "printf half-done >$(workspaces.shared.path)/note"}
  - {name: linger, runAfter: [write], approval: {}}
finally:
  - name: clean
    graphSpec:
      tasks:
        - {name: hold, approval: {}}
        - name: read
          runAfter: [hold]
          taskSpec:
            results: [{name: note}]
            steps:
              - {name: read, image: busybox, script: "cat $(workspaces.shared.path)/note >$(results.note.path)"}
      results:
        - {name: note, value: $(tasks.read.results.note)}
results:
  - {name: note, value: $(finally.clean.results.note)}`) + pipelineRun("parent", sharedClaim+`
pipelineSpec:
  workspaces: [{name: shared}]
  tasks:
    - {name: graph, taskRef: `+graphRef("main")+`, workspaces: [{name: shared}]}`))
	const run = "parent-graph"
	assistants := func() int {
		pods, err := ns.Kube.CoreV1().Pods(ns.Name).List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=affinity-assistant"})
		ns.Check(err)
		return len(pods.Items)
	}
	waitRequest(ns, run, "linger")
	expectEqual(t, "affinity assistants before the cancel", assistants(), 1)

	ns.PatchPipelineRun("parent", "spec: {status: Cancelled}")
	expectFailure(t, &ns.FinishedPipelineRun("parent").Status, "Cancelled")
	ns.Eventually("the affinity assistant to go", func() (bool, error) { return assistants() == 0, nil })
	ns.Apply(approval("go-on", run, waitRequest(ns, run, "clean/hold"), "approve"))

	finished := ns.FinishedCustomRun(run)
	expectFailure(t, &finished.Status, "CustomRunCancelled", string(v1beta1.CustomRunCancelledByPipelineMsg))
	expectEqual(t, "results", harness.Results(finished), map[string]string{"note": "half-done"})
	expectAttempts(t, ns.Children(run), map[string]int{"write": 1, "clean/read": 1})
}

// Tekton may give the child a status before the cancel lands. Both orders must end alike.
func TestCancelJustAfterAChildPipelineRunIsCreated(t *testing.T) {
	t.Parallel()
	for name, ref := range map[string]string{
		"of a Graph":    graphRef("main"),
		"of a Pipeline": "{apiVersion: tekton.dev/v1, kind: Pipeline, name: inner}",
	} {
		t.Run(name, func(t *testing.T) {
			ns := setUp(t)
			ns.Apply(graph("waits", "tasks: [{name: for-ever, approval: {}}]") +
				pipeline("inner", "tasks: [{name: wait, taskRef: "+graphRef("waits")+"}]") +
				graph("main", "tasks: [{name: nested, pipelineRef: {name: inner}}]"))
			watch, err := ns.Tekton.TektonV1().PipelineRuns(ns.Name).Watch(t.Context(), metav1.ListOptions{
				ResourceVersion: "0", TimeoutSeconds: new(int64(ns.Timeout.Seconds())),
			})
			ns.Check(err)
			defer watch.Stop()

			ns.Apply(customRun("run", "customRef: "+ref))
			child, created := (<-watch.ResultChan()).Object.(metav1.Object)
			if !created {
				t.Fatal("no child PipelineRun was created")
			}
			ns.PatchCustomRun("run", "spec: {status: RunCancelled}")

			expectFailure(t, &ns.FinishedCustomRun("run").Status, "CustomRunCancelled")
			expectFailure(t, &ns.FinishedPipelineRun(child.GetName()).Status, "Cancelled")
		})
	}
}
