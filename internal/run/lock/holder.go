package lock

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/lock/deadlock"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Holder keeps the Semaphores in step with one run's tickets.
type Holder struct {
	manager *Manager
	source  *compile.Source
	probe   deadlock.Probe

	// written contains the Semaphores that the run has seen in a version which the cache may not show yet.
	written map[string]*v1alpha1.Semaphore
	// annotated is the run's metadata after its last write of the overflow annotation.
	annotated *metav1.ObjectMeta
}

// Standing is where a run's tickets stand after a Sync.
type Standing struct {
	Events []engine.Event
	// Waiting says what the oldest ticket that waits is waiting for.
	Waiting string
	// Missing is set while a Semaphore does not exist.
	Missing bool
	// Poll is set while the run waits for a change that no event may announce.
	Poll bool
	// Highest is the highest number among the run's tickets that the Semaphores have.
	Highest int

	// waitsFor is Waiting for each ticket, by number.
	waitsFor map[int]string
	overflow []overflowTicket
	// awaited names the Semaphores that the run waits for, and holds is set if it has a slot of any.
	awaited []string
	holds   bool
}

// want is one ticket's claim on one Semaphore.
type want struct {
	engine.Ticket
	lock plan.Lock
}

// Sync frees the slots of closed tickets, and queues each open one for its next lock.
// Locks are taken one at a time in the order of their names, so that two tickets cannot deadlock.
func (h *Holder) Sync(ctx context.Context, run *v1beta1.CustomRun, open []engine.Ticket, issued int, now time.Time) (Standing, error) {
	if issued == 0 {
		return Standing{}, nil
	}
	wants := map[string][]want{}
	for name := range h.written {
		wants[name] = nil
	}
	for _, semaphore := range h.manager.semaphoresOf(h.source.UID) {
		wants[semaphore.Name] = nil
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
		return t.RunUID == h.source.UID && t.Number <= issued && !isOpen[t.Number]
	}

	standing := Standing{waitsFor: map[int]string{}}
	var errs error
	unread := false
	for _, name := range slices.Sorted(maps.Keys(wants)) {
		due := slices.DeleteFunc(wants[name], func(w want) bool { return standing.waitsFor[w.Number] != "" })
		semaphore, rival, err := h.update(ctx, name, due, closed, now)
		errs = errors.Join(errs, err)
		if semaphore != nil {
			h.assess(&standing, semaphore, rival, due, now)
			continue
		}
		unread = unread || err != nil
		for _, w := range due {
			if standing.Missing = true; !w.Granted {
				standing.waitsFor[w.Number] = w.lock.String() + " to be created"
			}
		}
	}
	for _, ticket := range open {
		switch wait := standing.waitsFor[ticket.Number]; {
		case wait == "" && !ticket.Granted:
			standing.Events = append(standing.Events, engine.Granted{Ticket: ticket.Number})
		case wait != "" && standing.Waiting == "":
			standing.Waiting = "waiting for " + wait
		}
	}
	if unread {
		return standing, errs
	}
	// A ticket whose write failed is listed too. It may lose race after race to younger ones, and must keep its place.
	standing.Poll = standing.Poll || len(standing.overflow) > maxListed
	return standing, errors.Join(errs, h.annotate(ctx, run, standing.overflow))
}

// assess adds to standing where the tickets that are due stand in one Semaphore.
func (h *Holder) assess(standing *Standing, semaphore *v1alpha1.Semaphore, rival *v1alpha1.Ticket, due []want, now time.Time) {
	places := map[int]int{}
	for place, ticket := range Tickets(semaphore) {
		if ticket.RunUID == h.source.UID {
			places[ticket.Number] = place - len(semaphore.Status.Holders)
			standing.Highest = max(standing.Highest, ticket.Number)
		}
	}
	for _, w := range due {
		place, listed := places[w.Number]
		holds := w.Granted || listed && place < 0
		if winner := h.winner(w, &semaphore.Status, rival); winner != nil {
			standing.waitsFor[w.Number] = w.lock.String()
			standing.Events = append(standing.Events, supersededBy(winner, w.lock))
			continue
		}
		if holds {
			standing.holds = true
			continue
		}
		if standing.waitsFor[w.Number] = w.lock.String() + ", further back in its queue"; listed && place < namesHolder {
			standing.waitsFor[w.Number] = w.lock.String() + ", " + h.describeWait(semaphore, now)
		}
		if !listed {
			standing.overflow = append(standing.overflow, overflowTicket{semaphore.Name, h.ticket(w)})
		}
		if !slices.Contains(standing.awaited, semaphore.Name) {
			standing.awaited = append(standing.awaited, semaphore.Name)
		}
		// A cache that relists can skip the version with this ticket, and so the event of its being displaced.
		// And a skipNew run must notice that the group has a new holder, wherever it stands in the queue.
		standing.Poll = standing.Poll || h.written[semaphore.Name] != nil || w.lock.Policy == plan.SkipNew
	}
}

