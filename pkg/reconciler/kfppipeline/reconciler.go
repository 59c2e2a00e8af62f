package kfppipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	tekton "github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	tektonlisters "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"knative.dev/pkg/controller"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/internal/kind/kfp/version"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/pkg/client/clientset/versioned"
	listers "weft.dev/weft/pkg/client/listers/weft/v1alpha1"
)

const (
	reconcileTimeout = time.Minute
	maxMessageBytes  = 8 << 10
)

// The reasons of the condition Ready.
const (
	reasonValid         = "Valid"
	reasonInvalid       = "Invalid"
	reasonCompiling     = "Compiling"
	reasonCompileFailed = "CompileFailed"
)

// reconciler does not use Knative's generated one, which retries a status write on whichever object has the name.
// If a pipeline were replaced during its check, the new one would get the old one's version and never be checked.
type reconciler struct {
	knative.LeaderAwareFuncs
	client    versioned.Interface
	tekton    tekton.Interface
	pipelines listers.KFPPipelineLister
	versions  listers.KFPPipelineVersionLister
	configs   listers.RunConfigurationLister
	runs      tektonlisters.CustomRunLister
	clock     clock.PassiveClock
}

func (r *reconciler) Reconcile(ctx context.Context, key string) error {
	name, err := cache.ParseObjectName(key)
	if err != nil || !r.IsLeaderFor(name.AsNamespacedName()) {
		return controller.NewSkipKey(key)
	}
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	if cached, err := r.pipelines.KFPPipelines(name.Namespace).Get(name.Name); err != nil || r.isSettled(cached) {
		return nil // the only error is NotFound
	}
	switch pipeline, err := r.client.WeftV1alpha1().KFPPipelines(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err), err == nil && pipeline.DeletionTimestamp != nil:
		return nil
	case err != nil:
		return err
	default:
		return r.reconcile(ctx, pipeline)
	}
}

// isSettled is false for an invalid pipeline even if that is unchanged, since this release may support more than the last.
func (r *reconciler) isSettled(pipeline *v1alpha1.KFPPipeline) bool {
	status := &pipeline.Status
	stored, err := r.versions.KFPPipelineVersions(pipeline.Namespace).Get(version.ObjectName(pipeline.Name, status.Version))
	return err == nil && !belongsToAnother(stored, pipeline) && slices.Contains(status.Versions, status.Version) &&
		status.ObservedGeneration == pipeline.Generation && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady)
}

func (r *reconciler) reconcile(ctx context.Context, pipeline *v1alpha1.KFPPipeline) error {
	wanted, err := version.Of(pipeline.Spec)
	if err != nil {
		return err
	}
	before, status, hasSource := pipeline.Status.DeepCopy(), &pipeline.Status, pipeline.Spec.Source != nil
	content, ready := version.Content(pipeline.Spec), check(pipeline.Spec)
	if ready.Status == metav1.ConditionTrue && hasSource {
		if ready, err = r.compile(ctx, pipeline, wanted, &content); err != nil {
			ready = metav1.Condition{Status: metav1.ConditionUnknown, Reason: reasonCompiling, Message: "trying again: " + err.Error()}
		}
	}
	if ready.Status == metav1.ConditionTrue {
		// A pipeline with no source runs from its own spec, so it is ready even if its version cannot be stored.
		switch err = r.storeVersion(ctx, pipeline, wanted, content); {
		case err != nil && hasSource && (kube.IsRefused(err) || kube.IsTooLarge(err)):
			ready = failed(err.Error())
		case err != nil && hasSource:
			ready = metav1.Condition{Status: metav1.ConditionUnknown, Reason: reasonCompiling, Message: "trying again: " + err.Error()}
		case err == nil:
			err = r.pruneVersions(ctx, pipeline)
		}
	}
	if status.Version, status.ObservedGeneration = wanted, pipeline.Generation; hasSource {
		status.Version = ""
		if len(status.Versions) > 0 {
			status.Version = status.Versions[0]
		}
	}
	ready.Type, ready.ObservedGeneration, ready.LastTransitionTime = v1alpha1.ConditionReady, pipeline.Generation, metav1.NewTime(r.clock.Now())
	ready.Message = plain.FirstBytes(ready.Message, maxMessageBytes)
	meta.SetStatusCondition(&status.Conditions, ready)
	err = errors.Join(err, r.deleteOutdatedRuns(ctx, pipeline))
	if !equality.Semantic.DeepEqual(before, status) {
		_, statusErr := r.client.WeftV1alpha1().KFPPipelines(pipeline.Namespace).UpdateStatus(ctx, pipeline, metav1.UpdateOptions{})
		err = errors.Join(err, statusErr)
	}
	return err
}

func check(spec v1alpha1.KFPPipelineSpec) (ready metav1.Condition) {
	// Without this, a spec that makes the check panic would crash the controller at every start.
	defer func() {
		if cause := recover(); cause != nil {
			ready = metav1.Condition{Status: metav1.ConditionFalse, Reason: plan.ReasonInternalError, Message: fmt.Sprint("checking the spec: ", cause)}
		}
	}()
	text, _ := json.Marshal(spec) // it was decoded from JSON
	if problems := kfp.Check(text); len(problems) > 0 {
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: reasonInvalid, Message: problems.String()}
	}
	return metav1.Condition{Status: metav1.ConditionTrue, Reason: reasonValid}
}
