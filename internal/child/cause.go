package child

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"weft.dev/weft/internal/plan"
)

// signalled are the exit codes of a step that was told to stop: SIGKILL, SIGTERM, and Tekton's for any signal.
var signalled = []int{137, 143, 255}

// Explain adds what a pod knows to the outcome of its failed step. Tekton reports a
// drained pod as it does any other exit code. Unless it is settled, the pod may yet show an eviction.
func (c Core) Explain(ctx context.Context, namespace, name string, outcome plan.Outcome) (explained plan.Outcome, settled bool, err error) {
	// A list of one name needs no right beyond that of LivePods.
	pods, err := c.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
	if err != nil {
		return outcome, false, fmt.Errorf("reading pod %s: %w", name, err)
	}
	var pod *corev1.Pod
	if len(pods.Items) > 0 {
		pod = &pods.Items[0]
	}
	explained, settled = explain(pod, outcome)
	return explained, settled, nil
}

// explain takes nil for a pod that is gone, as an evicted one is moments after its steps stop.
func explain(pod *corev1.Pod, outcome plan.Outcome) (explained plan.Outcome, settled bool) {
	removed, killed := pod == nil || pod.DeletionTimestamp != nil, slices.Contains(signalled, outcome.ExitCode)
	if pod != nil && evicted(pod) || removed && killed {
		outcome.Reason = plan.ReasonEvicted
		outcome.Message += "; its pod was evicted or deleted"
		return outcome, true
	}
	// The kubelet holds back its reason, with the phase, until every container has stopped.
	return outcome, !killed || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// An eviction for the pod's own use of disk sets the reason alone.
func evicted(pod *corev1.Pod) bool {
	return pod.Status.Reason == "Evicted" || slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue
	})
}
