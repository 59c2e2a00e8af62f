package customrun

import (
	"context"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/lock"
	"weft.dev/weft/internal/wiring"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	weftclient "weft.dev/weft/pkg/client/injection/client"
	semaphoreinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/semaphore"
)

// watchLocks gives the runs their Semaphores, and wakes those that a change to one concerns.
func (r *reconciler) watchLocks(ctx context.Context, enqueue func(types.NamespacedName)) {
	semaphores := semaphoreinformer.Get(ctx).Informer()
	if err := lock.IndexByRun(semaphores.GetIndexer()); err != nil {
		r.logger.Fatalw("Setting up the informers", zap.Error(err))
	}
	r.cluster.Locks = &lock.Manager{Client: weftclient.Get(ctx).WeftV1alpha1().Semaphores, Cached: semaphores.GetIndexer()}
	wiring.Watch(ctx, semaphores, definitionEvents(r.defined))
	wiring.Watch(ctx, semaphores, semaphoreEvents(enqueue))
}

// semaphoreEvents wakes the runs that gained a slot or lost their place, and all of a concurrency group when it changes.
func semaphoreEvents(enqueue func(types.NamespacedName)) cache.ResourceEventHandler {
	changed := func(old, semaphore *v1alpha1.Semaphore) {
		wake := func(ticket v1alpha1.Ticket) {
			enqueue(types.NamespacedName{Namespace: old.Namespace, Name: ticket.Run})
		}
		for _, ticket := range lock.Tickets(semaphore) {
			if semaphore.Spec.ConcurrencyKey != "" || lock.Has(semaphore.Status.Holders, ticket) && !lock.Has(old.Status.Holders, ticket) {
				wake(ticket)
			}
		}
		if old.UID != semaphore.UID {
			for _, ticket := range lock.Tickets(old) {
				wake(ticket)
			}
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) {
			semaphore := object.(*v1alpha1.Semaphore)
			changed(&v1alpha1.Semaphore{ObjectMeta: semaphore.ObjectMeta}, semaphore)
		},
		UpdateFunc: func(old, object any) { changed(old.(*v1alpha1.Semaphore), object.(*v1alpha1.Semaphore)) },
		DeleteFunc: func(object any) {
			if old, ok := wiring.Unwrap(object).(*v1alpha1.Semaphore); ok {
				changed(old, &v1alpha1.Semaphore{})
			}
		},
	}
}
