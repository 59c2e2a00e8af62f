package cacheentry

import (
	"context"
	"time"

	runlisters "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"knative.dev/pkg/controller"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/pkg/client/clientset/versioned"
	listers "weft.dev/weft/pkg/client/listers/weft/v1alpha1"
)

// reconciler sweeps one namespace at a time, as the limit is for each namespace. Knative's generated one has a key for each
// object, so a loop that stores 10,000 entries would cost as many sweeps.
type reconciler struct {
	knative.LeaderAwareFuncs
	client       versioned.Interface
	entries      listers.CacheEntryLister
	runs         runlisters.CustomRunLister
	settings     func() config.Settings
	clock        clock.PassiveClock
	enqueueAfter func(types.NamespacedName, time.Duration)
}

func (r *reconciler) Reconcile(ctx context.Context, key string) error {
	name, err := cache.ParseObjectName(key)
	if err != nil || !r.IsLeaderFor(name.AsNamespacedName()) {
		return controller.NewSkipKey(key)
	}
	namespace := name.Name
	entries, err := r.entries.CacheEntries(namespace).List(labels.Everything())
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		return nil
	}
	runs, err := r.runs.CustomRuns(namespace).List(labels.Everything())
	if err != nil {
		return err
	}
	now := r.clock.Now()
	evicted, nextExpiry := evict(entries, runs, r.settings().MaxCacheEntries, now)
	if !nextExpiry.IsZero() {
		r.enqueueAfter(name.AsNamespacedName(), nextExpiry.Sub(now))
	}
	for _, entry := range evicted {
		// The precondition keeps an entry that a run has renewed since it was cached.
		unchanged := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &entry.ResourceVersion}}
		err := r.client.WeftV1alpha1().CacheEntries(namespace).Delete(ctx, entry.Name, unchanged)
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return err
		}
	}
	return nil
}
