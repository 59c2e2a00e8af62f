package remotepipelinerun

import (
	"context"
	"errors"
	"fmt"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tekton "github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	listers "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"knative.dev/pkg/controller"
	knative "knative.dev/pkg/reconciler"

	"k8s.io/utils/clock"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/pipeline"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/kube/compat"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/client/clientset/versioned"
)

const (
	passTimeout = time.Minute
	// requeueDelay is the wait for a cache to fill or catch up.
	requeueDelay = time.Second
)

type reconciler struct {
	knative.LeaderAwareFuncs
	clock    clock.PassiveClock
	group    *compat.Group
	labelled *compat.Cache[tektonv1.PipelineRun]
	tekton   tekton.Interface
	weft     versioned.Interface
	runs     listers.CustomRunLister
}

func (r *reconciler) Reconcile(ctx context.Context, name string) error {
	parsed, err := cache.ParseObjectName(name)
	key := parsed.AsNamespacedName()
	if err != nil || !r.IsLeaderFor(key) || !r.group.Installed() {
		return controller.NewSkipKey(name)
	}
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()

	pipelineRun, err := r.labelled.Get(key)
	if apierrors.IsNotFound(err) {
		// It may only have lost its label.
		pipelineRun, err = r.tekton.TektonV1().PipelineRuns(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	}
	switch {
	case apierrors.IsNotFound(err):
		return nil // Kubernetes deletes the CustomRun, whose finalizer has its ManifestWork deleted
	case err == nil && ptr.Deref(pipelineRun.Spec.ManagedBy, "") == weft.RemoteManager && !pipelineRun.IsDone() && pipelineRun.DeletionTimestamp == nil:
		err = r.advance(ctx, pipelineRun)
	}
	if errors.Is(err, compat.ErrNotReady) || apierrors.IsConflict(err) {
		return controller.NewRequeueAfter(requeueDelay)
	}
	return err
}

func (r *reconciler) advance(ctx context.Context, pipelineRun *tektonv1.PipelineRun) error {
	run, err := r.runs.CustomRuns(pipelineRun.Namespace).Get(pipelineRun.Name)
	if err != nil || !owns(pipelineRun, run) {
		// Only a live read proves that there is no run.
		run, err = r.tekton.TektonV1beta1().CustomRuns(pipelineRun.Namespace).Get(ctx, pipelineRun.Name, metav1.GetOptions{})
	}
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return err
	case err == nil && owns(pipelineRun, run):
		return r.follow(ctx, pipelineRun, run)
	case pipelineRun.HasStarted():
		return r.fail(ctx, pipelineRun, plan.ReasonChildLost, fmt.Sprintf("CustomRun %q, which ran it, was deleted; create the PipelineRun again to run it", pipelineRun.Name))
	case stopping(pipelineRun):
		return r.fail(ctx, pipelineRun, tektonv1.PipelineRunReasonCancelled.String(), "it was cancelled before it was sent")
	case pipelineRun.IsPending():
		return r.wait(ctx, pipelineRun, tektonv1.PipelineRunReasonPending.String(), "it is sent once spec.status is cleared")
	case err == nil:
		message := fmt.Sprintf("CustomRun %q exists and is not this PipelineRun's; delete it, or use another name", run.Name)
		if err := r.wait(ctx, pipelineRun, reasonNameTaken, message); err != nil {
			return err
		}
		return controller.NewRequeueAfter(5 * requeueDelay)
	default:
		return r.start(ctx, pipelineRun)
	}
}

func owns(pipelineRun *tektonv1.PipelineRun, run *v1beta1.CustomRun) bool {
	owner, _ := pipeline.OwnerOf(run)
	return owner.UID == pipelineRun.UID
}

func stopping(pipelineRun *tektonv1.PipelineRun) bool {
	return pipelineRun.IsCancelled() || pipelineRun.IsGracefullyCancelled() || pipelineRun.IsGracefullyStopped()
}