func (h *Holder) describeWait(semaphore *v1alpha1.Semaphore, now time.Time) string {
	holders := semaphore.Status.Holders
	if FreeSlots(semaphore) > 0 {
		if absentee := h.manager.olderAbsentee(semaphore, now); absentee != "" {
			return fmt.Sprintf("behind run %s, which has yet to join its queue", absentee)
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

// update gives nil for a Semaphore that does not exist. rival is the holder that a skipNew run has found going.
func (h *Holder) update(ctx context.Context, name string, due []want, closed func(v1alpha1.Ticket) bool, now time.Time) (
	updated *v1alpha1.Semaphore, rival *v1alpha1.Ticket, err error,
) {
	known, err := h.newest(ctx, name, due)
	if known == nil {
		return nil, nil, err
	}
	if rival, err = h.goingRival(ctx, known, due); err != nil {
		return known, nil, err
	}
	updated, err = h.manager.Update(ctx, known, now, func(status *v1alpha1.SemaphoreStatus) {
		Remove(status, closed)
		listed := idsOf(status.Holders, status.Queue)
		for _, w := range due {
			switch ticket := h.ticket(w); {
			case !w.Granted && h.winner(w, status, rival) != nil:
				// Left in the queue it could be given the slot as it ends, and turn the next skipNew run away.
				status.Queue = slices.DeleteFunc(status.Queue, func(t v1alpha1.Ticket) bool { return idOf(t) == idOf(ticket) })
			case listed[idOf(ticket)]:
			case w.Granted: // the Semaphore was deleted and made again, and the work still runs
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
	return updated, rival, nil
}

func isNewer(a, b *metav1.ObjectMeta) bool {
	order, _ := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion) // both come from the API server
	return order > 0
}

func (h *Holder) newest(ctx context.Context, name string, due []want) (*v1alpha1.Semaphore, error) {
	if cached := h.manager.cachedSemaphore(types.NamespacedName{Namespace: h.source.Namespace, Name: name}); cached != nil {
		if own := h.written[name]; own != nil && isNewer(&own.ObjectMeta, &cached.ObjectMeta) {
			return own, nil
		}
		delete(h.written, name)
		return cached, nil
	}
	client := h.manager.Client(h.source.Namespace)
	semaphore, err := client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) && len(due) > 0 && due[0].lock.Policy != "" {
		semaphore, err = client.Create(ctx, &v1alpha1.Semaphore{
			ObjectMeta: metav1.ObjectMeta{Namespace: h.source.Namespace, Name: name},
			Spec:       v1alpha1.SemaphoreSpec{Limit: 1, ConcurrencyKey: due[0].lock.Key},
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

// ticket is the same at every call and after a restart, so a ticket that was displaced from the queue keeps its place.
func (h *Holder) ticket(w want) v1alpha1.Ticket {
	ticket := v1alpha1.Ticket{
		Run: h.source.Name, RunUID: h.source.UID, Number: w.Number, Path: w.Path, Since: metav1.NewTime(w.Since),
		Seniority: fmt.Sprintf("%013d-%09d-%.8s", w.Since.UnixMilli(), w.Number, h.source.UID),
	}
	if len(w.Path) > maxPathBytes {
		ticket.Path = "…" + strings.ToValidUTF8(w.Path[len(w.Path)-maxPathBytes:], "")
	}
	if w.lock.Policy != "" {
		ticket.Seniority, ticket.CancelsOlder = h.source.Seniority, w.lock.Policy == plan.CancelOlder
	}
	return ticket
}

// annotate lists the run's waiting tickets that are in no queue on its CustomRun.
func (h *Holder) annotate(ctx context.Context, run *v1beta1.CustomRun, overflow []overflowTicket) error {
	var value []byte
	if len(overflow) > 0 {
		slices.SortStableFunc(overflow, func(a, b overflowTicket) int { return a.Number - b.Number })
		value, _ = json.Marshal(overflow[:min(len(overflow), maxListed)]) // API types always encode
	}
	if h.annotated != nil && !isNewer(h.annotated, &run.ObjectMeta) {
		h.annotated = nil
	}
	if cmp.Or(h.annotated, &run.ObjectMeta).Annotations[weft.OverflowAnnotation] == string(value) {
		return nil
	}
	quoted := []byte("null")
	if value != nil {
		quoted, _ = json.Marshal(string(value)) // as does text
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:%s}}}`, run.UID, weft.OverflowAnnotation, quoted)
	patched, err := h.manager.RunClient(run.Namespace).Patch(ctx, run.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("listing the waiting tickets on the CustomRun: %w", err)
	}
	h.annotated = new(patched.ObjectMeta)
	return nil
}
