// Package lock takes and frees slots of Semaphores. A Semaphore's status is the
// only truth, and changes by compare-and-swap, so any replica may write it.
package lock

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	clients "weft.dev/weft/pkg/client/clientset/versioned/typed/weft/v1alpha1"
)

// Tickets lists the holders, then the queue.
func Tickets(semaphore *v1alpha1.Semaphore) []v1alpha1.Ticket {
	return slices.Concat(semaphore.Status.Holders, semaphore.Status.Queue)
}

// Has reports whether a list holds a ticket.
func Has(tickets []v1alpha1.Ticket, ticket v1alpha1.Ticket) bool {
	return slices.ContainsFunc(tickets, func(t v1alpha1.Ticket) bool { return t.RunUID == ticket.RunUID && t.Number == ticket.Number })
}

// Remove takes tickets out of a status.
func Remove(status *v1alpha1.SemaphoreStatus, gone func(v1alpha1.Ticket) bool) {
	status.Holders, status.Queue = slices.DeleteFunc(status.Holders, gone), slices.DeleteFunc(status.Queue, gone)
}

// contention retries quickly and with jitter, since every writer that loses a race has work that is due.
var contention = wait.Backoff{Steps: 12, Duration: 2 * time.Millisecond, Factor: 1.4, Jitter: 1}

// Update applies change, and gives free slots to the head of the queue in the same
// write. It starts from a copy that may be stale, and returns the newest that it saw.
func Update(ctx context.Context, client clients.SemaphoreInterface, known *v1alpha1.Semaphore, now time.Time,
	change func(*v1alpha1.SemaphoreStatus),
) (*v1alpha1.Semaphore, error) {
	stale := false
	err := retry.RetryOnConflict(contention, func() error {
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
		promote(next, now)
		if equality.Semantic.DeepEqual(next.Status, known.Status) {
			return nil
		}
		written, err := client.UpdateStatus(ctx, next, metav1.UpdateOptions{})
		if err == nil {
			known = written
		}
		return err
	})
	return known, err
}

func promote(semaphore *v1alpha1.Semaphore, now time.Time) {
	status := &semaphore.Status
	// Only a concurrency group's tickets have a seniority. The rest keep the order they came in.
	slices.SortStableFunc(status.Queue, func(a, b v1alpha1.Ticket) int { return cmp.Compare(a.Seniority, b.Seniority) })
	for _, ticket := range status.Queue {
		if ticket.CancelsOlder && (status.Newest == nil || ticket.Seniority > status.Newest.Seniority) {
			status.Newest = &ticket
		}
	}
	for semaphore.DeletionTimestamp == nil && len(status.Queue) > 0 && len(status.Holders) < semaphore.Spec.Limit {
		next := status.Queue[0]
		next.Since = metav1.NewTime(now)
		status.Holders, status.Queue = append(status.Holders, next), status.Queue[1:]
	}
	status.Held, status.Waiting = len(status.Holders), len(status.Queue)
}

// ByRun is the name of an index of Semaphores by the UIDs of the runs in them.
const ByRun = "weft.dev/run-uid"

// IndexByRun adds ByRun, unless another controller of this process has.
func IndexByRun(semaphores cache.Indexer) error {
	if _, added := semaphores.GetIndexers()[ByRun]; added {
		return nil
	}
	return semaphores.AddIndexers(cache.Indexers{ByRun: func(object any) ([]string, error) {
		var uids []string
		for _, ticket := range Tickets(object.(*v1alpha1.Semaphore)) {
			uids = append(uids, string(ticket.RunUID))
		}
		return uids, nil
	}})
}
