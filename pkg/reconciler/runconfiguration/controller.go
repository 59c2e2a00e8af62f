// Package runconfiguration creates, cancels and prunes the runs of RunConfigurations. Package trigger makes the decisions.
package runconfiguration

import (
	"context"
	"errors"

	tektonclient "github.com/tektoncd/pipeline/pkg/client/injection/client"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	"go.opentelemetry.io/otel"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection/clients/dynamicclient"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/retention/caches"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/pkg/client/clientset/versioned/scheme"
	weftclient "weft.dev/weft/pkg/client/injection/client"
	graphinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/graph"
	kfpinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/kfppipeline"
	versioninformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/kfppipelineversion"
	configinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/runconfiguration"
)

// workers is how many RunConfigurations are worked on at once. Each mostly waits for the API server.
const workers = 16

// NewController returns the controller.
func NewController(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	logger := logging.FromContext(ctx)
	configs, runs := configinformer.Get(ctx), customruninformer.Get(ctx)
	r := &reconciler{
		weft:        weftclient.Get(ctx),
		tekton:      tektonclient.Get(ctx),
		dynamic:     dynamicclient.Get(ctx),
		cached:      caches.Of(ctx),
		graphs:      graphinformer.Get(ctx).Lister(),
		configIndex: configs.Informer().GetIndexer(),
		cachedRuns:  runs.Informer().GetIndexer(),
		recorder:    newRecorder(ctx),
		clock:       clock.RealClock{},
	}
	r.PromoteFunc = wiring.Promote(func() []types.NamespacedName { return wiring.Keys(configs.Informer()) })
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "runconfiguration", Logger: wiring.Quiet(logger), Concurrency: workers})
	r.enqueueAfter = impl.EnqueueKeyAfter

	handlers := enqueuer{configs: configs.Informer().GetIndexer(), enqueue: impl.EnqueueKey}
	if err := errors.Join(
		configs.Informer().AddIndexers(cache.Indexers{byReference: referencesOf}),
		runs.Informer().AddIndexers(cache.Indexers{byConfig: configOf}),
		r.registerGauges(otel.GetMeterProvider().Meter("weft.dev/weft")),
	); err != nil {
		logger.Fatalw("Setting up the informers", zap.Error(err))
	}
	wiring.Watch(ctx, configs.Informer(), handlers.configEvents())
	wiring.Watch(ctx, runs.Informer(), handlers.runEvents())
	wiring.Watch(ctx, graphinformer.Get(ctx).Informer(), handlers.definitionEvents(compile.KindGraph))
	wiring.Watch(ctx, kfpinformer.Get(ctx).Informer(), handlers.definitionEvents(v1alpha1.KindKFPPipeline))
	wiring.Watch(ctx, versioninformer.Get(ctx).Informer(), handlers.definitionEvents(v1alpha1.KindKFPPipelineVersion))
	return impl
}

func newRecorder(ctx context.Context) record.EventRecorder {
	// The defaults would drop the events of a frequent schedule, or merge those of different runs.
	const many = 1000
	return wiring.Recorder(ctx, scheme.Scheme, "weft-runconfiguration", record.CorrelatorOptions{BurstSize: many, QPS: 2, MaxEvents: many})
}
