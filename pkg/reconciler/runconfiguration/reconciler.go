package runconfiguration

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tekton "github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"knative.dev/pkg/controller"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/retention/caches"
	"weft.dev/weft/internal/trigger"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/pkg/client/clientset/versioned"
	listers "weft.dev/weft/pkg/client/listers/weft/v1alpha1"
)

const (
	reconcileTimeout = time.Minute
	// maxBackoff caps the work queue's backoff, which after an outage would keep a due run waiting for minutes.
	maxBackoff = 15 * time.Second
	// recheckInterval is how often a run that is beyond the history, but still needed, is looked at again.
	recheckInterval = 30 * time.Second
)

type reconciler struct {
	knative.LeaderAwareFuncs
	weft         versioned.Interface
	tekton       tekton.Interface
	dynamic      dynamic.Interface
	cached       caches.Caches
	graphs       listers.GraphLister
	configIndex  cache.Indexer
	cachedRuns   cache.Indexer
	recorder     record.EventRecorder
	clock        clock.PassiveClock
	enqueueAfter func(types.NamespacedName, time.Duration)
}

func (r *reconciler) Reconcile(ctx context.Context, name string) error {
	parsed, err := cache.ParseObjectName(name)
	key := parsed.AsNamespacedName()
	if err != nil || !r.IsLeaderFor(key) {
		return controller.NewSkipKey(name)
	}
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()

	// Read from the API server. A cached status may list as starting a run that has since finished and been pruned, and that run
	// would be created again.
	config, err := r.weft.WeftV1alpha1().RunConfigurations(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && config.DeletionTimestamp != nil {
		return nil
	}
	if err == nil {
		err = r.reconcile(ctx, config)
	}
	if apierrors.IsConflict(err) {
		return controller.NewRequeueImmediately()
	}
	if err != nil {
		r.enqueueAfter(key, maxBackoff)
	}
	return err
}

func (r *reconciler) reconcile(ctx context.Context, config *v1alpha1.RunConfiguration) error {
	facts, err := r.facts(ctx, config)
	if err != nil {
		return err
	}
	decision := trigger.Decide(facts, r.clock.Now())
	if err := r.updateStatus(ctx, config, decision); err != nil {
		return err
	}
	// Pruning comes first, since it may free the quota that the new run needs.
	err = errors.Join(r.prune(ctx, config), r.cancel(ctx, config.Namespace, decision.Cancel))
	if config.Status.Starting != nil {
		err = errors.Join(r.create(ctx, facts), err)
	}
	if next := config.Status.NextScheduleTime; next != nil && config.Status.Starting == nil {
		r.enqueueAfter(wiring.Key(config), next.Sub(r.clock.Now()))
	}
	return err
}

// updateStatus writes a decision's status, copies it to config and then records its events. The write is conditional on the
// resourceVersion that was read, so a replica that has lost leadership cannot overwrite the new leader's.
func (r *reconciler) updateStatus(ctx context.Context, config *v1alpha1.RunConfiguration, decision trigger.Decision) error {
	if equality.Semantic.DeepEqual(config.Status, decision.Status) {
		return nil
	}
	// The API server ignores the managed fields of a status write, but would still parse them.
	config.Status, config.ManagedFields = decision.Status, nil
	stored, err := r.weft.WeftV1alpha1().RunConfigurations(config.Namespace).UpdateStatus(ctx, config, metav1.UpdateOptions{})
	if err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	config.ResourceVersion = stored.ResourceVersion
	for _, event := range decision.Events {
		r.recorder.Event(config, event.Type, event.Reason, event.Message)
	}
	return nil
}

func (r *reconciler) create(ctx context.Context, facts trigger.Facts) error {
	config := facts.Config
	wanted, err := trigger.CustomRun(config)
	if err != nil {
		return err
	}
	runs := r.tekton.TektonV1beta1().CustomRuns(config.Namespace)
	run, err := runs.Create(ctx, wanted, metav1.CreateOptions{})
	if err != nil {
		// An earlier Create may have succeeded. Admission runs before the name is checked, so the error for that need not be
		// AlreadyExists.
		switch existing, errGet := runs.Get(ctx, wanted.Name, metav1.GetOptions{}); {
		case errGet == nil && metav1.IsControlledBy(existing, config):
			run, err = existing, nil
		case errGet != nil && !apierrors.IsNotFound(errGet):
			return fmt.Errorf("reading CustomRun %s: %w", wanted.Name, errGet)
		}
	}
	var decision trigger.Decision
	switch {
	case err == nil:
		decision, facts.Runs[run.UID] = trigger.Started(config, run.UID), run
	case kube.IsRefused(err) || apierrors.IsAlreadyExists(err):
		decision = trigger.Refused(config, err)
	default:
		return errors.Join(fmt.Errorf("creating CustomRun %s: %w", wanted.Name, err), r.updateStatus(ctx, config, trigger.Delayed(config, err, r.clock.Now())))
	}
	if err := r.updateStatus(ctx, config, decision); err != nil {
		return err
	}
	// Another run may be due, as in a backfill. If one of the facts has changed meanwhile, its event has queued the key.
	if next := trigger.Decide(facts, r.clock.Now()); len(next.Cancel) > 0 || !equality.Semantic.DeepEqual(next.Status, config.Status) {
		r.enqueueAfter(wiring.Key(config), 0)
	}
	return nil
}

func (r *reconciler) cancel(ctx context.Context, namespace string, runs []v1alpha1.RunRef) error {
	for _, run := range runs {
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"status":%q,"statusMessage":"Replaced by a newer run of its RunConfiguration."}}`,
			run.UID, v1beta1.CustomRunSpecStatusCancelled)
		_, err := r.tekton.TektonV1beta1().CustomRuns(namespace).Patch(ctx, run.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cancelling CustomRun %s: %w", run.Name, err)
		}
	}
	return nil
}

// prune deletes duplicates, and the runs beyond the history limit that nothing needs.
func (r *reconciler) prune(ctx context.Context, config *v1alpha1.RunConfiguration) error {
	owned, err := r.cachedRuns.ByIndex(byConfig, string(config.UID))
	if err != nil {
		return err
	}
	var runs, unwanted []*v1beta1.CustomRun
	for _, object := range owned {
		switch run := object.(*v1beta1.CustomRun); {
		case run.Namespace != config.Namespace:
		case trigger.IsDuplicate(run, config):
			unwanted = append(unwanted, run)
		default:
			runs = append(runs, run)
		}
	}
	if old := trigger.BeyondHistory(config, runs); len(old) > 0 {
		usage, err := r.cached.Usage(config.Namespace, config)
		if err != nil {
			return err
		}
		for _, run := range old {
			if usage.WhyKept(run) == "" {
				unwanted = append(unwanted, run)
			} else {
				r.enqueueAfter(wiring.Key(config), recheckInterval)
			}
		}
	}
	for _, run := range unwanted {
		// The cache may show a finished run as it was before it started, which looks like a duplicate.
		unchanged := &metav1.Preconditions{UID: &run.UID, ResourceVersion: &run.ResourceVersion}
		switch err := r.tekton.TektonV1beta1().CustomRuns(run.Namespace).Delete(ctx, run.Name, metav1.DeleteOptions{Preconditions: unchanged}); {
		case apierrors.IsConflict(err):
			r.enqueueAfter(wiring.Key(config), time.Second)
		case err != nil && !apierrors.IsNotFound(err):
			return fmt.Errorf("pruning CustomRun %s: %w", run.Name, err)
		}
	}
	return nil
}
