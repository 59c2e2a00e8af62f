package child

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"weft.dev/weft/internal/core/plan"
)

// signalled are the exit codes of a step that was told to stop: SIGKILL, SIGTERM, and Tekton's for any signal.
var signalled = []int{137, 143, 255}

// FailedPod names the pod of a failed TaskRun.
type FailedPod struct {
	Name string
	// Step is the container of the step that exited with an error, if one did. Events from before its StepStarted are of an
	// earlier pod of the same name.
	Step        string
	StepStarted time.Time
	// Interrupted is set if the pod failed while a step was shown as running, as it is when its node is gone.
	Interrupted bool
}

func failedPodOf(run *tektonv1.TaskRun, container, reason string) FailedPod {
	failed := FailedPod{Name: run.Status.PodName}
	for _, step := range run.Status.Steps {
		failed.Interrupted = failed.Interrupted || step.Running != nil
		// When Tekton deletes the pod, as for an image that cannot be pulled, it makes up each step's end, with its own reason.
		if end := step.Terminated; end != nil && step.Container == container && end.Reason != reason {
			failed.Step, failed.StepStarted = container, end.StartedAt.Time
		}
	}
	return failed
}

// Explain adds to a failed TaskRun's outcome what its pod shows, because Tekton reports an evicted pod like any other exit
// code. If settled is false, the pod may yet show an eviction.
func (c Core) Explain(ctx context.Context, namespace string, failed FailedPod, outcome plan.Outcome) (explained plan.Outcome, settled bool, err error) {
	pod, err := c.readPod(ctx, namespace, failed.Name)
	// A step that catches SIGTERM exits with a code of its own. Once its pod is gone, only an event tells that from a failure.
	if err == nil && isRemoved(pod) && failed.Step != "" && !failed.Interrupted && !slices.Contains(signalled, outcome.ExitCode) {
		failed.Interrupted, err = c.wasStoppedByKubelet(ctx, namespace, failed)
	}
	if err != nil {
		return outcome, false, err
	}
	explained, settled = explain(pod, failed.Interrupted, outcome)
	return explained, settled, nil
}

func isRemoved(pod *corev1.Pod) bool { return pod == nil || pod.DeletionTimestamp != nil }

func (c Core) wasStoppedByKubelet(ctx context.Context, namespace string, failed FailedPod) (bool, error) {
	events, err := c.Client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("involvedObject.name", failed.Name).String(),
	})
	if err != nil {
		return false, fmt.Errorf("listing the events of pod %s: %w", failed.Name, err)
	}
	return slices.ContainsFunc(events.Items, func(event corev1.Event) bool {
		return event.Reason == "Killing" && event.InvolvedObject.FieldPath == "spec.containers{"+failed.Step+"}" && !event.LastTimestamp.Time.Before(failed.StepStarted)
	}), nil
}

// readPod returns nil for a pod that is gone. It lists by name, because Weft's role may list pods but not get them.
func (c Core) readPod(ctx context.Context, namespace, name string) (*corev1.Pod, error) {
	pods, err := c.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
	if err != nil {
		return nil, fmt.Errorf("reading pod %s: %w", name, err)
	}
	if len(pods.Items) == 0 {
		return nil, nil
	}
	return &pods.Items[0], nil
}

// explain takes a nil pod for one that is gone, as an evicted pod is moments after its steps stop.
func explain(pod *corev1.Pod, interrupted bool, outcome plan.Outcome) (explained plan.Outcome, settled bool) {
	killed := slices.Contains(signalled, outcome.ExitCode)
	if pod != nil && evicted(pod) || isRemoved(pod) && (killed || interrupted) {
		outcome.Reason = plan.ReasonEvicted
		outcome.Message += "; its pod was evicted or deleted"
		return outcome, true
	}
	if pod != nil {
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			addWaitingCause(&outcome, container.Name, container.State)
			if !strings.HasPrefix(container.Name, StepPrefix) {
				addOOMKill(&outcome, container.Name, container.State)
			}
		}
	}
	// The kubelet reports an eviction, and the pod's final phase, only once every container has stopped.
	return outcome, !killed || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// addWaitingCause adds why the kubelet cannot start a container, unless the message has that already.
func addWaitingCause(outcome *plan.Outcome, container string, state corev1.ContainerState) {
	if waiting := state.Waiting; waiting != nil && !strings.Contains(outcome.Message, waiting.Message) {
		outcome.Message = clip(outcome.Message + fmt.Sprintf("; container %q cannot start: %s", container, waiting.Message))
	}
}

// addOOMKill is for Tekton up to v1.9, which reports an OOM kill like any other exit code.
func addOOMKill(outcome *plan.Outcome, container string, state corev1.ContainerState) {
	if end := state.Terminated; end != nil && end.Reason == "OOMKilled" && outcome.Reason == plan.ReasonFailed {
		outcome.Reason, outcome.Message = plan.ReasonOOMKilled, clip(outcome.Message+fmt.Sprintf("; container %q was OOMKilled", container))
	}
}

// evicted checks the reason too, because an eviction for the pod's own use of disk sets no condition.
func evicted(pod *corev1.Pod) bool {
	return pod.Status.Reason == "Evicted" || slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue
	})
}
