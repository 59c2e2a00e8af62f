// Package runconfiguration starts the runs that RunConfigurations ask for.
package runconfiguration

import (
	"context"
	"errors"

	tektonclient "github.com/tektoncd/pipeline/pkg/client/injection/client"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection/clients/dynamicclient"
	"knative.dev/pkg/logging"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/pkg/client/clientset/versioned/scheme"
	weftclient "weft.dev/weft/pkg/client/injection/client"
	graphinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/graph"
	kfpinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/kfppipeline"
	configinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/runconfiguration"
)

const workers = 4

// NewController makes the controller.
func NewController(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	logger := logging.FromContext(ctx)
	configs, runs := configinformer.Get(ctx), customruninformer.Get(ctx)
	r := &reconciler{
		weft:          weftclient.Get(ctx),
		tekton:        tektonclient.Get(ctx),
		dynamic:       dynamicclient.Get(ctx),
		cachedConfigs: configs.Lister(),
		cachedRuns:    runs.Informer().GetIndexer(),
		recorder:      newRecorder(ctx),
	}
	r.PromoteFunc = func(bucket knative.Bucket, enqueue func(knative.Bucket, types.NamespacedName)) error {
		all, err := r.cachedConfigs.List(labels.Everything())
		for _, config := range all {
			enqueue(bucket, keyOf(config))
		}
		return err
	}
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "runconfiguration", Logger: logger, Concurrency: workers})
	r.wakeAfter = impl.EnqueueKeyAfter

	watch := func(informer cache.SharedIndexInformer, handler cache.ResourceEventHandler) error {
		_, err := informer.AddEventHandler(handler)
		return err
	}
	w := waker{configs: configs.Informer().GetIndexer(), enqueue: impl.EnqueueKey}
	if err := errors.Join(
		configs.Informer().AddIndexers(cache.Indexers{byReference: referencesOf}),
		runs.Informer().AddIndexers(cache.Indexers{byConfig: configOf}),
		watch(configs.Informer(), w.configEvents()),
		watch(runs.Informer(), w.runEvents()),
		watch(graphinformer.Get(ctx).Informer(), w.definitionEvents(compile.KindGraph)),
		watch(kfpinformer.Get(ctx).Informer(), w.definitionEvents(v1alpha1.KindKFPPipeline)),
	); err != nil {
		logger.Fatalw("Setting up the informers", zap.Error(err))
	}
	return impl
}

func newRecorder(ctx context.Context) record.EventRecorder {
	// The defaults would drop the events of a frequent schedule, or merge those of different runs.
	const many = 1000
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{BurstSize: many, QPS: 2, MaxEvents: many}))
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: kubeclient.Get(ctx).CoreV1().Events("")})
	return broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "weft-runconfiguration"})
}
