package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/test/harness"
)

// Tekton fails the TaskRun for its step, and leaves the pod, in which the sidecar has started.
func TestStoppedPodKeepsItsLog(t *testing.T) {
	t.Parallel()
	work := variableFrom("secret", "tokn", "token")
	work.task = `sidecars: [{name: db, image: busybox, command: [sh, -c, 'trap exit TERM; echo listening; sleep 3600 & wait']}]`
	for name, task := range map[string]string{
		"of a TaskRun":          "taskRef: {name: work}",
		"beneath a PipelineRun": "pipelineSpec: {tasks: [{name: work, taskRef: {name: work}}]}",
	} {
		t.Run(name, func(t *testing.T) {
			ns := setUp(t)
			ns.Apply(work.asTask())
			expectFailure(t, &ns.FinishedCustomRun(startGraph(ns, "tasks: [{name: work, "+task+"}]")).Status, "Failed", `secret "tokn" not found`)

			pods, err := ns.Kube.CoreV1().Pods(ns.Name).List(t.Context(), metav1.ListOptions{})
			ns.Check(err)
			if len(pods.Items) != 1 {
				t.Fatalf("got %d pods; want the stopped one", len(pods.Items))
			}
			pod := &pods.Items[0]
			expectEqual(t, "phase", pod.Status.Phase, corev1.PodFailed)
			expectEqual(t, "the pod is being deleted", pod.DeletionTimestamp != nil, false)
			expectEqual(t, "the sidecar's log can be read", hasLogged(t, ns, pod, "listening"), true)
		})
	}
}

// With no kubelet to stop the pod, as on a node that is cut off, Weft has to delete it.
func TestLeftPodIsDeletedIfItDoesNotStop(t *testing.T) {
	ns := setUp(t)
	ns.Apply(faultyWork{ownSteps: twoSteps}.asTask())
	run := startGraph(ns, "tasks: [{name: work, taskRef: {name: work}}]"+onKwok)
	pod := waitPod(t, ns, ns.WaitChild(run, "work", 0))
	writeStatus(t, ns, pod.Name, firstStepOOM)

	expectFailure(t, &ns.FinishedCustomRun(run).Status, "Failed", "OOMKilled")
	pods, err := ns.Kube.CoreV1().Pods(ns.Name).List(t.Context(), metav1.ListOptions{})
	ns.Check(err)
	expectEqual(t, "pods", len(pods.Items), 0)
}

func TestRetryAfterTheNodeIsGone(t *testing.T) {
	ns := setUp(t)
	run := startGraph(ns, `tasks: [{name: work, taskRef: {name: held}, retries: 1, retryPolicy: {when: reason == "Evicted"}}]`+onKwok)
	writeStatus(t, ns, waitPod(t, ns, ns.WaitChild(run, "work", 0)).Name, nodeIsGone)
	release(t, ns, ns.WaitChild(run, "work", 1))
	ns.SucceededCustomRun(run)
}

// failsAndIsLeft has the first step of a run's task work killed, and waits until Tekton has ended the TaskRun and left its pod.
func failsAndIsLeft(t *testing.T, ns *harness.Namespace, run string) {
	t.Helper()
	pod := waitPod(t, ns, ns.WaitChild(run, "work", 0))
	writeStatus(t, ns, pod.Name, firstStepOOM)
	ns.Eventually("the TaskRun to fail", func() (bool, error) { return ns.Children(run)["work"][0].State.Failed(), nil })
	expectEqual(t, "Tekton has left the pod", harness.HasLiveSteps(waitPod(t, ns, ns.WaitChild(run, "work", 0))), true)
}
