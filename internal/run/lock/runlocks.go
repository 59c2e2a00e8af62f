package lock

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/lock/deadlock"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// RunLocks keeps the Semaphores in sync with one run's tickets.
type RunLocks struct {
	manager *Manager
	source  *compile.Source
	checker deadlock.Checker

	// written contains the Semaphores that the run has seen in a version which the cache may not show yet.
	written map[string]*v1alpha1.Semaphore
	// annotated is the run's metadata after its last write of the overflow annotation.
	annotated *metav1.ObjectMeta
}

// SyncResult is the state of a run's tickets after a Sync.
type SyncResult struct {
	Events []engine.Event
	// Waiting says what the oldest waiting ticket waits for.
	Waiting string
	// Missing is set while a Semaphore does not exist.
	Missing bool
	// Poll is set while the run waits for a change that no event may announce.
	Poll bool
	// HighestTicket is the highest number among the run's tickets that the Semaphores have.
	HighestTicket int

	// waitsFor is Waiting for each ticket, by number.
	waitsFor map[int]string
	overflow []overflowTicket
	// awaited names the Semaphores that the run waits for, and hasSlot is set if it has a slot of any.
	awaited []string
	hasSlot bool
}

// request is one ticket's request for a slot of one Semaphore.
type request struct {
	engine.Ticket
	lock plan.Lock
}

// Sync releases the slots of closed tickets, and queues each open ticket for its next lock. A ticket takes its locks one at a
// time, sorted by name, so that two tickets that need the same locks cannot deadlock.
func (h *RunLocks) Sync(ctx context.Context, run *v1beta1.CustomRun, open []engine.Ticket, issued int, now time.Time) (SyncResult, error) {
	if issued == 0 {
		return SyncResult{}, nil
	}
	requests := map[string][]request{}
	for name := range h.written {
		requests[name] = nil
	}
	for _, semaphore := range h.manager.semaphoresOf(h.source.UID) {
		requests[semaphore.Name] = nil
	}
	isOpen := map[int]bool{}
	for _, ticket := range open {
		isOpen[ticket.Number] = true
		for _, lock := range ticket.Locks {
			requests[lock.Name] = append(requests[lock.Name], request{ticket, lock})
		}
	}
	// Tickets numbered above issued are from a newer leader, and a stale one must not release them.
	closed := func(t v1alpha1.Ticket) bool {
		return t.RunUID == h.source.UID && t.Number <= issued && !isOpen[t.Number]
	}

	result := SyncResult{waitsFor: map[int]string{}}
	var errs error
	readFailed := false
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		// Leave out the tickets that still wait for an earlier lock.
		current := slices.DeleteFunc(requests[name], func(req request) bool { return result.waitsFor[req.Number] != "" })
		semaphore, running, err := h.updateSemaphore(ctx, name, current, closed, now)
		errs = errors.Join(errs, err)
		if semaphore != nil {
			h.addToResult(&result, semaphore, running, current, now)
			continue
		}
		readFailed = readFailed || err != nil
		for _, req := range current {
			result.Missing = true
			if !req.Granted {
				result.waitsFor[req.Number] = req.lock.String() + " to be created"
			}
		}
	}
	for _, ticket := range open {
		switch wait := result.waitsFor[ticket.Number]; {
		case wait == "" && !ticket.Granted:
			result.Events = append(result.Events, engine.Granted{Ticket: ticket.Number})
		case wait != "" && result.Waiting == "":
			result.Waiting = "waiting for " + wait
		}
	}
	if readFailed {
		return result, errs
	}
	// The annotation also lists a ticket whose write to the Semaphore failed. Otherwise newer tickets could overtake it by
	// winning one write conflict after another.
	result.Poll = result.Poll || len(result.overflow) > maxAnnotatedTickets
	return result, errors.Join(errs, h.annotate(ctx, run, result.overflow))
}

// addToResult records, for each request, whether it is superseded, has a slot of the Semaphore, or waits.
func (h *RunLocks) addToResult(result *SyncResult, semaphore *v1alpha1.Semaphore, running *v1alpha1.Ticket, current []request, now time.Time) {
	positions := map[int]int{}
	for position, ticket := range Tickets(semaphore) {
		if ticket.RunUID == h.source.UID {
			positions[ticket.Number] = position - len(semaphore.Status.Holders)
			result.HighestTicket = max(result.HighestTicket, ticket.Number)
		}
	}
	for _, req := range current {
		position, listed := positions[req.Number]
		hasSlot := req.Granted || listed && position < 0
		if other := h.supersedingTicket(req, &semaphore.Status, running); other != nil {
			result.waitsFor[req.Number] = req.lock.String()
			result.Events = append(result.Events, supersededBy(other, req.lock))
			continue
		}
		if hasSlot {
			result.hasSlot = true
			continue
		}
		detail := "further back in its queue"
		if listed && position < detailedWaiters {
			detail = h.describeWait(semaphore, now)
		}
		result.waitsFor[req.Number] = req.lock.String() + ", " + detail
		if !listed {
			result.overflow = append(result.overflow, overflowTicket{semaphore.Name, h.ticket(req)})
		}
		if !slices.Contains(result.awaited, semaphore.Name) {
			result.awaited = append(result.awaited, semaphore.Name)
		}
		// Two cases have no event. If the informer relists before it has seen our write, it may never show this ticket, and so
		// not its move to the overflow either. And a skipNew run must notice a new holder, but a change of holder wakes only the
		// front of the queue.
		result.Poll = result.Poll || h.written[semaphore.Name] != nil || req.lock.Policy == plan.SkipNew
	}
}

