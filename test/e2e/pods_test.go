package e2e

import (
	"fmt"
	"testing"
	"time"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/test/harness"
)

// waitPod waits for a TaskRun's pod to have a node and to meet any further conditions,
// and for the TaskRun to name it. Until then, Tekton would not stop it at a cancel.
func waitPod(t *testing.T, ns *harness.Namespace, child harness.Child, conditions ...func(*corev1.Pod) bool) *corev1.Pod {
	t.Helper()
	var pod *corev1.Pod
	ns.Eventually("the pod of "+child.Path, func() (bool, error) {
		pods, err := ns.Kube.CoreV1().Pods(ns.Name).List(t.Context(), metav1.ListOptions{LabelSelector: tekton.TaskRunLabelKey + "=" + child.Name})
		if err != nil || len(pods.Items) == 0 {
			return false, err
		}
		pod = &pods.Items[0]
		run, err := ns.Tekton.TektonV1().TaskRuns(ns.Name).Get(t.Context(), child.Name, metav1.GetOptions{})
		ready := err == nil && run.Status.PodName != "" && pod.Spec.NodeName != ""
		for _, holds := range conditions {
			ready = ready && holds(pod)
		}
		return ready, err
	})
	return pod
}

// release lets a held pod succeed.
func release(t *testing.T, ns *harness.Namespace, child harness.Child) {
	t.Helper()
	_, err := ns.Kube.CoreV1().Pods(ns.Name).Patch(t.Context(), waitPod(t, ns, child).Name, types.MergePatchType,
		[]byte(`{"metadata": {"annotations": {"test.weft.dev/hold": "false"}}}`), metav1.PatchOptions{})
	ns.Check(err)
}

// kill ends a held pod with the status that a kubelet gives one whose step died.
func kill(t *testing.T, ns *harness.Namespace, child harness.Child, reason string, exitCode int) {
	t.Helper()
	status := fmt.Sprintf(`{"status": {"phase": "Failed", "containerStatuses": [
		{"name": "step-work", "image": "busybox", "state": {"terminated": {"reason": %q, "exitCode": %d, "startedAt": %[3]q, "finishedAt": %[3]q}}}
	]}}`, reason, exitCode, time.Now().UTC().Format(time.RFC3339))
	_, err := ns.Kube.CoreV1().Pods(ns.Name).Patch(t.Context(), waitPod(t, ns, child).Name, types.MergePatchType,
		[]byte(status), metav1.PatchOptions{}, "status")
	ns.Check(err)
}
