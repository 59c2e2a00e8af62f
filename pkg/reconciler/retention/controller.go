// Package retention deletes finished runs, and their succeeded pods, once their retention has passed.
package retention

import (
	"context"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tektonclient "github.com/tektoncd/pipeline/pkg/client/injection/client"
	pipelineruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1/pipelinerun"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/retention/caches"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	weftclient "weft.dev/weft/pkg/client/injection/client"
	graphinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/graph"
	kfpinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/kfppipeline"
	configinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/runconfiguration"
)

// bySource indexes finished runs by the objects that their retention depends on.
const bySource = "retentionSource"

// NewController returns the controller.
func NewController(ctx context.Context, watcher configmap.Watcher) *controller.Impl {
	logger := logging.FromContext(ctx)
	runs := customruninformer.Get(ctx).Informer()
	r := &reconciler{
		tekton: tektonclient.Get(ctx), weft: weftclient.Get(ctx), kube: kubeclient.Get(ctx), clock: clock.RealClock{}, cached: caches.Of(ctx),
		graphs: graphinformer.Get(ctx).Lister(), pipelines: kfpinformer.Get(ctx).Lister(),
		// The CustomRun controller logs what is wrong with the settings.
		settings: config.Watch(watcher, zap.NewNop().Sugar(), all.Kinds.Settings...),
	}
	r.PromoteFunc = wiring.Promote(func() []types.NamespacedName { return wiring.Keys(runs) })
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "retention", Logger: wiring.Quiet(logger)})
	r.enqueueAfter = impl.EnqueueKeyAfter
	if err := runs.AddIndexers(cache.Indexers{bySource: sourcesOf}); err != nil {
		logger.Fatalw("Setting up the informers", zap.Error(err))
	}

	finished := func(object any) bool {
		run, ok := object.(*v1beta1.CustomRun)
		return ok && isRetained(run)
	}
	wiring.Watch(ctx, runs, cache.FilteringResourceEventHandler{FilterFunc: finished, Handler: controller.HandleAll(impl.Enqueue)})
	watcher.Watch(config.MapName, func(*corev1.ConfigMap) { impl.FilteredGlobalResync(finished, runs) })
	for kind, informer := range map[string]cache.SharedIndexInformer{
		compile.KindGraph: graphinformer.Get(ctx).Informer(), v1alpha1.KindKFPPipeline: kfpinformer.Get(ctx).Informer(),
		v1alpha1.KindRunConfiguration: configinformer.Get(ctx).Informer(), children.PipelineRun: pipelineruninformer.Get(ctx).Informer(),
	} {
		enqueueRuns := func(object any) {
			name, _ := cache.DeletionHandlingObjectToName(object)                                    // an object always has a name
			found, _ := runs.GetIndexer().ByIndex(bySource, source(kind, name.Namespace, name.Name)) // it fails only for an unknown index
			for _, run := range found {
				impl.Enqueue(run)
			}
		}
		wiring.Watch(ctx, informer, cache.ResourceEventHandlerFuncs{AddFunc: enqueueRuns, DeleteFunc: enqueueRuns, UpdateFunc: func(old, object any) {
			if parent, is := object.(*tektonv1.PipelineRun); is && parent.IsDone() || !equality.Semantic.DeepEqual(retentionOf(old), retentionOf(object)) {
				enqueueRuns(object)
			}
		}})
	}
	return impl
}

// isRetained reports whether a run has a retention of its own. Any other is deleted with its owner, such as a ManagedJob.
func isRetained(run *v1beta1.CustomRun) bool {
	owner := metav1.GetControllerOfNoCopy(run)
	return run.IsDone() && run.Status.CompletionTime != nil && run.DeletionTimestamp == nil && run.Labels[weft.RunLabel] == "" &&
		(owner == nil || owner.Kind == children.PipelineRun || owner.Kind == v1alpha1.KindRunConfiguration) && all.Kinds.CompilerFor(&run.Spec) != nil
}

func source(kind, namespace, name string) string { return kind + "/" + namespace + "/" + name }

func sourcesOf(object any) (sources []string, _ error) {
	run := object.(*v1beta1.CustomRun)
	if !isRetained(run) {
		return nil, nil
	}
	if owner := metav1.GetControllerOfNoCopy(run); owner != nil {
		sources = append(sources, source(owner.Kind, run.Namespace, owner.Name))
	}
	return append(sources, source(compile.TypeOf(&run.Spec).Kind, run.Namespace, compile.DefinitionName(&run.Spec))), nil
}

func retentionOf(object any) *v1alpha1.Retention {
	switch object := object.(type) {
	case *v1alpha1.Graph:
		return object.Spec.Retention
	case *v1alpha1.KFPPipeline:
		return object.Spec.Retention
	case *v1alpha1.RunConfiguration:
		return object.Spec.Retention
	default:
		return nil
	}
}
