package engine

import (
	"weft.dev/weft/internal/core/plan"
)

// launchOrQueue launches a child, or queues it for its locks, if every enclosing group has a free slot. Otherwise the
// node joins the queue of the first group that has none. A new node does not overtake a queue, so only one that comes
// fromQueue ignores it.
func (r *Run) launchOrQueue(n *node, fromQueue bool) {
	// Check this before queueing for locks, since the abandoned attempt may hold them for ever.
	if r.launchesOf(n).abandoned {
		r.finishAttempt(n, plan.Fail(plan.ReasonAbandoned, "an earlier attempt was abandoned and may still run, so no other starts; start a new run"))
		return
	}
	if r.isSuspended() {
		r.suspend(n)
		return
	}
	if r.waitsForService(n) {
		return
	}
	for ancestor := n.parent; ancestor != nil; ancestor = ancestor.parent {
		if r.isFull(ancestor) || !fromQueue && len(ancestor.group.queue) > 0 {
			ancestor.group.queue = append(ancestor.group.queue, n)
			r.markBlocked(n, ancestor)
			r.schedule(ancestor)
			return
		}
	}
	if n.needsSlot() {
		r.emit(n, Record{Type: Queued})
	} else {
		r.launchChild(n)
	}
}

func (r *Run) isFull(ancestor *node) bool {
	slots := ancestor.group.Slots
	if ancestor.group.Item == nil {
		slots = r.parallelismOf(ancestor, slots)
	}
	return slots > 0 && ancestor.group.running >= slots
}

func (r *Run) canServeQueue(n *node) bool { return len(n.group.queue) > 0 && !r.isFull(n) }

// serveQueue gives a group's free slot to the node that has waited longest.
func (r *Run) serveQueue(ancestor *node) {
	g := ancestor.group
	n := g.queue[0]
	if len(g.queue) == 1 {
		g.queue = g.queue[:0] // a loop queues one child at a time, and can use the room again
	} else {
		g.queue = g.queue[1:]
	}
	r.schedule(ancestor)
	_, isChild := n.body.(plan.Child)
	if (isChild || n.needsSlot() && n.ticket == nil) && n.blockedIn == ancestor && n.mayStart() {
		r.clearBlocked(n)
		r.launchOrQueue(n, true)
	}
}

// markBlocked notes that n waits for something, such as a slot or an answer. The loops between n and top stop expanding
// until clearBlocked. Otherwise a loop of 100,000 items would create all of its nodes only to have them wait too.
func (r *Run) markBlocked(n, top *node) {
	if n.blockedIn != nil {
		return
	}
	n.blockedIn = top
	for ancestor := n; ancestor != top; {
		ancestor = ancestor.parent
		ancestor.group.blocked++
	}
}

func (r *Run) clearBlocked(n *node) {
	top := n.blockedIn
	if top == nil {
		return
	}
	n.blockedIn = nil
	for ancestor := n; ancestor != top; {
		ancestor = ancestor.parent
		ancestor.group.blocked--
		if ancestor.group.blocked == 0 && ancestor.group.Item != nil {
			r.schedule(ancestor)
		}
	}
}

// adjustSlots takes (+1) or frees (-1) the slot of the node's child in every enclosing group.
func (r *Run) adjustSlots(n *node, change int) {
	r.counts.Running += change
	if n.body.(plan.Child).Target != (plan.Target{}) {
		r.childrenByCluster[n.launches.cluster] += change
	}
	if n.service == starting {
		r.adjustGroupSlots(n, change)
	}
}

func (r *Run) adjustGroupSlots(n *node, change int) {
	for ancestor := n.parent; ancestor != nil; ancestor = ancestor.parent {
		ancestor.group.running += change
		if len(ancestor.group.queue) > 0 {
			r.schedule(ancestor)
		}
	}
}
