package lock

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/engine"
	"weft.dev/weft/internal/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	clients "weft.dev/weft/pkg/client/clientset/versioned/typed/weft/v1alpha1"
)

// Holder keeps the Semaphores in step with one run's tickets.
type Holder struct {
	Source *compile.Source
	Client func(namespace string) clients.SemaphoreInterface
	// Cached must have the index ByRun.
	Cached cache.Indexer

	// written holds the run's own last write to each, which the cache may not show yet.
	written map[string]*v1alpha1.Semaphore
}

// Standing is where a run's tickets stand after a Sync.
type Standing struct {
	Events []engine.Event
	// Waiting says what the oldest ticket that waits is waiting for.
	Waiting string
	// Missing is set while a Semaphore does not exist.
	Missing bool
	// Highest is the highest number among the run's tickets that the Semaphores have.
	Highest int
}

// want is one ticket's claim on one Semaphore.
type want struct {
	engine.Ticket
	lock plan.Lock
}

// Sync frees the slots of closed tickets, and queues each open one for its next lock.
// Locks are taken one at a time in the order of their names, so that two tickets cannot deadlock.
func (h *Holder) Sync(ctx context.Context, open []engine.Ticket, issued int, now time.Time) (Standing, error) {
	var standing Standing
	if issued == 0 {
		return standing, nil
	}
	wants := map[string][]want{}
	for _, name := range h.joined() {
		wants[name] = nil
	}
	isOpen := map[int]bool{}
	for _, ticket := range open {
		isOpen[ticket.Number] = true
		for _, lock := range ticket.Locks {
			wants[lock.Name] = append(wants[lock.Name], want{ticket, lock})
		}
	}
	// A stale leader has issued fewer, so it leaves its successor's tickets alone.
	closed := func(t v1alpha1.Ticket) bool {
		return t.RunUID == h.Source.UID && t.Number <= issued && !isOpen[t.Number]
	}

	waitsFor := map[int]string{}
	var errs error
	for _, name := range slices.Sorted(maps.Keys(wants)) {
		due := slices.DeleteFunc(wants[name], func(w want) bool { return waitsFor[w.Number] != "" })
		semaphore, err := h.update(ctx, name, due, closed, now)
		errs = errors.Join(errs, err)
		standing.Highest = max(standing.Highest, h.highestIn(semaphore))
		for _, w := range due {
			switch {
			case w.Granted && semaphore == nil:
				standing.Missing = true
			case semaphore == nil:
				waitsFor[w.Number], standing.Missing = w.lock.String()+" to be created", true
			case h.lost(w, semaphore, &standing):
				waitsFor[w.Number] = w.lock.String()
			case !w.Granted && !h.isIn(semaphore.Status.Holders, w):
				waitsFor[w.Number] = describeWait(w.lock, semaphore)
			}
		}
	}
	for _, ticket := range slices.Backward(open) {
		if wait := waitsFor[ticket.Number]; wait != "" {
			standing.Waiting = "waiting for " + wait
		}
	}
	for _, ticket := range open {
		if !ticket.Granted && waitsFor[ticket.Number] == "" {
			standing.Events = append(standing.Events, engine.Granted{Ticket: ticket.Number})
		}
	}
	return standing, errs
}

func describeWait(lock plan.Lock, semaphore *v1alpha1.Semaphore) string {
	if semaphore.DeletionTimestamp != nil {
		return lock.String() + ", which is being deleted"
	}
	if holders := semaphore.Status.Holders; len(holders) == 1 {
		return fmt.Sprintf("%s, held by run %s", lock, holders[0].Run)
	}
	return fmt.Sprintf("%s, with %d of %d slots held", lock, len(semaphore.Status.Holders), semaphore.Spec.Limit)
}

func (h *Holder) isIn(tickets []v1alpha1.Ticket, w want) bool {
	return Has(tickets, v1alpha1.Ticket{RunUID: h.Source.UID, Number: w.Number})
}

func (h *Holder) highestIn(semaphore *v1alpha1.Semaphore) (highest int) {
	if semaphore == nil {
		return 0
	}
	for _, ticket := range Tickets(semaphore) {
		if ticket.RunUID == h.Source.UID {
			highest = max(highest, ticket.Number)
		}
	}
	return highest
}

