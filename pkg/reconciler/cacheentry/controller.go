// Package cacheentry sweeps each namespace's cache: what has expired, and the oldest beyond the cap.
package cacheentry

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/wiring"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	weftclient "weft.dev/weft/pkg/client/injection/client"
	entryinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/cacheentry"
)

// NewController makes the controller. Its keys are namespaces.
func NewController(ctx context.Context, watcher configmap.Watcher) *controller.Impl {
	logger := logging.FromContext(ctx)
	entries := entryinformer.Get(ctx)
	r := &reconciler{client: weftclient.Get(ctx), entries: entries.Lister(), settings: config.Watch(watcher, logger)}
	r.PromoteFunc = wiring.Promote(func() (namespaces []types.NamespacedName) {
		for _, entry := range wiring.Keys(entries.Informer()) {
			namespaces = append(namespaces, types.NamespacedName{Name: entry.Namespace})
		}
		return namespaces
	})
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "cacheentry", Logger: logger})
	r.wakeAfter = impl.EnqueueKeyAfter

	// The delay makes one sweep serve a burst of entries.
	stored := func(object any) {
		impl.EnqueueKeyAfter(types.NamespacedName{Name: object.(*v1alpha1.CacheEntry).Namespace}, time.Second)
	}
	wiring.Watch(ctx, entries.Informer(), cache.ResourceEventHandlerFuncs{AddFunc: stored, UpdateFunc: controller.PassNew(stored)})
	return impl
}
