package lock

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// detailedWaiters is how many waiters at the front of a queue name the holder in their run's status. Each change of holder
// rewrites those statuses, so the number must be small.
const detailedWaiters = 3

// SemaphoreEvents returns a handler that enqueues the runs that a change to a Semaphore affects. When a slot passes to the next
// waiter, those are only a few, however long the queue is.
func (m *Manager) SemaphoreEvents(enqueue func(run types.NamespacedName)) cache.ResourceEventHandler {
	changed := func(old, semaphore *v1alpha1.Semaphore) {
		for _, ticket := range m.affectedTickets(old, semaphore) {
			enqueue(types.NamespacedName{Namespace: old.Namespace, Name: ticket.Run})
		}
	}
	absent := func(semaphore *v1alpha1.Semaphore) *v1alpha1.Semaphore {
		return &v1alpha1.Semaphore{ObjectMeta: metav1.ObjectMeta{Namespace: semaphore.Namespace, Name: semaphore.Name}}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) {
			semaphore := object.(*v1alpha1.Semaphore)
			changed(absent(semaphore), semaphore)
		},
		UpdateFunc: func(old, object any) { changed(old.(*v1alpha1.Semaphore), object.(*v1alpha1.Semaphore)) },
		DeleteFunc: func(object any) {
			if old, ok := wiring.Unwrap(object).(*v1alpha1.Semaphore); ok {
				changed(old, absent(old))
			}
		},
	}
}

func (m *Manager) affectedTickets(old, semaphore *v1alpha1.Semaphore) []v1alpha1.Ticket {
	was, is := old.Status, semaphore.Status
	// The Semaphore was created, deleted or replaced, or a newer cancelOlder run has arrived.
	if old.UID != semaphore.UID || !equality.Semantic.DeepEqual(was.Newest, is.Newest) {
		return slices.Concat(is.Holders, m.overflow.Waiters(semaphore), Tickets(old))
	}
	held := idsOf(was.Holders)
	promoted, displaced := without(is.Holders, held), without(was.Queue, idsOf(is.Holders, is.Queue))
	front := is.Queue[:min(len(is.Queue), detailedWaiters)]
	if maps.Equal(held, idsOf(is.Holders)) && old.Generation == semaphore.Generation {
		front = without(front, idsOf(was.Queue[:min(len(was.Queue), detailedWaiters)]))
	}
	return slices.Concat(promoted, displaced, front, m.admissible(semaphore))
}

// admissible returns the tickets in the overflow for which the queue now has room.
func (m *Manager) admissible(semaphore *v1alpha1.Semaphore) []v1alpha1.Ticket {
	return without(m.overflow.front(semaphore, MaxQueue), idsOf(semaphore.Status.Queue))
}

// Admissible returns the runs in a Semaphore's overflow for which its queue now has room.
func (m *Manager) Admissible(key types.NamespacedName) (runs []types.NamespacedName) {
	if semaphore := m.cachedSemaphore(key); semaphore != nil {
		for _, ticket := range m.admissible(semaphore) {
			runs = append(runs, types.NamespacedName{Namespace: key.Namespace, Name: ticket.Run})
		}
	}
	return runs
}

func without(tickets []v1alpha1.Ticket, ids map[ticketID]bool) []v1alpha1.Ticket {
	return slices.DeleteFunc(slices.Clone(tickets), func(ticket v1alpha1.Ticket) bool { return ids[idOf(ticket)] })
}

// OverflowEvents returns a handler that keeps the overflow in sync with the CustomRuns' annotations. It calls changed for each
// Semaphore whose overflow a run has changed.
func (m *Manager) OverflowEvents(changed func(run, semaphore types.NamespacedName)) cache.ResourceEventHandler {
	observe := func(oldObject, newObject any) {
		old, _ := oldObject.(*v1beta1.CustomRun)
		run, _ := newObject.(*v1beta1.CustomRun)
		if old != nil && (run == nil || run.UID != old.UID || !unfinished(run)) {
			m.reservedSince.Delete(old.UID)
		}
		for _, semaphore := range m.overflow.Observe(old, run) {
			changed(types.NamespacedName{Namespace: semaphore.Namespace, Name: cmp.Or(run, old).Name}, semaphore)
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { observe(nil, object) },
		UpdateFunc: observe,
		DeleteFunc: func(object any) { observe(wiring.Unwrap(object), nil) },
	}
}
