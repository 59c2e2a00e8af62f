// Package cacheentry sweeps each namespace's cache: what has expired, and the oldest beyond the cap.
package cacheentry

import (
	"context"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	weftclient "weft.dev/weft/pkg/client/injection/client"
	entryinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/cacheentry"
)

// NewController makes the controller. Its keys are namespaces.
func NewController(ctx context.Context, watcher configmap.Watcher) *controller.Impl {
	logger := logging.FromContext(ctx)
	entries, runs := entryinformer.Get(ctx), customruninformer.Get(ctx)
	if err := entries.Informer().SetTransform(trim); err != nil {
		logger.Fatalw("Setting up the informer", zap.Error(err))
	}
	r := &reconciler{client: weftclient.Get(ctx), entries: entries.Lister(), runs: runs.Lister(), settings: config.Watch(watcher, logger, all.Kinds.Settings...)}
	r.PromoteFunc = wiring.Promote(func() (namespaces []types.NamespacedName) {
		for _, entry := range wiring.Keys(entries.Informer()) {
			namespaces = append(namespaces, types.NamespacedName{Name: entry.Namespace})
		}
		return namespaces
	})
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "cacheentry", Logger: logger})
	r.wakeAfter = impl.EnqueueKeyAfter

	// The delay makes one sweep serve a burst of entries.
	sweep := func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			impl.EnqueueKeyAfter(types.NamespacedName{Name: name.Namespace}, time.Second)
		}
	}
	wiring.Watch(ctx, entries.Informer(), cache.ResourceEventHandlerFuncs{AddFunc: sweep, UpdateFunc: controller.PassNew(sweep)})
	// What a run stored joins the rest once the run has ended. The filter shows that as a deletion.
	wiring.Watch(ctx, runs.Informer(), cache.FilteringResourceEventHandler{
		FilterFunc: func(object any) bool {
			run, known := object.(*v1beta1.CustomRun)
			return !known || unfinished(run)
		},
		Handler: cache.ResourceEventHandlerFuncs{DeleteFunc: sweep},
	})
	return impl
}

// trim drops the managed fields, which nothing reads and which repeat every key of the fingerprint.
func trim(object any) (any, error) {
	if entry, ok := object.(*v1alpha1.CacheEntry); ok {
		entry.ManagedFields = nil
	}
	return object, nil
}
