package e2e

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/test/harness"
)

const buildThenDeploy = onKwok + `
tasks:
  - {name: build, taskRef: {name: held}}
  - {name: deploy, taskRef: {name: instant}, runAfter: [build]}
finally:
  - name: clean
    taskRef: {name: instant}
    params: [{name: value, value: $(context.graph.stopReason)}]`

// Tekton tells a CustomRun nothing of this stop.
func TestGracefullyStoppedParentDrainsTheRun(t *testing.T) {
	ns := setUp(t)
	ns.Apply(graph("main", buildThenDeploy) + pipelineRun("parent", "pipelineSpec: {tasks: [{name: graph, taskRef: "+graphRef("main")+"}]}"))
	const run = "parent-graph"
	build := ns.WaitChild(run, "build", 0)
	ns.PatchPipelineRun("parent", "spec: {status: StoppedRunFinally}")
	waitMessage(ns, run, "stopping")
	release(t, ns, build)

	expectFailure(t, &ns.FinishedCustomRun(run).Status, "CustomRunCancelled", "parent")
	children := ns.Children(run)
	expectAttempts(t, children, map[string]int{"build": 1, "clean": 1})
	expectEqual(t, "build went on to succeed", children["build"][0].State.Succeeded(), true)
	expectEqual(t, "stop reason", valueOf(children["clean"][0].TaskRun), "Cancelled")
	expectFailure(t, &ns.FinishedPipelineRun("parent").Status, "Cancelled")
}

func TestGracefullyStoppedParentLeavesItsFinallyTask(t *testing.T) {
	t.Parallel()
	for _, status := range []string{"StoppedRunFinally", "CancelledRunFinally"} {
		t.Run(status, func(t *testing.T) {
			ns := setUp(t)
			ns.Apply(graph("main", buildThenDeploy) + pipelineRun("parent", `
taskRunTemplate: {podTemplate: `+kwok+`}
pipelineSpec:
  tasks: [{name: first, taskRef: {name: held}}]
  finally: [{name: graph, taskRef: `+graphRef("main")+`}]`))
			first := harness.Child{ObjectMeta: metav1.ObjectMeta{Name: "parent-first"}, Path: "first"}
			waitPod(t, ns, first)
			ns.PatchPipelineRun("parent", "spec: {status: "+status+"}")
			if status == "StoppedRunFinally" {
				release(t, ns, first)
			}

			const run = "parent-graph"
			release(t, ns, ns.WaitChild(run, "build", 0))
			ns.SucceededCustomRun(run)
			expectAttempts(t, ns.Children(run), map[string]int{"build": 1, "deploy": 1, "clean": 1})
		})
	}
}

// A PipelineRun that misses one of its Tasks fails at once. It neither waits for its CustomRuns nor cancels them.
func TestParentThatHasEndedCancelsTheRun(t *testing.T) {
	ns := setUp(t)
	ns.Apply(document("tekton.dev/v1", "Task", "renamed", `steps: [{image: busybox, command: ["true"]}]`) +
		graph("main", buildThenDeploy) + pipelineRun("parent", `
pipelineSpec:
  tasks:
    - {name: graph, taskRef: `+graphRef("main")+`}
    - {name: later, taskRef: {name: renamed}, runAfter: [graph]}`))
	const run = "parent-graph"
	waitPod(t, ns, ns.WaitChild(run, "build", 0))
	ns.Check(ns.Tekton.TektonV1().Tasks(ns.Name).Delete(t.Context(), "renamed", metav1.DeleteOptions{}))
	ns.PatchPipelineRun("parent", "metadata: {annotations: {look: again}}")
	expectFailure(t, &ns.FinishedPipelineRun("parent").Status, "CouldntGetTask")

	expectFailure(t, &ns.FinishedCustomRun(run).Status, "CustomRunCancelled", "parent")
	children := ns.Children(run)
	expectAttempts(t, children, map[string]int{"build": 1, "clean": 1})
	expectEqual(t, "reason of build", children["build"][0].State.Reason, "TaskRunCancelled")
}

// The annotation has Tekton delete the claim when the PipelineRun ends. The task's pod would wait for it for an hour.
func TestFinallyFailsIfTektonHasDeletedItsClaim(t *testing.T) {
	t.Parallel()
	const run = "parent-graph"
	start := func(ns *harness.Namespace, finally string) {
		ns.NeedTekton("v1.16")
		ns.Apply(graph("main", `
workspaces: [{name: shared}]
tasks: [{name: linger, approval: {}}]
finally:
  - name: clean
    graphSpec:
      tasks:
        - {name: hold, approval: {}}
        - name: teardown
          runAfter: [hold]
          workspaces: [{name: shared}]
          taskSpec: {workspaces: [{name: shared}], steps: [{image: busybox, command: ["true"]}]}
          `+finally) + pipelineRun(`parent, annotations: {tekton.dev/auto-cleanup-pvc: "true"}`, sharedClaim+`
taskRunTemplate: {podTemplate: `+kwok+`}
pipelineSpec:
  workspaces: [{name: shared}]
  tasks: [{name: graph, taskRef: `+graphRef("main")+`, workspaces: [{name: shared}]}]`))
	}
	// cancelParent gives the name of the claim, once that is gone.
	cancelParent := func(t *testing.T, ns *harness.Namespace) string {
		t.Helper()
		ns.PatchPipelineRun("parent", "spec: {status: Cancelled}")
		ns.Eventually("Tekton to delete the claim", func() (bool, error) {
			claims, err := ns.Kube.CoreV1().PersistentVolumeClaims(ns.Name).List(t.Context(), metav1.ListOptions{})
			return err == nil && len(claims.Items) == 0, err
		})
		return ns.CustomRun(run).Spec.Workspaces[0].PersistentVolumeClaim.ClaimName
	}
	expectCause := func(t *testing.T, ns *harness.Namespace, claim string) {
		t.Helper()
		failures := ns.Details(ns.FinishedCustomRun(run)).Failures
		if len(failures) == 0 {
			t.Fatal("the status lists no failure")
		}
		expectEqual(t, "what failed", failures[0].Path, "clean/teardown")
		expectMentions(t, failures[0].Message, claim, "deleted")
	}

	t.Run("before the task starts", func(t *testing.T) {
		ns := setUp(t)
		start(ns, "")
		waitRequest(ns, run, "linger")
		claim := cancelParent(t, ns)
		ns.Apply(approval("go-on", run, waitRequest(ns, run, "clean/hold"), "approve"))
		expectCause(t, ns, claim)
	})
	// This is the order when finally starts just before Tekton cleans up. The selector keeps the pod from winning that race.
	t.Run("before its pod has a node", func(t *testing.T) {
		ns := setUp(t)
		start(ns, "podTemplate: {nodeSelector: {type: none}}")
		ns.Apply(approval("end", run, waitRequest(ns, run, "linger"), "approve"))
		ns.Apply(approval("go-on", run, waitRequest(ns, run, "clean/hold"), "approve"))
		ns.WaitChild(run, "clean/teardown", 0)
		expectCause(t, ns, cancelParent(t, ns))
	})
}
