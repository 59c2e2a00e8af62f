package e2e

import (
	"strings"
	"testing"
	"time"

	"weft.dev/weft/test/harness"
)

// kfpWithExitTask is a KFPPipeline whose one task sleeps inside an ExitHandler, with the given platform spec.
func kfpWithExitTask(platform string) string {
	return document("weft.dev/v1alpha1", "KFPPipeline", "handled", `
pipelineSpec:
  schemaVersion: 2.1.0
  pipelineInfo: {name: handled}
  root:
    dag:
      tasks:
        exit-handler-1: {componentRef: {name: handler}}
        clean: {componentRef: {name: clean}, dependentTasks: [exit-handler-1], triggerPolicy: {strategy: ALL_UPSTREAM_TASKS_COMPLETED}}
  components:
    handler: {dag: {tasks: {work: {componentRef: {name: work}}}}}
    work: {executorLabel: work}
    clean: {executorLabel: clean}
  deploymentSpec:
    executors:
      work: {container: {image: busybox, command: [sleep, "600"]}}
      clean: {container: {image: busybox, command: [sh, -c, 'test "$0" = "$KFP_POD_NAME"', $(KFP_POD_NAME)]}}
platformSpec: {platforms: {kubernetes: {deploymentSpec: {executors: {work: `+platform+`}}}}}`)
}

func TestKFPTimeoutEndsARunningTask(t *testing.T) {
	ns := setUp(t)
	ns.Timeout *= 2 // two pods in a row
	ns.Apply(kfpWithExitTask("{activeDeadlineSeconds: 5}"))
	expectFailure(t, &runKFP(ns, "run", "handled").Status, "Failed", "exceeded the specified timeout limit")
}

func TestKFPTaskWaitsForANodeUntilACancelAndThenCleansUp(t *testing.T) {
	ns := setUp(t)
	ns.Timeout *= 2 // a wait, and then a pod
	ns.Apply(kfpWithExitTask("{activeDeadlineSeconds: 1, nodeSelector: {labels: {pool: absent}}}"))
	startKFP(ns, "run", "handled")
	began := time.Now()
	ns.Eventually("the wait for a node to outlast the timeout, and show", func() (bool, error) {
		run := ns.CustomRun("run")
		return time.Since(began) > 15*time.Second && !run.IsDone() && strings.Contains(harness.StateOf(&run.Status).Message, "node"), nil
	})
	expectAttempts(t, ns.Children("run"), map[string]int{"exit-handler-1/work": 1})

	ns.PatchCustomRun("run", "spec: {status: RunCancelled}")
	expectFailure(t, &ns.FinishedCustomRun("run").Status, "CustomRunCancelled")
	if cleaned := ns.Children("run")["clean"]; len(cleaned) != 1 || !cleaned[0].State.Succeeded() {
		t.Errorf("the exit task's attempts are %v; want one success", cleaned)
	}
}