// joined names the Semaphores that may have a ticket of this run.
func (h *Holder) joined() []string {
	names := slices.Collect(maps.Keys(h.written))
	objects, _ := h.Cached.ByIndex(ByRun, string(h.Source.UID)) // the index exists
	for _, object := range objects {
		names = append(names, object.(*v1alpha1.Semaphore).Name)
	}
	return names
}

// update gives nil for a Semaphore that does not exist.
func (h *Holder) update(ctx context.Context, name string, due []want, closed func(v1alpha1.Ticket) bool, now time.Time) (*v1alpha1.Semaphore, error) {
	known, err := h.newest(ctx, name, due)
	if known == nil {
		return nil, err
	}
	updated, err := Update(ctx, h.Client(h.Source.Namespace), known, now, func(status *v1alpha1.SemaphoreStatus) {
		Remove(status, closed)
		for _, w := range due {
			switch {
			case h.isIn(status.Holders, w), h.isIn(status.Queue, w):
			case w.Granted: // the Semaphore was deleted and made again, and the work still runs
				status.Holders = append(status.Holders, h.ticket(w, now))
			default:
				status.Queue = append(status.Queue, h.ticket(w, now))
			}
		}
	})
	if apierrors.IsNotFound(err) {
		delete(h.written, name)
		return nil, nil
	}
	if updated != known {
		h.remember(updated)
	}
	return updated, err
}

func (h *Holder) remember(semaphore *v1alpha1.Semaphore) {
	if h.written == nil {
		h.written = map[string]*v1alpha1.Semaphore{}
	}
	h.written[semaphore.Name] = semaphore
}

func (h *Holder) newest(ctx context.Context, name string, due []want) (*v1alpha1.Semaphore, error) {
	if object, cached, _ := h.Cached.GetByKey(h.Source.Namespace + "/" + name); cached {
		semaphore := object.(*v1alpha1.Semaphore)
		if own := h.written[name]; own != nil {
			if order, _ := resourceversion.CompareResourceVersion(own.ResourceVersion, semaphore.ResourceVersion); order > 0 {
				return own, nil
			}
		}
		delete(h.written, name)
		return semaphore, nil
	}
	semaphore, err := h.Client(h.Source.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) && len(due) > 0 && due[0].lock.Rivalry != "" {
		semaphore, err = h.Client(h.Source.Namespace).Create(ctx, &v1alpha1.Semaphore{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       v1alpha1.SemaphoreSpec{Limit: 1, ConcurrencyKey: due[0].lock.Key},
		}, metav1.CreateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		semaphore, err = h.Client(h.Source.Namespace).Get(ctx, name, metav1.GetOptions{})
	}
	switch {
	case apierrors.IsNotFound(err):
		delete(h.written, name)
		return nil, nil
	case err != nil:
		return nil, err
	default:
		return semaphore, nil
	}
}

func (h *Holder) ticket(w want, now time.Time) v1alpha1.Ticket {
	ticket := v1alpha1.Ticket{Run: h.Source.Name, RunUID: h.Source.UID, Number: w.Number, Path: w.Path, Since: metav1.NewTime(now)}
	if w.lock.Rivalry != "" {
		ticket.Seniority, ticket.CancelsOlder = h.Source.Seniority, w.lock.Rivalry == plan.CancelOlder
	}
	return ticket
}

// lost stops the run if it must give way in its concurrency group. Each run judges only itself.
func (h *Holder) lost(w want, semaphore *v1alpha1.Semaphore, standing *Standing) bool {
	if w.lock.Rivalry == "" {
		return false
	}
	var winner *v1alpha1.Ticket
	if holders := semaphore.Status.Holders; w.lock.Rivalry == plan.SkipNew && len(holders) > 0 && !h.isIn(holders, w) {
		winner = &holders[0]
	}
	if newest := semaphore.Status.Newest; newest != nil && newest.Seniority > h.Source.Seniority {
		winner = newest
	}
	if winner != nil {
		standing.Events = append(standing.Events, engine.Halt{Stop: plan.Stop{
			Mode: plan.Cancel, State: plan.Cancelled, Reason: plan.ReasonSuperseded,
			Message: fmt.Sprintf("gave way to run %s in %s", winner.Run, w.lock),
		}})
	}
	return winner != nil
}
