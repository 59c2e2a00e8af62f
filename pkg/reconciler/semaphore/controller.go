// Package semaphore does the work on Semaphores that no active run does. It applies a change of limit, counts the runs
// that wait, and removes the tickets of runs that have ended or are gone.
package semaphore

import (
	"context"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tektonclient "github.com/tektoncd/pipeline/pkg/client/injection/client"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/kmeta"
	"knative.dev/pkg/logging"

	"k8s.io/utils/clock"

	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/lock"
	"weft.dev/weft/internal/run/remote"
	weftclient "weft.dev/weft/pkg/client/injection/client"
	graphinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/graph"
	semaphoreinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/semaphore"
)

// NewController makes the controller.
func NewController(ctx context.Context, watcher configmap.Watcher) *controller.Impl {
	logger := logging.FromContext(ctx)
	semaphores, runs := semaphoreinformer.Get(ctx), customruninformer.Get(ctx)
	locks := &lock.Manager{
		Client:     weftclient.Get(ctx).WeftV1alpha1().Semaphores,
		Semaphores: semaphores.Informer().GetIndexer(), Runs: runs.Informer().GetIndexer(), Graphs: graphinformer.Get(ctx).Lister(),
	}
	if err := locks.AddIndexes(); err != nil {
		logger.Fatalw("Setting up the informers", zap.Error(err))
	}
	r := &reconciler{
		clock: clock.RealClock{},
		locks: locks, client: weftclient.Get(ctx), tekton: tektonclient.Get(ctx), core: child.Core{Client: kubeclient.Get(ctx), Tekton: tektonclient.Get(ctx)},
		semaphores: semaphores.Lister(), runs: runs.Lister(), hub: remote.NewClient(ctx, watcher),
	}
	r.PromoteFunc = wiring.Promote(func() []types.NamespacedName { return wiring.Keys(semaphores.Informer()) })
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "semaphore", Logger: logger})
	r.wakeAfter = impl.EnqueueAfter

	index := semaphores.Informer().GetIndexer()
	runGone := func(object any) {
		if run, err := kmeta.DeletionHandlingAccessor(object); err == nil {
			joined, _ := index.ByIndex(lock.ByRun, string(run.GetUID())) // the index exists
			for _, semaphore := range joined {
				impl.Enqueue(semaphore)
			}
		}
	}
	wiring.Watch(ctx, semaphores.Informer(), controller.HandleAll(impl.Enqueue))
	wiring.Watch(ctx, runs.Informer(), cache.ResourceEventHandlerFuncs{
		UpdateFunc: func(old, object any) {
			if before := old.(*v1beta1.CustomRun); !isActive(object.(*v1beta1.CustomRun), before.UID) {
				runGone(old)
			}
		},
		DeleteFunc: runGone,
	})
	wiring.Watch(ctx, runs.Informer(), locks.OverflowEvents(func(_, semaphore types.NamespacedName) {
		impl.EnqueueKeyAfter(semaphore, recountEvery)
	}))
	return impl
}