func (h *RunLocks) describeWait(semaphore *v1alpha1.Semaphore, now time.Time) string {
	holders := semaphore.Status.Holders
	if FreeSlots(semaphore) > 0 {
		older := h.manager.reserveForOlderRun(semaphore, now)
		if older != "" {
			return fmt.Sprintf("behind run %s, which has yet to join its queue", older)
		}
	}
	switch {
	case semaphore.DeletionTimestamp != nil:
		return "which is being deleted"
	case len(holders) == 1:
		return "held by run " + holders[0].Run
	default:
		return fmt.Sprintf("with %d of %d slots held", len(holders), semaphore.Spec.Limit)
	}
}

// updateSemaphore removes the run's closed tickets from a Semaphore, and adds its requests. It returns nil for a Semaphore that
// does not exist. running is the result of runningHolder.
func (h *RunLocks) updateSemaphore(ctx context.Context, name string, current []request, closed func(v1alpha1.Ticket) bool, now time.Time) (
	updated *v1alpha1.Semaphore, running *v1alpha1.Ticket, err error,
) {
	known, err := h.getSemaphore(ctx, name, current)
	if known == nil {
		return nil, nil, err
	}
	running, err = h.runningHolder(ctx, known, current)
	if err != nil {
		return known, nil, err
	}
	updated, err = h.manager.Update(ctx, known, now, func(status *v1alpha1.SemaphoreStatus) {
		Remove(status, closed)
		listed := idsOf(status.Holders, status.Queue)
		for _, req := range current {
			switch ticket := h.ticket(req); {
			case !req.Granted && h.supersedingTicket(req, status, running) != nil:
				// If it stayed in the queue, it could get the slot while it stops, and supersede the next skipNew run.
				status.Queue = slices.DeleteFunc(status.Queue, func(t v1alpha1.Ticket) bool { return idOf(t) == idOf(ticket) })
			case listed[idOf(ticket)]:
			case req.Granted: // the Semaphore was deleted and created again while the task runs
				status.Holders = append(status.Holders, ticket)
			default:
				status.Queue = append(status.Queue, ticket)
			}
		}
	})
	switch {
	case apierrors.IsNotFound(err):
		delete(h.written, name)
		return nil, nil, nil
	case updated != known:
		h.written[name] = updated
	}
	if err != nil {
		return updated, nil, err
	}
	return updated, running, nil
}

func isNewer(a, b *metav1.ObjectMeta) bool {
	order, _ := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion) // both come from the API server
	return order > 0
}

// getSemaphore returns the newest known version of a Semaphore, or nil. It creates a missing one if a request says how.
func (h *RunLocks) getSemaphore(ctx context.Context, name string, current []request) (*v1alpha1.Semaphore, error) {
	if cached := h.manager.cachedSemaphore(types.NamespacedName{Namespace: h.source.Namespace, Name: name}); cached != nil {
		if own := h.written[name]; own != nil && isNewer(&own.ObjectMeta, &cached.ObjectMeta) {
			return own, nil
		}
		delete(h.written, name)
		return cached, nil
	}
	client := h.manager.Client(h.source.Namespace)
	semaphore, err := client.Get(ctx, name, metav1.GetOptions{})
	if spec := specOnDemand(current); apierrors.IsNotFound(err) && spec.Limit > 0 {
		semaphore, err = client.Create(ctx, &v1alpha1.Semaphore{
			ObjectMeta: metav1.ObjectMeta{Namespace: h.source.Namespace, Name: name}, Spec: spec,
		}, metav1.CreateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		semaphore, err = client.Get(ctx, name, metav1.GetOptions{})
	}
	switch {
	case apierrors.IsNotFound(err):
		delete(h.written, name)
		return nil, nil
	case err != nil:
		return nil, err
	default:
		h.written[name] = semaphore
		return semaphore, nil
	}
}

// specOnDemand returns the Semaphore that a concurrency group or a lock with a limit asks for. It is zero for any other lock.
func specOnDemand(requests []request) v1alpha1.SemaphoreSpec {
	for _, req := range requests {
		if req.lock.Policy != "" {
			return v1alpha1.SemaphoreSpec{Limit: 1, ConcurrencyKey: req.lock.Key}
		}
		if req.lock.Limit > 0 {
			return v1alpha1.SemaphoreSpec{Limit: req.lock.Limit, OnDemand: true}
		}
	}
	return v1alpha1.SemaphoreSpec{}
}

// ticket builds a request's entry in the Semaphore. The result is the same at every call and after a restart, so a ticket keeps
// its position when it moves between the queue and the overflow.
func (h *RunLocks) ticket(req request) v1alpha1.Ticket {
	ticket := v1alpha1.Ticket{
		Run: h.source.Name, RunUID: h.source.UID, Number: req.Number, Path: plain.ClipStart(req.Path, maxPathBytes), Since: metav1.NewTime(req.Since),
		Seniority: fmt.Sprintf("%013d-%09d-%.8s", req.Since.UnixMilli(), req.Number, h.source.UID),
	}
	if req.lock.Policy != "" {
		ticket.Seniority, ticket.CancelsOlder = h.source.Seniority, req.lock.Policy == plan.CancelOlder
	}
	return ticket
}
