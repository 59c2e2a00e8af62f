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
// drained pod as it does any other exit code.
func (c Core) Explain(ctx context.Context, namespace, pod string, outcome plan.Outcome) (plan.Outcome, error) {
	// A list of one name needs no right beyond that of LivePods.
	pods, err := c.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", pod).String()})
	if err != nil {
		return outcome, fmt.Errorf("reading pod %s: %w", pod, err)
	}
	if len(pods.Items) == 0 {
		return explain(nil, outcome), nil
	}
	return explain(&pods.Items[0], outcome), nil
}

// explain takes nil for a pod that is gone, as an evicted one is moments after its steps stop.
func explain(pod *corev1.Pod, outcome plan.Outcome) plan.Outcome {
	removed := pod == nil || pod.DeletionTimestamp != nil
	if pod != nil && disrupted(pod) || removed && slices.Contains(signalled, outcome.ExitCode) {
		outcome.Reason = plan.ReasonEvicted
		outcome.Message += "; its pod was evicted or deleted"
	}
	return outcome
}

func disrupted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue
	})
}
