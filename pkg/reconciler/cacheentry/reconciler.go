package cacheentry

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/controller"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/pkg/client/clientset/versioned"
	listers "weft.dev/weft/pkg/client/listers/weft/v1alpha1"
)

type reconciler struct {
	knative.LeaderAwareFuncs
	client    versioned.Interface
	entries   listers.CacheEntryLister
	settings  func() config.Settings
	wakeAfter func(types.NamespacedName, time.Duration)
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
	slices.SortFunc(entries, func(a, b *v1alpha1.CacheEntry) int { return b.Spec.Stored.Compare(a.Spec.Stored.Time) })
	room := r.settings().MaxCacheEntries
	for _, entry := range entries {
		if left := time.Until(entry.Spec.Expires.Time); left > 0 && room > 0 {
			room--
			r.wakeAfter(name.AsNamespacedName(), left)
			continue
		}
		// The precondition spares an entry that was renewed meanwhile.
		unchanged := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &entry.ResourceVersion}}
		err := r.client.WeftV1alpha1().CacheEntries(namespace).Delete(ctx, entry.Name, unchanged)
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return err
		}
	}
	return nil
}
