package kfppipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/controller"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/core/contenthash"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/pkg/client/clientset/versioned"
	listers "weft.dev/weft/pkg/client/listers/weft/v1alpha1"
)

const (
	passTimeout     = time.Minute
	maxMessageBytes = 8 << 10
	reasonValid     = "Valid"
	reasonInvalid   = "Invalid"
)

type reconciler struct {
	knative.LeaderAwareFuncs
	client versioned.Interface
	cached listers.KFPPipelineLister
}

func (r *reconciler) Reconcile(ctx context.Context, key string) error {
	name, err := cache.ParseObjectName(key)
	if err != nil || !r.IsLeaderFor(name.AsNamespacedName()) {
		return controller.NewSkipKey(key)
	}
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	if err := r.check(ctx, name); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func (r *reconciler) check(ctx context.Context, name cache.ObjectName) error {
	// One that was refused is checked again, since this release may support more than the last.
	cached, err := r.cached.KFPPipelines(name.Namespace).Get(name.Name)
	if err != nil || cached.Status.ObservedGeneration == cached.Generation && meta.IsStatusConditionTrue(cached.Status.Conditions, v1alpha1.ConditionReady) {
		return err
	}
	client := r.client.WeftV1alpha1().KFPPipelines(name.Namespace)
	pipeline, err := client.Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	status, err := statusOf(pipeline)
	if err != nil || equality.Semantic.DeepEqual(status, pipeline.Status) {
		return err
	}
	pipeline.Status = status
	_, err = client.UpdateStatus(ctx, pipeline, metav1.UpdateOptions{})
	return err
}

func statusOf(pipeline *v1alpha1.KFPPipeline) (status v1alpha1.KFPPipelineStatus, err error) {
	spec, err := json.Marshal(pipeline.Spec)
	if err != nil {
		return status, err
	}
	status = *pipeline.Status.DeepCopy()
	status.ObservedGeneration = pipeline.Generation
	status.Version, err = contenthash.Of(json.RawMessage(spec))
	ready := verdict(spec)
	ready.Type, ready.ObservedGeneration = v1alpha1.ConditionReady, pipeline.Generation
	ready.Message = strings.ToValidUTF8(ready.Message[:min(len(ready.Message), maxMessageBytes)], "")
	meta.SetStatusCondition(&status.Conditions, ready)
	return status, err
}

func verdict(spec []byte) (ready metav1.Condition) {
	// A stored object that panics would otherwise end the controller at every start.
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
