package semaphore

import (
	"context"
	"errors"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// holderState is the state of the run that a ticket belongs to.
type holderState int

const (
	// holderActive is a run that is unfinished, and manages its own tickets.
	holderActive holderState = iota
	// holderStopping is a run that has ended or was deleted, but whose children or pods may still run. It keeps its slots.
	holderStopping
	// holderStoppingRemotely is the same for work on another cluster, which may be offline for long.
	holderStoppingRemotely
	// holderDeleted is a deleted run of which nothing runs now, but whose last Create may yet be stored. It keeps its slots.
	holderDeleted
	// holderGone is a run of which nothing runs any more, so its slots are released.
	holderGone
)

func isActive(run *v1beta1.CustomRun, uid types.UID) bool {
	return run.UID == uid && !run.IsDone() && run.DeletionTimestamp == nil
}

// syncHolder returns the state of a ticket's run, and stops any pods that an ended run has left. The cache can show that a
// run is active, but only the API server that it is not. createsSettled is set once a deleted run can get no more children.
func (r *reconciler) syncHolder(ctx context.Context, namespace string, ticket v1alpha1.Ticket, createsSettled bool) (holderState, error) {
	if run, err := r.runs.CustomRuns(namespace).Get(ticket.Run); err == nil && isActive(run, ticket.RunUID) {
		return holderActive, nil
	}
	run, err := r.tekton.TektonV1beta1().CustomRuns(namespace).Get(ctx, ticket.Run, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) || err == nil && isActive(run, ticket.RunUID) {
		return holderActive, err
	}
	if err == nil && run.UID == ticket.RunUID && child.RemoteCreateInFlight(run, r.clock.Now()) {
		return holderStopping, nil
	}
	if sent, err := r.hub.HasLiveWorks(ctx, namespace, ticket.RunUID); sent || err != nil {
		return holderStoppingRemotely, err
	}
	// Skip this list for a run that has finished: it waited for its children, and may have thousands.
	deleted := err != nil || run.UID != ticket.RunUID || !run.IsDone()
	if deleted {
		if unfinished, err := r.hasUnfinished(ctx, namespace, ticket.RunUID); unfinished || err != nil {
			return holderStopping, err
		}
	}
	if pods, err := r.core.StopLeftoverPods(ctx, namespace, ticket.RunUID, r.clock.Now()); pods.MayRunSteps || err != nil {
		return holderStopping, err
	}
	if deleted && !createsSettled {
		return holderDeleted, nil
	}
	return holderGone, nil
}

// hasUnfinished reports whether a deleted run still has unfinished descendants. They can start pods until the garbage
// collector deletes them.
func (r *reconciler) hasUnfinished(ctx context.Context, namespace string, run types.UID) (bool, error) {
	beneath := metav1.ListOptions{LabelSelector: weft.BeneathLabelPrefix + string(run)}
	customRuns, errCustomRuns := r.tekton.TektonV1beta1().CustomRuns(namespace).List(ctx, beneath)
	pipelineRuns, errPipelineRuns := r.tekton.TektonV1().PipelineRuns(namespace).List(ctx, beneath)
	taskRuns, errTaskRuns := r.tekton.TektonV1().TaskRuns(namespace).List(ctx, beneath)
	if err := errors.Join(errCustomRuns, errPipelineRuns, errTaskRuns); err != nil {
		return false, err
	}
	return slices.ContainsFunc(customRuns.Items, func(c v1beta1.CustomRun) bool { return c.HasStarted() && isActive(&c, c.UID) }) ||
		slices.ContainsFunc(pipelineRuns.Items, func(p tektonv1.PipelineRun) bool { return !p.IsDone() && p.DeletionTimestamp == nil }) ||
		slices.ContainsFunc(taskRuns.Items, func(t tektonv1.TaskRun) bool { return !t.IsDone() && t.DeletionTimestamp == nil }), nil
}
