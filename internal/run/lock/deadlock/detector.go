package deadlock

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tektonclients "github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	tektonlisters "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	clients "weft.dev/weft/pkg/client/clientset/versioned/typed/weft/v1alpha1"
	listers "weft.dev/weft/pkg/client/listers/weft/v1alpha1"
)

const (
	// checkEvery is how often a run that waits looks for a cycle, in the caches.
	checkEvery = 4 * time.Second
	// confirmAfter parts the two live reads that must both show the cycle.
	confirmAfter = 2 * time.Second
	// shareEvery bounds how often a busy run is analysed for the others.
	shareEvery = time.Second
)

// Detector is what the runs of one process share in looking for deadlocks.
type Detector struct {
	Tekton          tektonclients.Interface
	Runs            tektonlisters.CustomRunLister
	SemaphoreClient func(namespace string) clients.SemaphoreInterface
	Semaphores      listers.SemaphoreLister
	// Replay reads a run from its journal, which works whichever replica leads it. Its Engine is nil if the
	// run is not Weft's, has not begun, or has decisions to make that the journal does not show yet.
	Replay func(ctx context.Context, run *v1beta1.CustomRun) (RunState, error)
	Wake   func(run types.NamespacedName)

	snapshots snapshots

	mutex    sync.Mutex
	verdicts map[types.UID]verdict
}

// RunState is a run whose records are all stored.
type RunState struct {
	Run          *v1beta1.CustomRun
	Engine       *engine.Run
	JournalBytes int
}

// waits reports false for a run that is in the middle of a step.
func (s RunState) waits() (engine.Waits, bool) {
	if s.Engine == nil {
		return engine.Waits{}, false
	}
	return s.Engine.Waits(func(kind string) bool { return kind == children.CustomRun || kind == children.PipelineRun })
}

// verdict is the tickets of one run that must fail.
type verdict struct {
	events  []engine.Event
	expires time.Time
}

// Probe is one run's part in the search. The zero value is ready.
type Probe struct {
	// shared is when the run last gave the Detector its waits, and due when it next looks for a cycle.
	shared, due time.Time
	// suspected is what the first live read found.
	suspected *knot
}

// Check is called after each of a run's steps, with the Semaphores that it waits for.
// It gives the events that fail the run's tickets, if they are the victims of a deadlock, and when to call again.
func (p *Probe) Check(ctx context.Context, d *Detector, state RunState, awaited []string, now time.Time) (events []engine.Event, again time.Time, err error) {
	if !d.snapshots.current(state) {
		if next := p.shared.Add(shareEvery); now.Before(next) {
			again = next
		} else if waits, settled := state.waits(); settled {
			d.snapshots.store(state, snapshot{waits: waits, settled: true}, now)
			p.shared = now
		}
	}
	switch {
	case len(awaited) == 0:
		p.due, p.suspected = time.Time{}, nil
		return nil, again, nil
	case p.due.IsZero():
		p.due = now.Add(checkEvery)
	case !now.Before(p.due):
		err = p.search(ctx, d, state.Run, awaited, now)
	}
	if again.IsZero() || p.due.Before(again) {
		again = p.due
	}
	return d.takeVerdict(state.Run.UID, now), again, err
}

// search lets the caches only raise a suspicion. Even live reads are not atomic: a holder can finish between two of
// them. But a ticket's number is never used again, so what two searches both find was there for all the time between them.
func (p *Probe) search(ctx context.Context, d *Detector, run *v1beta1.CustomRun, awaited []string, now time.Time) error {
	suspected := p.suspected
	p.due, p.suspected = now.Add(checkEvery), nil
	found, err := findVictimOf(ctx, cachedReader{liveReader{d, run.Namespace}, now}, run.UID, awaited)
	if found == nil {
		return err
	}
	p.due = now.Add(confirmAfter)
	if found, err = findVictimOf(ctx, liveReader{d, run.Namespace}, run.UID, awaited); found == nil {
		return err
	}
	if found.sameAs(suspected) {
		d.condemn(found, run.Namespace, now)
	} else {
		p.suspected = found
	}
	return nil
}

// findVictimOf gives a deadlock that one of a run's tickets must fail for.
func findVictimOf(ctx context.Context, r reader, run types.UID, awaited []string) (*knot, error) {
	s := newSearch(r)
	for _, semaphore := range awaited {
		found, err := s.knotAt(ctx, semaphore)
		if err != nil {
			return nil, err
		}
		if found != nil && slices.ContainsFunc(found.victims(), func(v vertex) bool { return v.run == run }) {
			return found, nil
		}
	}
	return nil, nil
}

// condemn tells all the victims at once, as when fifty child runs wait for their parent's lock.
// One that another replica leads finds the deadlock by itself.
func (d *Detector) condemn(found *knot, namespace string, now time.Time) {
	verdicts, victims := map[types.UID]verdict{}, found.victims()
	for _, v := range victims {
		event := engine.Deadlocked{Ticket: v.ticket, Cycle: found.describe(v)}
		verdicts[v.run] = verdict{append(verdicts[v.run].events, event), now.Add(confirmAfter)}
	}
	d.mutex.Lock()
	maps.DeleteFunc(d.verdicts, func(_ types.UID, old verdict) bool { return now.After(old.expires) })
	if d.verdicts == nil {
		d.verdicts = map[types.UID]verdict{}
	}
	maps.Copy(d.verdicts, verdicts)
	d.mutex.Unlock()
	for _, v := range victims {
		d.Wake(types.NamespacedName{Namespace: namespace, Name: v.name})
	}
}

func (d *Detector) takeVerdict(run types.UID, now time.Time) []engine.Event {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	taken := d.verdicts[run]
	delete(d.verdicts, run)
	if now.After(taken.expires) {
		return nil
	}
	return taken.events
}
