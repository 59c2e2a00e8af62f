package engine

import (
	"slices"
	"time"

	"weft.dev/weft/internal/core/plan"
)

// A postponed node waits longer each time, since every round adds records to the journal.
const firstPostponement, longestPostponement = 5 * time.Second, time.Minute

// NotCreated reports a child that the cluster will not accept yet, for example because a quota is full. Send it only if
// no Create of the child has succeeded, and none is still in flight.
type NotCreated struct{ Child, Why string }

// handle postpones the node if it has locks, or a slot that another node wants. The node gives them up and tries again later.
func (e NotCreated) handle(r *Run) {
	n := r.live[e.Child]
	if n == nil || n.parent == nil || !n.runsChild() || n.launches.uid != "" || n.launches.assignment != nil || n.stop.Mode >= plan.Cancel {
		return
	}
	if n.ticket != nil || r.slotIsAwaited(n) || n.isDrained() {
		r.postpone(n, e.Why)
	}
}

// isDrained reports whether the node would be skipped if it were postponed, so that the run need not wait for it.
func (n *node) isDrained() bool {
	return n.parent.stop.Mode == plan.Drain && !n.isFinally && n.tries.Total == 0
}

func (r *Run) postpone(n *node, why string) {
	child := n.child
	delay := min(firstPostponement<<min(n.launches.postponements, 8), longestPostponement)
	outcome := plan.Skip(plan.ReasonPostponed, "%s", why)
	r.emit(n, Record{Type: AttemptEnded, Outcome: &outcome, Until: millis(r.now.Add(delay))})
	r.out.Postponed = append(r.out.Postponed, child)
	// A call may be launched, postponed by a drain, and launched again by a retry, all in one step.
	r.out.Launches = slices.DeleteFunc(r.out.Launches, func(launch Launch) bool { return launch.Name == child })
}

// slotIsAwaited reports whether another child waits for the slot that n has.
func (r *Run) slotIsAwaited(n *node) bool {
	for ancestor := n.parent; ancestor != nil; ancestor = ancestor.parent {
		if r.isFull(ancestor) && len(ancestor.group.queue) > 0 {
			return true
		}
	}
	return false
}

// Postpones reports whether the record takes back a launch whose child was never created.
func (record *Record) Postpones() bool {
	return record.Type == AttemptEnded && record.Outcome != nil && record.Outcome.Reason == plan.ReasonPostponed
}

// applyPostponed undoes the launch, so that the next one has the same name. The node's loops stop expanding meanwhile.
// Otherwise each freed slot would let in one more child that cannot be created either.
func (r *Run) applyPostponed(n *node) {
	past := n.launches
	past.count, past.last, past.postponements = past.count-1, past.previous, past.postponements+1
	n.started = n.tries.Total > 0
	if past.count == 0 {
		n.firstLaunched = 0
	}
	r.latest = slices.DeleteFunc(r.latest, func(other *node) bool { return other == n })
	r.postponed = append(r.postponed, n)
	r.markBlocked(n, r.root)
}

func (r *Run) endPostponement(n *node) {
	if n.outcome.Reason == plan.ReasonPostponed {
		r.postponed = slices.DeleteFunc(r.postponed, func(other *node) bool { return other == n })
		r.clearBlocked(n)
	}
}
