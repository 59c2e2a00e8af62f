package tracker

import (
	"time"

	"weft.dev/weft/internal/compile/children"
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
	// pending lists the children that the last resync found pending, until checkPending has looked at them.
	pending []*entry
}

func (r *resync) soon(now time.Time) { r.due = earliest(r.due, now.Add(resyncSoon)) }

// Resync compares the live children with the informers' caches, if that is due. If the caller has events that it has not
// passed to Observe yet, notBefore is when it will. Otherwise a child that succeeded and was deleted would look lost.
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
		if e.Kind == children.PipelineRun {
			t.apply(e, InnerDeadlineSeen{t.innerDeadlineOf(e)})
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

// Refresh has a node's child, or the children inside the node, read from the API server. It precedes a timeout, since the
// caches may have missed that they ended in time.
func (t *Tracker) Refresh(node string) {
	for _, e := range inOrder(t.live) {
		if e.isAt(node) {
			t.apply(e, GetRequested{})
		}
	}
}

// Refreshing reports whether one of those children has yet to be read, or has ended by itself and the engine does not know
// yet.
func (t *Tracker) Refreshing(node string) bool {
	for _, e := range t.live {
		if (e.NeedsGet || e.Phase >= Diagnosing) && e.StoppingSince.IsZero() && e.isAt(node) {
			return true
		}
	}
	return t.HasEvents()
}

func (e *entry) isAt(node string) bool {
	return e.launch.Path == node || engine.IsDescendant(e.launch.Path, node)
}
