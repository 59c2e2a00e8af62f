package customrun

import (
	"context"

	tektonclient "github.com/tektoncd/pipeline/pkg/client/injection/client"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/run/lock"
	"weft.dev/weft/internal/run/lock/deadlock"
	weftclient "weft.dev/weft/pkg/client/injection/client"
	graphinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/graph"
	semaphoreinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/semaphore"
)

// watchLocks gives the runs their Semaphores, and wakes those that a change to one concerns.
func (r *reconciler) watchLocks(ctx context.Context, enqueue func(types.NamespacedName)) {
	tekton, client := tektonclient.Get(ctx), weftclient.Get(ctx).WeftV1alpha1().Semaphores
	semaphores, runs := semaphoreinformer.Get(ctx), customruninformer.Get(ctx)
	locks := &lock.Manager{
		Client:     client,
		RunClient:  tekton.TektonV1beta1().CustomRuns,
		Semaphores: semaphores.Informer().GetIndexer(),
		Runs:       runs.Informer().GetIndexer(),
		Graphs:     graphinformer.Get(ctx).Lister(),
		Deadlocks: &deadlock.Detector{
			Tekton: tekton, Runs: runs.Lister(), SemaphoreClient: client, Semaphores: semaphores.Lister(),
			Replay: r.cluster.ReplayReadOnly, Wake: enqueue,
		},
	}
	if err := locks.AddIndexes(); err != nil {
		r.logger.Fatalw("Setting up the informers", zap.Error(err))
	}
	r.cluster.Locks = locks
	wiring.Watch(ctx, semaphores.Informer(), definitionEvents(r.notifyOfDefinition))
	wiring.Watch(ctx, semaphores.Informer(), locks.SemaphoreEvents(enqueue))
	wiring.Watch(ctx, runs.Informer(), locks.OverflowEvents(func(run, semaphore types.NamespacedName) {
		// Wake the run too. Its annotation may be a late write by the previous leader, and its Semaphore may have changed
		// since.
		for _, key := range append(locks.Admissible(semaphore), run) {
			enqueue(key)
		}
	}))
}
