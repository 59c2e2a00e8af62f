package tracker

import (
	"time"

	"weft.dev/weft/internal/core/engine"
)

const (
	// A resync comes sooner while pods may be pending, since no event wakes a run for those.
	resyncEvery, resyncSoon = 15 * time.Second, 5 * time.Second
	// pendingShownAfter keeps the moments that every pod takes to start out of the status.
	pendingShownAfter = 3 * time.Second
)

// resync is the state of the periodic look at every live child in the informers' caches.
type resync struct {
	due time.Time
	// pending were found so by the last one, and have not been checked for what Weft can mend.
	pending []*entry
}

func (r *resync) soon(now time.Time) { r.due = earliest(r.due, now.Add(resyncSoon)) }

// Resync compares the live children with the caches, if that is due. While events are held back from Observe,
// pass their time as notBefore, since the caches may lack a child whose success is among them.
func (t *Tracker) Resync(notBefore time.Time) {
	now := t.Clock.Now()
	if t.resync.due.Before(notBefore) {
		t.resync.due = notBefore
	}
	if now.Before(t.resync.due) {
		return
	}
	t.resync = resync{due: now.Add(resyncEvery)}
	for _, e := range inOrder(t.live) {
		t.observeCached(e)
		if e.Phase == Creating {
			t.resync.soon(now)
		}
		if e.Phase != Running {
			continue
		}
		young := now.Before(e.Since.Add(pendingShownAfter))
		if !young {
			e.pending = e.pending.renewed(t.pendingOf(e.Seen))
		}
		if e.pending.message != "" {
			t.resync.pending = append(t.resync.pending, e)
		}
		if young || e.pending.message != "" {
			t.resync.soon(now)
		}
		t.schedule(e)
	}
}

// Refresh reads a node's child, or the children inside it, from the API server, before its timeout is judged on what the caches may have missed.
func (t *Tracker) Refresh(node string) {
	for _, e := range inOrder(t.live) {
		if e.isAt(node) {
			t.apply(e, GetRequested{})
		}
	}
}

// Refreshing reports whether one of those is yet to be read, or has ended by itself without the engine having heard of it.
func (t *Tracker) Refreshing(node string) bool {
	for _, e := range t.live {
		if (e.NeedsGet || e.Phase >= Diagnosing) && e.StoppingSince.IsZero() && e.isAt(node) {
			return true
		}
	}
	return t.HasEvents()
}

func (e *entry) isAt(node string) bool {
	return e.launch.Path == node || engine.IsBeneath(e.launch.Path, node)
}
