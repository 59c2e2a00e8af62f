package deadlock

import (
	"context"
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/core/engine"
)

const (
	// checkEvery is how often a run that waits looks for a cycle, in the caches.
	checkEvery = 4 * time.Second
	// confirmAfter is the time between the two reads from the API server that must both show the deadlock.
	confirmAfter = 2 * time.Second
	// snapshotEvery bounds how often a busy run stores a new snapshot.
	snapshotEvery = time.Second
)

// Checker looks for the deadlocks of one run. The zero value is ready to use.
type Checker struct {
	// lastSnapshot is when the run last stored its snapshot, and nextSearch when it next looks for a deadlock.
	lastSnapshot, nextSearch time.Time
	// unconfirmed is the deadlock that the last search found, which the next must find again.
	unconfirmed *knot
}

// Check is called after each of a run's steps, with the Semaphores that it waits for. It returns the events that fail the run's
// tickets, if they are the victims of a deadlock, and when to call it again.
func (c *Checker) Check(ctx context.Context, d *Detector, state RunState, awaited []string, now time.Time) (events []engine.Event, again time.Time, err error) {
	if !d.snapshots.isCurrent(state) {
		if next := c.lastSnapshot.Add(snapshotEvery); now.Before(next) {
			again = next
		} else if waits, stable := state.waits(); stable {
			d.snapshots.store(state, snapshot{waits: waits, stable: true}, now)
			c.lastSnapshot = now
		}
	}
	switch {
	case len(awaited) == 0:
		c.nextSearch, c.unconfirmed = time.Time{}, nil
		return nil, again, nil
	case c.nextSearch.IsZero():
		c.nextSearch = now.Add(checkEvery)
	case !now.Before(c.nextSearch):
		err = c.search(ctx, d, state.Run, awaited, now)
	}
	if again.IsZero() || c.nextSearch.Before(again) {
		again = c.nextSearch
	}
	return d.takeFailures(state.Run.UID, now), again, err
}

// search looks for a deadlock in the caches, and if it finds one, on the API server. Those reads are not atomic: a holder can
// finish between two of them. So victims fail only when two searches in a row find the same deadlock. A ticket's number is never
// used again, so what both find existed for the whole time between them.
func (c *Checker) search(ctx context.Context, d *Detector, run *v1beta1.CustomRun, awaited []string, now time.Time) error {
	unconfirmed := c.unconfirmed
	c.nextSearch, c.unconfirmed = now.Add(checkEvery), nil
	found, err := findVictimOf(ctx, cachedReader{liveReader{d, run.Namespace}, now}, run.UID, awaited)
	if found == nil {
		return err
	}
	c.nextSearch = now.Add(confirmAfter)
	found, err = findVictimOf(ctx, liveReader{d, run.Namespace}, run.UID, awaited)
	if found == nil {
		return err
	}
	if found.sameAs(unconfirmed) {
		d.failVictims(found, run.Namespace, now)
	} else {
		c.unconfirmed = found
	}
	return nil
}

// findVictimOf returns a deadlock in which one of a run's tickets is a victim, or nil.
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
