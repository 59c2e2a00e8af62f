package lock

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// These keep a Semaphore well under the 1.5 MiB that etcd stores, so that no write is refused for its size.
const (
	// MaxQueue is how many waiting tickets a Semaphore lists.
	MaxQueue       = 64
	maxHolderBytes = 1 << 20
	maxPathBytes   = 256
)

// Tickets returns the holders, then the queue.
func Tickets(semaphore *v1alpha1.Semaphore) []v1alpha1.Ticket {
	return slices.Concat(semaphore.Status.Holders, semaphore.Status.Queue)
}

type ticketID struct {
	run    types.UID
	number int
}

func idOf(ticket v1alpha1.Ticket) ticketID { return ticketID{ticket.RunUID, ticket.Number} }

func idsOf(groups ...[]v1alpha1.Ticket) map[ticketID]bool {
	ids := map[ticketID]bool{}
	for _, tickets := range groups {
		for _, ticket := range tickets {
			ids[idOf(ticket)] = true
		}
	}
	return ids
}

// bySeniority orders tickets oldest first. An earlier release queued tickets with no seniority, and those come first.
func bySeniority(a, b v1alpha1.Ticket) int { return cmp.Compare(a.Seniority, b.Seniority) }

// Remove takes tickets out of a status.
func Remove(status *v1alpha1.SemaphoreStatus, shouldRemove func(v1alpha1.Ticket) bool) {
	status.Holders, status.Queue = slices.DeleteFunc(status.Holders, shouldRemove), slices.DeleteFunc(status.Queue, shouldRemove)
}

// FreeSlots is how many more holders a Semaphore may have. It is negative after a limit was lowered.
func FreeSlots(semaphore *v1alpha1.Semaphore) int {
	if semaphore.DeletionTimestamp != nil {
		return 0
	}
	return semaphore.Spec.Limit - len(semaphore.Status.Holders)
}

// conflictBackoff retries quickly and with jitter, since a run is waiting for every write that conflicts.
var conflictBackoff = wait.Backoff{Steps: 12, Duration: 2 * time.Millisecond, Factor: 1.4, Jitter: 1}

// Update applies change to a Semaphore's status. In the same write it grants free slots to the head of the queue, and cuts the
// queue to MaxQueue. known may be stale. It returns the newest version that it saw.
func (m *Manager) Update(ctx context.Context, known *v1alpha1.Semaphore, now time.Time, change func(*v1alpha1.SemaphoreStatus)) (*v1alpha1.Semaphore, error) {
	client, stale := m.Client(known.Namespace), false
	err := retry.RetryOnConflict(conflictBackoff, func() error {
		if stale {
			live, err := client.Get(ctx, known.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			known = live
		}
		stale = true
		next := known.DeepCopy()
		change(&next.Status)
		m.advanceQueue(next, now)
		// Waiting is set after this comparison. Replicas can briefly disagree on it, and would keep overwriting each other.
		if equality.Semantic.DeepEqual(next.Status, known.Status) {
			return nil
		}
		next.Status.Waiting = m.Waiting(next)
		written, err := client.UpdateStatus(ctx, next, metav1.UpdateOptions{})
		if err == nil {
			known = written
		}
		return err
	})
	return known, err
}

// Waiting counts a Semaphore's queue and its overflow.
func (m *Manager) Waiting(semaphore *v1alpha1.Semaphore) int {
	return len(semaphore.Status.Queue) + m.overflow.count(semaphore)
}

func (m *Manager) advanceQueue(semaphore *v1alpha1.Semaphore, now time.Time) {
	status := &semaphore.Status
	slices.SortStableFunc(status.Queue, bySeniority)
	for _, ticket := range status.Queue {
		if ticket.CancelsOlder && (status.Newest == nil || ticket.Seniority > status.Newest.Seniority) {
			status.Newest = &ticket
		}
	}
	bytes := 0
	for _, holder := range status.Holders {
		bytes += encodedSize(holder)
	}
	for FreeSlots(semaphore) > 0 && len(status.Queue) > 0 && bytes < maxHolderBytes {
		older := m.reserveForOlderRun(semaphore, now)
		if older != "" {
			break
		}
		next := status.Queue[0]
		next.Since = metav1.NewTime(now)
		status.Holders, status.Queue = append(status.Holders, next), status.Queue[1:]
		bytes += encodedSize(next)
	}
	front := idsOf(m.overflow.front(semaphore, MaxQueue))
	status.Queue = slices.DeleteFunc(status.Queue, func(ticket v1alpha1.Ticket) bool { return !front[idOf(ticket)] })
	status.Held = len(status.Holders)
}

// encodedSize is at least the length of a ticket's JSON.
func encodedSize(ticket v1alpha1.Ticket) int {
	const keysAndTime, longestEscape = 140, 6
	size := keysAndTime + len(ticket.Run) + len(ticket.RunUID) + len(ticket.Seniority)
	for _, c := range []byte(ticket.Path) {
		size++
		if c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			size += longestEscape - 1
		}
	}
	return size
}

// reserveForOlderRun returns the name of a run that should get a free slot before the head of the queue, but has not joined the
// queue yet, or "". It may start that run's grace period.
func (m *Manager) reserveForOlderRun(semaphore *v1alpha1.Semaphore, now time.Time) string {
	head := semaphore.Status.Queue[0]
	// Look at the starting runs first. A run moves from those to the overflow, so the other order could miss it in both.
	starting := m.reserveForStartingRun(semaphore, head, now)
	if first := m.overflow.front(semaphore, 1)[0]; idOf(first) != idOf(head) {
		return first.Run
	}
	return starting
}
