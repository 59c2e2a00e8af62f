package kfppipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"knative.dev/pkg/controller"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/core/contenthash"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/pkg/client/clientset/versioned"
	listers "weft.dev/weft/pkg/client/listers/weft/v1alpha1"
)

const (
	reconcileTimeout = time.Minute
	maxMessageBytes  = 8 << 10
	reasonValid      = "Valid"
	reasonInvalid    = "Invalid"
)

// reconciler does not use Knative's generated one, which retries a status write on whichever object has the name.
// If a pipeline were replaced during its check, the new one would get the old one's version and never be checked.
type reconciler struct {
	knative.LeaderAwareFuncs
	client versioned.Interface
	lister listers.KFPPipelineLister
	clock  clock.PassiveClock
}

func (r *reconciler) Reconcile(ctx context.Context, key string) error {
	name, err := cache.ParseObjectName(key)
	if err != nil || !r.IsLeaderFor(name.AsNamespacedName()) {
		return controller.NewSkipKey(key)
	}
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	if err := r.updateStatus(ctx, name); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func (r *reconciler) updateStatus(ctx context.Context, name cache.ObjectName) error {
	// An invalid pipeline is checked again even if unchanged, since this release may support more than the last.
	cached, err := r.lister.KFPPipelines(name.Namespace).Get(name.Name)
	if err != nil || cached.Status.ObservedGeneration == cached.Generation && meta.IsStatusConditionTrue(cached.Status.Conditions, v1alpha1.ConditionReady) {
		return err
	}
	client := r.client.WeftV1alpha1().KFPPipelines(name.Namespace)
	pipeline, err := client.Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	status, err := statusOf(pipeline, r.clock.Now())
	if err != nil || equality.Semantic.DeepEqual(status, pipeline.Status) {
		return err
	}
	pipeline.Status = status
	_, err = client.UpdateStatus(ctx, pipeline, metav1.UpdateOptions{})
	return err
}

func statusOf(pipeline *v1alpha1.KFPPipeline, now time.Time) (status v1alpha1.KFPPipelineStatus, err error) {
	spec, err := json.Marshal(pipeline.Spec)
	if err != nil {
		return status, err
	}
	status = *pipeline.Status.DeepCopy()
	status.ObservedGeneration = pipeline.Generation
	status.Version, err = contenthash.Of(json.RawMessage(spec))
	ready := readyCondition(spec)
	ready.Type, ready.ObservedGeneration, ready.LastTransitionTime = v1alpha1.ConditionReady, pipeline.Generation, metav1.NewTime(now)
	ready.Message = plain.FirstBytes(ready.Message, maxMessageBytes)
	meta.SetStatusCondition(&status.Conditions, ready)
	return status, err
}

func readyCondition(spec []byte) (ready metav1.Condition) {
	// Without this, a spec that makes the check panic would crash the controller at every start.
	defer func() {
		if cause := recover(); cause != nil {
			ready = metav1.Condition{Status: metav1.ConditionFalse, Reason: plan.ReasonInternalError, Message: fmt.Sprint("checking the spec: ", cause)}
		}
	}()
	if problems := kfp.Check(spec); len(problems) > 0 {
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: reasonInvalid, Message: problems.String()}
	}
	return metav1.Condition{Status: metav1.ConditionTrue, Reason: reasonValid}
}
