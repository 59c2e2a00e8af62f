package child

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/pkg/apis/weft"
)

// Ref names a child.
type Ref struct{ Kind, Name string }

// Pod is the pod of a TaskRun that is a child, or a deeper descendant, of a run.
type Pod struct{ *corev1.Pod }

// TaskRun names the pod's TaskRun.
func (p Pod) TaskRun() string { return p.Labels[tekton.TaskRunLabelKey] }

// Children names the children of a run to which the pod may belong.
func (p Pod) Children(run types.UID) []Ref {
	return slices.Compact([]Ref{
		{children.TaskRun, p.TaskRun()},
		{children.PipelineRun, p.Labels[tekton.PipelineRunLabelKey]},
		{children.PipelineRun, p.Labels[children.ThroughLabel(run)]},
		{children.CustomRun, p.Labels[weft.RunLabel]},
	})
}

// MayRunSteps is false for a pod in which only sidecars are left, and for an affinity assistant.
func (p Pod) MayRunSteps() bool {
	return slices.ContainsFunc(p.Spec.Containers, func(container corev1.Container) bool {
		return strings.HasPrefix(container.Name, StepPrefix) && !slices.ContainsFunc(p.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
			return s.Name == container.Name && s.State.Terminated != nil
		})
	})
}

// LivePods lists the unfinished pods of the TaskRuns that descend from a run. Pods are listed, not watched, since they
// matter only in the moments after a child has failed or is lost.
func (c Core) LivePods(ctx context.Context, namespace string, run types.UID) ([]Pod, error) {
	return c.listPods(ctx, namespace, run, "status.phase!=Succeeded,status.phase!=Failed")
}

func (c Core) listPods(ctx context.Context, namespace string, run types.UID, fields string) ([]Pod, error) {
	list, err := c.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: weft.BeneathLabelPrefix + string(run), FieldSelector: fields})
	if err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	var pods []Pod
	for i := range list.Items {
		if pod := (Pod{&list.Items[i]}); pod.TaskRun() != "" {
			pods = append(pods, pod)
		}
	}
	return pods, nil
}

// podStop is the next thing to do to a pod that must stop.
type podStop int

const (
	awaitKubelet podStop = iota
	// lowerDeadline has the kubelet kill the pod, which then stays, with its log.
	lowerDeadline
	deletePod
)

// nextStop returns what to do next to stop the pod. It keeps no state: the deadline is set to the pod's age, so it also
// records when the pod was asked to stop.
func (p Pod) nextStop(now time.Time) (stop podStop, ageSeconds int64) {
	const patience = 10 * time.Second
	switch {
	case p.DeletionTimestamp != nil:
		return awaitKubelet, 0
	case p.Status.StartTime == nil:
		return deletePod, 0 // no kubelet has it, so it has no log, and no deadline counts
	}
	ageSeconds = max(1, int64(now.Sub(p.Status.StartTime.Time)/time.Second))
	deadline := p.Spec.ActiveDeadlineSeconds
	if deadline == nil || *deadline > ageSeconds {
		return lowerDeadline, ageSeconds
	}
	grace := ptr.Deref(p.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	if time.Duration(ageSeconds-*deadline-grace)*time.Second > patience {
		return deletePod, 0 // a virtual kubelet may ignore the deadline
	}
	return awaitKubelet, 0
}

// Stopping reports whether the pod has been told to stop, so that there is nothing to do but wait.
func (p Pod) Stopping(now time.Time) bool {
	stop, _ := p.nextStop(now)
	return stop == awaitKubelet
}

// StopLeftoverPod stops a pod unless Tekton still manages it. Tekton leaves one running when, for example, it fails a
// TaskRun for a missing Secret.
func (c Core) StopLeftoverPod(ctx context.Context, pod Pod, now time.Time) error {
	if pod.Stopping(now) {
		return nil
	}
	_, err := c.stopUnlessManaged(ctx, pod, now)
	return err
}

func (c Core) stopUnlessManaged(ctx context.Context, pod Pod, now time.Time) (managed bool, err error) {
	taskRun, err := c.Tekton.TektonV1().TaskRuns(pod.Namespace).Get(ctx, pod.TaskRun(), metav1.GetOptions{})
	switch {
	case err == nil && isManagedByTekton(taskRun, pod):
		return true, nil
	case err != nil && !apierrors.IsNotFound(err):
		return false, fmt.Errorf("reading the TaskRun of pod %s: %w", pod.Name, err)
	}
	stop, age := pod.nextStop(now)
	pods := c.Client.CoreV1().Pods(pod.Namespace)
	if stop == lowerDeadline {
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"activeDeadlineSeconds":%d}}`, pod.UID, age)
		_, err = pods.Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	}
	// Another project's admission webhook may refuse any change to a pod.
	if stop == deletePod || kube.IsRefused(err) {
		err = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}})
	}
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return false, fmt.Errorf("stopping pod %s: %w", pod.Name, err)
	}
	return false, nil
}

// isManagedByTekton reports whether Tekton will stop the pod itself: the TaskRun is unfinished, or only its sidecars are
// left.
func isManagedByTekton(taskRun *tektonv1.TaskRun, pod Pod) bool {
	switch {
	// Tekton ignores what is being deleted, and cannot act on a cancel if the status is too large to store.
	case taskRun.DeletionTimestamp != nil, taskRun.IsCancelled():
		return false
	case !taskRun.IsDone():
		return true
	}
	reason := tektonv1.TaskRunReason(taskRun.Status.GetCondition(apis.ConditionSucceeded).Reason)
	return !pod.MayRunSteps() && taskRun.Status.PodName == pod.Name && !slices.Contains(sidecarsLeft, reason)
}

// sidecarsLeft are the reasons after which Tekton does not stop a pod's sidecars.
var sidecarsLeft = []tektonv1.TaskRunReason{tektonv1.TaskRunReasonCancelled, tektonv1.TaskRunReasonTimedOut, tektonv1.TaskRunReasonStopSidecarFailed}

// LeftoverPods summarizes the pods that a run has left.
type LeftoverPods struct {
	// MayRunSteps is set if a step may still run in any of them.
	MayRunSteps bool
	// Stopping is set if one has been told to stop, and must be deleted if it does not.
	Stopping bool
}

// StopLeftoverPods is StopLeftoverPod for every pod of a run that has ended or is gone.
func (c Core) StopLeftoverPods(ctx context.Context, namespace string, run types.UID, now time.Time) (left LeftoverPods, err error) {
	pods, err := c.LivePods(ctx, namespace, run)
	for _, pod := range pods {
		managed := false
		if !pod.Stopping(now) {
			var failure error
			managed, failure = c.stopUnlessManaged(ctx, pod, now)
			err = errors.Join(err, failure)
		}
		left.MayRunSteps = left.MayRunSteps || pod.MayRunSteps()
		left.Stopping = left.Stopping || pod.MayRunSteps() && !managed && pod.DeletionTimestamp == nil
	}
	return left, err
}

// HasEnded reports whether a container is known to have ended.
func (c Core) HasEnded(ctx context.Context, namespace string, container Container) bool {
	pod, err := c.readPod(ctx, namespace, container.Pod)
	return err == nil && pod != nil && slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return status.Name == container.Name && status.State.Terminated != nil
	})
}
