// Package remotepipelinerun runs a whole PipelineRun on another cluster. Tekton ignores such a PipelineRun,
// because its spec.managedBy names Weft. This package creates a CustomRun for it, and mirrors that run's status.
package remotepipelinerun

import (
	"context"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	tektonclient "github.com/tektoncd/pipeline/pkg/client/injection/client"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/kmeta"
	"knative.dev/pkg/logging"

	"k8s.io/utils/clock"

	"weft.dev/weft/internal/kind/pipeline"
	"weft.dev/weft/internal/kube/compat"
	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/run/remote"
	"weft.dev/weft/pkg/apis/weft"
	weftclient "weft.dev/weft/pkg/client/injection/client"
)

const workers = 4

// NewController makes the controller, which is idle until config/compat/ocm is applied.
// It needs the same context as the CustomRun controller.
func NewController(ctx context.Context, watcher configmap.Watcher) *controller.Impl {
	logger := logging.FromContext(ctx)
	runs := customruninformer.Get(ctx)
	r := &reconciler{
		clock: clock.RealClock{},
		group: compat.Watch(ctx, watcher, remote.CompatFolder), tekton: tektonclient.Get(ctx), weft: weftclient.Get(ctx), runs: runs.Lister(),
	}
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "remotepipelinerun", Logger: logger, Concurrency: workers})
	// A PipelineRun that a run created may have inherited the label, and must not be sent on its own.
	r.labelled = compat.NewCache[tektonv1.PipelineRun](r.group, tektonv1.SchemeGroupVersion.WithResource("pipelineruns"),
		weft.RemoteLabel+",!"+weft.RunLabel, func(object metav1.Object) { impl.Enqueue(object) })
	r.PromoteFunc = wiring.Promote(func() []types.NamespacedName {
		keys := r.labelled.Keys()
		// These also lead to a PipelineRun that lost its label while no replica led.
		all, _ := r.runs.List(labels.Everything()) // a lister fails only on what is not an object
		for _, run := range all {
			if _, sent := pipeline.OwnerOf(run); sent {
				keys = append(keys, wiring.Key(run))
			}
		}
		return keys
	})
	wiring.Watch(ctx, runs.Informer(), controller.HandleAll(func(event any) {
		if run, err := kmeta.DeletionHandlingAccessor(event); err == nil {
			if _, sent := pipeline.OwnerOf(run); sent {
				impl.Enqueue(run) // it has its PipelineRun's name
			}
		}
	}))
	return impl
}
