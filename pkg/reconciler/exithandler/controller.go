// Package exithandler removes the finalizer that kfp-tekton's controller put on ExitHandler CustomRuns. The runs
// themselves are reconciled like any other kind's.
package exithandler

import (
	"context"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tektonclient "github.com/tektoncd/pipeline/pkg/client/injection/client"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/kmeta"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/kind/kfptekton/descriptor"
	"weft.dev/weft/internal/kube/compat"
	"weft.dev/weft/internal/kube/wiring"
)

// NewController makes the controller, which is idle until config/compat/kfp-tekton is applied.
func NewController(ctx context.Context, watcher configmap.Watcher) *controller.Impl {
	logger, runs := logging.FromContext(ctx), customruninformer.Get(ctx)
	r := &reconciler{
		group: compat.Watch(ctx, watcher, descriptor.CompatFolder), tekton: tektonclient.Get(ctx), runs: runs.Lister(),
		children: map[types.UID]string{},
	}
	r.PromoteFunc = wiring.Promote(r.runsWithOldFinalizer)
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "exithandler", Logger: logger})
	r.group.WhileInstalled(func(context.Context) {
		for _, key := range r.runsWithOldFinalizer() {
			impl.EnqueueKey(key)
		}
	})

	seen := func(object any) {
		if run := object.(*v1beta1.CustomRun); hasOldFinalizer(run) {
			r.rememberChild(run)
			impl.Enqueue(run)
		} else {
			r.forget(run.UID)
		}
	}
	wiring.Watch(ctx, runs.Informer(), cache.ResourceEventHandlerFuncs{
		AddFunc:    seen,
		UpdateFunc: func(_, object any) { seen(object) },
		DeleteFunc: func(object any) {
			if run, err := kmeta.DeletionHandlingAccessor(object); err == nil {
				r.forget(run.GetUID())
			}
		},
	})
	return impl
}
