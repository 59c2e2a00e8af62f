// Package cacheentry sweeps each namespace's cache: what has expired, and the oldest beyond the cap.
package cacheentry

import (
	"context"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	weftclient "weft.dev/weft/pkg/client/injection/client"
	entryinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/cacheentry"
)

// NewController makes the controller. Its keys are namespaces.
func NewController(ctx context.Context, watcher configmap.Watcher) *controller.Impl {
	logger := logging.FromContext(ctx)
	entries := entryinformer.Get(ctx)
	r := &reconciler{client: weftclient.Get(ctx), entries: entries.Lister(), settings: config.Watch(watcher, logger)}
	r.PromoteFunc = func(bucket knative.Bucket, enqueue func(knative.Bucket, types.NamespacedName)) error {
		all, err := r.entries.List(labels.Everything())
		for _, entry := range all {
			enqueue(bucket, types.NamespacedName{Name: entry.Namespace})
		}
		return err
	}
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "cacheentry", Logger: logger})
	r.wakeAfter = impl.EnqueueKeyAfter

	// The delay makes one sweep serve a burst of entries.
	stored := func(object any) {
		impl.EnqueueKeyAfter(types.NamespacedName{Name: object.(*v1alpha1.CacheEntry).Namespace}, time.Second)
	}
	if _, err := entries.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: stored, UpdateFunc: controller.PassNew(stored)}); err != nil {
		logger.Fatalw("Adding an event handler", zap.Error(err))
	}
	return impl
}
