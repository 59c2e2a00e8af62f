package e2e

import (
	"testing"
	"time"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/test/harness"
)

func TestHostUsersIsNeverDropped(t *testing.T) {
	ns := setUp(t)
	run := startGraph(ns, "tasks: [{name: work, taskRef: {name: held}, podTemplate: {hostUsers: false}}]"+onKwok)
	if !ns.HasTekton("v1.9") {
		expectFailure(t, &ns.FinishedCustomRun(run).Status, "ChildRefused", "hostUsers")
		return
	}
	expectEqual(t, "hostUsers", waitPod(t, ns, ns.WaitChild(run, "work", 0)).Spec.HostUsers, new(false))
}

func TestATimeoutInTaskRunSpecsIsNeverDropped(t *testing.T) {
	ns := setUp(t)
	ns.Apply(`
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: run}
spec:
  params: [{name: x, value: '["a"]'}]
  customSpec:
    apiVersion: custom.tekton.dev/v1alpha1
    kind: PipelineLoop
    spec:
      iterateParam: x
      podTemplate: ` + kwok + `
      taskRunSpecs: [{pipelineTaskName: work, timeout: 7m}]
      pipelineSpec: {tasks: [{name: work, taskRef: {name: instant}}]}`)
	if !ns.HasTekton("v1.6") {
		expectMentions(t, ns.FinishedCustomRun("run").Status.Conditions[0].Message, "taskRunSpecs[0].timeout")
		return
	}
	ns.SucceededCustomRun("run")
	expectEqual(t, "timeouts", taskRunTimeouts(t, ns), map[string]time.Duration{"work": 7 * time.Minute})
}

func TestAChildPipelinesTasksMayTakeOverAnHour(t *testing.T) {
	ns := setUp(t)
	ns.Apply(pipeline("leaf", "{tasks: [{name: work, taskRef: {name: instant}}], finally: [{name: tidy, taskRef: {name: instant}}]}"))
	ns.SucceededCustomRun(startGraph(ns, "tasks: [{name: sub, timeout: 5h, pipelineRef: {name: leaf}}]"+onKwok))
	expectEqual(t, "timeouts", taskRunTimeouts(t, ns), map[string]time.Duration{"work": 5 * time.Hour, "tidy": 0})
}

func taskRunTimeouts(t *testing.T, ns *harness.Namespace) map[string]time.Duration {
	t.Helper()
	runs, err := ns.Tekton.TektonV1().TaskRuns(ns.Name).List(t.Context(), metav1.ListOptions{})
	ns.Check(err)
	timeouts := map[string]time.Duration{}
	for _, run := range runs.Items {
		timeouts[run.Labels[tekton.PipelineTaskLabelKey]] = run.Spec.Timeout.Duration
	}
	return timeouts
}

// No Tekton fails a TaskRun for an init container, and those before v1.9 do not for a step.
func TestAContainerThatCannotBeCreatedFailsATaskWithNoTimeout(t *testing.T) {
	t.Parallel()
	const cause = "failed to generate spec: no space left on device"
	for name, change := range map[string]statusChange{
		"a step": containersWait("CreateContainerError", cause),
		"an init container": func(status *corev1.PodStatus) {
			containersWait("PodInitializing", "")(status)
			status.InitContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CreateContainerError", Message: cause}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			ns := setUp(t)
			ns.FollowPods().SimulateKubelet()
			run := startGraph(ns, "tasks: [{name: work, timeout: 0s, taskRef: {name: held}}]"+onKwok)
			writeStatus(t, ns, waitPod(t, ns, ns.WaitChild(run, "work", 0), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" }).Name, change)
			expectFailure(t, &ns.FinishedCustomRun(run).Status, "Failed", cause)
		})
	}
}
