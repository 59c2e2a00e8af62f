package retention

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tekton "github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"knative.dev/pkg/apis"
	"knative.dev/pkg/controller"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/retention/caches"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/pkg/client/clientset/versioned"
	listers "weft.dev/weft/pkg/client/listers/weft/v1alpha1"
)

const (
	reconcileTimeout = time.Minute
	// recheckInterval is how often a run that is due, but still needed, is looked at again.
	recheckInterval = 15 * time.Second
)

type reconciler struct {
	knative.LeaderAwareFuncs
	tekton       tekton.Interface
	weft         versioned.Interface
	kube         kubernetes.Interface
	cached       caches.Caches
	graphs       listers.GraphLister
	pipelines    listers.KFPPipelineLister
	settings     func() config.Settings
	clock        clock.PassiveClock
	enqueueAfter func(types.NamespacedName, time.Duration)
	// missingSince has, by source, when a definition was first found missing.
	missingSince sync.Map
}

func (r *reconciler) Reconcile(ctx context.Context, key string) error {
	name, err := cache.ParseObjectName(key)
	if err != nil || !r.IsLeaderFor(name.AsNamespacedName()) {
		return controller.NewSkipKey(key)
	}
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	run, err := r.cached.Runs.CustomRuns(name.Namespace).Get(name.Name)
	if err == nil && isRetained(run) {
		err = r.reconcile(ctx, run)
	}
	// The informer's event for a change or a deletion queues the run again.
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

func (r *reconciler) reconcile(ctx context.Context, run *v1beta1.CustomRun) (err error) {
	ended, succeeded := run.Status.CompletionTime.Time, run.IsSuccessful()
	var config *v1alpha1.RunConfiguration
	if owner := compile.PipelineRunOf(run); owner != nil {
		// A PipelineRun that failed later is resumed from this run, so its end and its outcome count.
		parent, err := r.cached.PipelineRuns.PipelineRuns(run.Namespace).Get(owner.Name)
		if err != nil || parent.UID != owner.UID || !parent.IsDone() {
			return err
		}
		ended, succeeded = parent.Status.GetCondition(apis.ConditionSucceeded).LastTransitionTime.Inner.Time, succeeded && parent.IsSuccessful()
	} else if owner := metav1.GetControllerOfNoCopy(run); owner != nil {
		if config, err = r.cached.Configs.RunConfigurations(run.Namespace).Get(owner.Name); err != nil {
			return err
		}
	}
	policy, notBefore := r.policyOf(run, config)
	keep := policy.AfterFailure
	if succeeded {
		keep = policy.AfterSuccess
	}
	if r.awaitTime(run, ended, keep, notBefore) {
		if deleted, err := r.deleteRun(ctx, run, config); deleted || err != nil {
			return err
		}
	}
	if run.Annotations[weft.PodsDeletedAnnotation] != string(run.UID) && r.awaitTime(run, ended, policy.SucceededPods, notBefore) {
		return r.deleteSucceededPods(ctx, run)
	}
	return nil
}

// awaitTime reports whether a retention has passed. If not, it queues the run for then.
func (r *reconciler) awaitTime(run *v1beta1.CustomRun, ended time.Time, keep *metav1.Duration, notBefore time.Time) bool {
	if keep == nil {
		return false
	}
	now := r.clock.Now()
	left := max(ended.Add(keep.Duration).Sub(now), notBefore.Sub(now))
	if left > 0 {
		r.enqueueAfter(wiring.Key(run), left)
	}
	return left <= 0
}

func (r *reconciler) deleteRun(ctx context.Context, run *v1beta1.CustomRun, config *v1alpha1.RunConfiguration) (deleted bool, _ error) {
	var own []*v1alpha1.RunConfiguration
	if config != nil {
		live, err := r.weft.WeftV1alpha1().RunConfigurations(config.Namespace).Get(ctx, config.Name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		own = append(own, live)
	}
	usage, err := r.cached.Usage(run.Namespace, own...)
	if err != nil || usage.WhyKept(run) != "" {
		r.enqueueAfter(wiring.Key(run), recheckInterval)
		return false, err
	}
	return true, r.tekton.TektonV1beta1().CustomRuns(run.Namespace).Delete(ctx, run.Name, *metav1.NewPreconditionDeleteOptions(string(run.UID)))
}

// deleteSucceededPods deletes one page of them, so that a huge run holds up no other.
func (r *reconciler) deleteSucceededPods(ctx context.Context, run *v1beta1.CustomRun) error {
	const page = 200
	pods := r.kube.CoreV1().Pods(run.Namespace)
	options := metav1.ListOptions{LabelSelector: weft.BeneathLabelPrefix + string(run.UID) + "," + pipeline.TaskRunLabelKey, FieldSelector: "status.phase=Succeeded", Limit: page}
	for {
		list, err := pods.List(ctx, options)
		if err != nil {
			return fmt.Errorf("listing the succeeded pods: %w", err)
		}
		// Another controller's finalizer can keep a deleted pod in the list.
		left := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
		for _, pod := range left {
			if err := pods.Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID))); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
				return fmt.Errorf("deleting pod %s: %w", pod.Name, err)
			}
		}
		switch options.Continue = list.Continue; {
		case list.Continue == "":
			return kube.MarkWithUID(ctx, r.tekton.TektonV1beta1().CustomRuns(run.Namespace), run, weft.PodsDeletedAnnotation)
		case len(left) > 0:
			r.enqueueAfter(wiring.Key(run), 0)
			return nil
		}
	}
}