func (r *reconciler) start(ctx context.Context, pipelineRun *tektonv1.PipelineRun) error {
	status := r.statusOf(corev1.ConditionUnknown, tektonv1.PipelineRunReasonStarted.String(), "")
	if pipelineRun.Status.GetCondition(apis.ConditionSucceeded).GetReason() == reasonForbidden {
		status = pipelineRun.Status // a change at each try would queue the next at once
	}
	// The cached object may be stale, and have run already. This write then fails with a conflict, even if it changes nothing.
	if err := r.write(ctx, pipelineRun, status); err != nil {
		return err
	}
	run, err := pipeline.CustomRunFor(pipelineRun)
	if err != nil {
		return r.fail(ctx, pipelineRun, plan.ReasonInvalid, err.Error())
	}
	switch run, err = r.tekton.TektonV1beta1().CustomRuns(pipelineRun.Namespace).Create(ctx, run, metav1.CreateOptions{}); {
	case kube.IsRefused(err):
		return r.fail(ctx, pipelineRun, tektonv1.PipelineRunReasonCreateRunFailed.String(), "the cluster refused its CustomRun: "+err.Error())
	case kube.IsMissingPermission(err):
		return errors.Join(err, r.wait(ctx, pipelineRun, reasonForbidden, "waiting to create its CustomRun: "+err.Error()))
	case err != nil:
		return err
	default:
		return r.follow(ctx, pipelineRun, run)
	}
}

func (r *reconciler) follow(ctx context.Context, pipelineRun *tektonv1.PipelineRun, run *v1beta1.CustomRun) error {
	if _, labelled := pipelineRun.Labels[weft.RemoteLabel]; !labelled {
		// Without it, a cancel would go unseen.
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:"true"}}}`, weft.RemoteLabel)
		_, err := r.tekton.TektonV1().PipelineRuns(pipelineRun.Namespace).Patch(ctx, pipelineRun.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err // its event brings the next pass
	}
	if stopping(pipelineRun) && !run.IsCancelled() && !run.IsDone() {
		patch := fmt.Appendf(nil, `{"spec":{"status":%q,"statusMessage":%q}}`, v1beta1.CustomRunSpecStatusCancelled, cancelMessage(pipelineRun))
		if _, err := r.tekton.TektonV1beta1().CustomRuns(run.Namespace).Patch(ctx, run.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	status := r.mirror(run)
	if run.IsDone() {
		var err error
		if status.Results, err = resultsOf(ctx, r.weft.WeftV1alpha1().Journals(run.Namespace), run); err != nil {
			return err
		}
	}
	return r.report(ctx, pipelineRun, status)
}

func cancelMessage(pipelineRun *tektonv1.PipelineRun) string {
	if pipelineRun.IsCancelled() {
		return "the PipelineRun was cancelled"
	}
	return fmt.Sprintf("the PipelineRun was cancelled with no finally tasks, as %s does not reach another cluster", pipelineRun.Spec.Status)
}

func (r *reconciler) wait(ctx context.Context, pipelineRun *tektonv1.PipelineRun, reason, message string) error {
	return r.report(ctx, pipelineRun, r.statusOf(corev1.ConditionUnknown, reason, message))
}

func (r *reconciler) fail(ctx context.Context, pipelineRun *tektonv1.PipelineRun, reason, message string) error {
	status := r.statusOf(corev1.ConditionFalse, reason, message)
	status.StartTime, status.CompletionTime = pipelineRun.Status.StartTime, new(metav1.NewTime(r.clock.Now()))
	if status.StartTime == nil {
		status.StartTime = status.CompletionTime
	}
	return r.report(ctx, pipelineRun, status)
}

// report writes a status if it differs. A condition's time does not count.
func (r *reconciler) report(ctx context.Context, pipelineRun *tektonv1.PipelineRun, status tektonv1.PipelineRunStatus) error {
	if equality.Semantic.DeepEqual(pipelineRun.Status, status) {
		return nil
	}
	return r.write(ctx, pipelineRun, status)
}

func (r *reconciler) write(ctx context.Context, pipelineRun *tektonv1.PipelineRun, status tektonv1.PipelineRunStatus) error {
	pipelineRun.Status = status
	written, err := r.tekton.TektonV1().PipelineRuns(pipelineRun.Namespace).UpdateStatus(ctx, pipelineRun, metav1.UpdateOptions{})
	if err != nil {
		return err
	}
	pipelineRun.ResourceVersion = written.ResourceVersion
	return nil
}
