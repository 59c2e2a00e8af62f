// Package cacheentry deletes a namespace's CacheEntries that have expired, and the oldest ones beyond its limit.
package cacheentry

import (
	"context"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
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

// NewController returns the controller. Its work queue's keys are namespaces, because the limit is for a whole namespace.
func NewController(ctx context.Context, watcher configmap.Watcher) *controller.Impl {
	logger := logging.FromContext(ctx)
	entries, runs := entryinformer.Get(ctx), customruninformer.Get(ctx)
	if err := entries.Informer().SetTransform(trim); err != nil {
		logger.Fatalw("Setting up the informer", zap.Error(err))
	}
	r := &reconciler{
		client:   weftclient.Get(ctx),
		entries:  entries.Lister(),
		runs:     runs.Lister(),
		settings: config.Watch(watcher, logger, all.Kinds.Settings...),
		clock:    clock.RealClock{},
	}
	r.PromoteFunc = wiring.Promote(func() (namespaces []types.NamespacedName) {
		for _, entry := range wiring.Keys(entries.Informer()) {
			namespaces = append(namespaces, types.NamespacedName{Name: entry.Namespace})
		}
		return namespaces
	})
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "cacheentry", Logger: logger})
	r.enqueueAfter = impl.EnqueueKeyAfter

	// The delay lets one reconcile handle a burst of new entries.
	enqueueNamespace := func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			impl.EnqueueKeyAfter(types.NamespacedName{Name: name.Namespace}, time.Second)
		}
	}
	wiring.Watch(ctx, entries.Informer(), cache.ResourceEventHandlerFuncs{AddFunc: enqueueNamespace, UpdateFunc: controller.PassNew(enqueueNamespace)})
	// When a run finishes, its entries start to count against the limit for finished runs. The run then stops matching the
	// filter, which calls DeleteFunc.
	wiring.Watch(ctx, runs.Informer(), cache.FilteringResourceEventHandler{
		FilterFunc: func(object any) bool {
			run, known := object.(*v1beta1.CustomRun)
			return !known || unfinished(run)
		},
		Handler: cache.ResourceEventHandlerFuncs{DeleteFunc: enqueueNamespace},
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
