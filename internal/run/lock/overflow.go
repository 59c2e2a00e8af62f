package lock

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Overflow has, for each Semaphore, the tickets that wait behind its full queue, or could not be written into it. It is built
// from the CustomRuns' annotations, so it survives restarts and every replica has it. It only decides the order: a slot is
// always granted by a write to the Semaphore.
//
// A ticket that has just moved into the queue is in both until its run has updated the annotation, and counts once.
type Overflow struct {
	mutex   sync.RWMutex
	tickets map[types.NamespacedName][]v1alpha1.Ticket
	runs    map[types.UID]bool
}

func compareTickets(a, b v1alpha1.Ticket) int {
	return cmp.Or(bySeniority(a, b), cmp.Compare(a.RunUID, b.RunUID), cmp.Compare(a.Number, b.Number))
}

// Observe applies a change to a run, and returns the Semaphores that it affects. old is nil for a new run, and run for a deleted
// one.
func (o *Overflow) Observe(old, run *v1beta1.CustomRun) (changed []types.NamespacedName) {
	before, after := overflowOf(old), overflowOf(run)
	if slices.Equal(before, after) {
		return nil
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.tickets == nil {
		o.tickets, o.runs = map[types.NamespacedName][]v1alpha1.Ticket{}, map[types.UID]bool{}
	}
	if len(before) > 0 {
		delete(o.runs, old.UID)
	}
	if len(after) > 0 {
		o.runs[run.UID] = true
	}
	for i, ticket := range slices.Concat(before, after) {
		key := types.NamespacedName{Namespace: cmp.Or(run, old).Namespace, Name: ticket.Semaphore}
		switch at, found := slices.BinarySearchFunc(o.tickets[key], ticket.Ticket, compareTickets); {
		case i < len(before) && found:
			o.tickets[key] = slices.Delete(o.tickets[key], at, at+1)
		case i >= len(before) && !found:
			o.tickets[key] = slices.Insert(o.tickets[key], at, ticket.Ticket)
		}
		if len(o.tickets[key]) == 0 {
			delete(o.tickets, key)
		}
		if !slices.Contains(changed, key) {
			changed = append(changed, key)
		}
	}
	return changed
}

// hasRun reports whether a run has a ticket in the overflow.
func (o *Overflow) hasRun(run types.UID) bool {
	o.mutex.RLock()
	defer o.mutex.RUnlock()
	return o.runs[run]
}

func keyOf(semaphore *v1alpha1.Semaphore) types.NamespacedName {
	return types.NamespacedName{Namespace: semaphore.Namespace, Name: semaphore.Name}
}

// Waiters returns all the tickets that wait for a Semaphore, in order.
func (o *Overflow) Waiters(semaphore *v1alpha1.Semaphore) []v1alpha1.Ticket {
	return o.front(semaphore, math.MaxInt)
}

// front returns the first n waiting tickets, from the queue and the overflow together.
func (o *Overflow) front(semaphore *v1alpha1.Semaphore, n int) []v1alpha1.Ticket {
	o.mutex.RLock()
	defer o.mutex.RUnlock()
	queue, rest := semaphore.Status.Queue, o.tickets[keyOf(semaphore)]
	if len(rest) == 0 {
		return slices.Clone(queue[:min(n, len(queue))])
	}
	listed := idsOf(semaphore.Status.Holders, queue)
	var front []v1alpha1.Ticket
	for len(front) < n && len(queue)+len(rest) > 0 {
		switch {
		case len(rest) > 0 && listed[idOf(rest[0])]:
			rest = rest[1:]
		case len(queue) == 0 || len(rest) > 0 && bySeniority(rest[0], queue[0]) < 0:
			front, rest = append(front, rest[0]), rest[1:]
		default:
			front, queue = append(front, queue[0]), queue[1:]
		}
	}
	return front
}

// count returns how many tickets wait for a Semaphore without being in its status.
func (o *Overflow) count(semaphore *v1alpha1.Semaphore) int {
	o.mutex.RLock()
	defer o.mutex.RUnlock()
	rest := o.tickets[keyOf(semaphore)]
	count := len(rest)
	for _, ticket := range Tickets(semaphore) {
		if _, found := slices.BinarySearchFunc(rest, ticket, compareTickets); found {
			count--
		}
	}
	return count
}
