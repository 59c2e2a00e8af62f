package child

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// WhyPending says what a pod waits for, or nothing if that cannot be told. Tekton's own
// message often lacks the cause: a kubelet names a pull or a missing volume only in an event.
func (c Core) WhyPending(ctx context.Context, namespace, name string) (string, error) {
	pod, err := c.readPod(ctx, namespace, name)
	if pod == nil {
		return "", err
	}
	if cause := causeInStatus(pod); cause != "" || pod.Spec.NodeName == "" {
		return clip(cause), nil
	}
	events, err := c.Client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("involvedObject.uid", string(pod.UID)).String(),
	})
	if err != nil {
		return "", fmt.Errorf("listing the events of pod %s: %w", name, err)
	}
	return clip(causeInEvents(events.Items)), nil
}

// ContainerGrace returns how long the kubelet may try again, if a cause from WhyPending is that the container runtime refuses
// a container. Otherwise it returns zero.
func ContainerGrace(cause string) time.Duration {
	switch {
	// A try that timed out on a busy node is left to the kubelet, and to Tekton's default-create-container-error-timeout.
	case !strings.HasPrefix(cause, "CreateContainerError: "), strings.Contains(cause, "context deadline exceeded"):
		return 0
	// While such a try goes on, containerd and CRI-O say that the container's name is reserved.
	case strings.Contains(cause, "is reserved"):
		return 10 * time.Minute
	default:
		return 30 * time.Second
	}
}

func causeInStatus(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return condition.Reason + ": " + condition.Message
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil && waiting.Message != "" {
			return waiting.Reason + ": " + waiting.Message
		}
	}
	return ""
}

// causeInEvents describes the newest event, if that is a warning or an image pull.
func causeInEvents(events []corev1.Event) string {
	// The pod has a node by now, and the scheduler's events can be stored after the kubelet's first.
	events = slices.DeleteFunc(events, func(event corev1.Event) bool {
		return event.Reason == "Scheduled" || event.Reason == "FailedScheduling"
	})
	if len(events) == 0 {
		return ""
	}
	at := func(event corev1.Event) time.Time {
		if event.LastTimestamp.IsZero() {
			return event.CreationTimestamp.Time
		}
		return event.LastTimestamp.Time
	}
	// Times are in seconds, and the list is in the order of the names, which end in a finer time.
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return at(a).Compare(at(b)) })
	if newest := events[len(events)-1]; newest.Type == corev1.EventTypeWarning || newest.Reason == "Pulling" {
		return newest.Reason + ": " + newest.Message
	}
	return ""
}
