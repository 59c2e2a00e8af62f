// Package exithandler releases the finalizer that kfp-tekton's controller put on ExitHandler CustomRuns.
// The runs themselves are reconciled like any other kind's.
package exithandler

import (
	"context"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tektonclient "github.com/tektoncd/pipeline/pkg/client/injection/client"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/kmeta"
	"knative.dev/pkg/logging"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/compat"
)

// NewController makes the controller, which is idle until config/compat/kfp-tekton is applied.
func NewController(ctx context.Context, watcher configmap.Watcher) *controller.Impl {
	logger, runs := logging.FromContext(ctx), customruninformer.Get(ctx)
	r := &reconciler{
		group: compat.Watch(ctx, watcher, compat.KFPTekton), tekton: tektonclient.Get(ctx), runs: runs.Lister(),
		children: map[types.UID]string{},
	}
	eachHeld := func(enqueue func(types.NamespacedName)) {
		all, _ := r.runs.List(labels.Everything()) // a lister fails only on what is not an object
		for _, run := range all {
			if held(run) {
				enqueue(cache.MetaObjectToName(run).AsNamespacedName())
			}
		}
	}
	r.PromoteFunc = func(bucket knative.Bucket, enqueue func(knative.Bucket, types.NamespacedName)) error {
		eachHeld(func(key types.NamespacedName) { enqueue(bucket, key) })
		return nil
	}
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "exithandler", Logger: logger})
	r.group.While(func(context.Context) { eachHeld(impl.EnqueueKey) })

	seen := func(object any) {
		if run := object.(*v1beta1.CustomRun); held(run) {
			r.childOf(run)
			impl.Enqueue(run)
		} else {
			r.forget(run.UID)
		}
	}
	if _, err := runs.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    seen,
		UpdateFunc: func(_, object any) { seen(object) },
		DeleteFunc: func(object any) {
			if run, err := kmeta.DeletionHandlingAccessor(object); err == nil {
				r.forget(run.GetUID())
			}
		},
	}); err != nil {
		logger.Fatalw("Adding an event handler", zap.Error(err))
	}
	return impl
}
