package engine

import (
	"time"

	"weft.dev/weft/internal/plan"
)

// dropGroup forgets the parts of the node's last attempt. With keep, those that
// succeeded stand in for their successors, unless something they need runs again.
func (r *Run) dropGroup(n *node, keep bool) {
	if n.group == nil {
		return
	}
	if keep {
		r.keepSuccesses(n)
	}
	n.walk(func(beneath *node) {
		r.count(beneath, -1)
		if beneath != n {
			// A group that is skipped while it is queued still has nodes that wait.
			r.unstall(beneath)
			r.closeTicket(beneath)
			if beneath.launches != nil {
				r.dropped[beneath.id] = beneath.launches
			}
			beneath.discarded, beneath.body, beneath.deadline = true, nil, time.Time{}
		}
	})
	n.freshness, n.group = n.group.inputs, nil
	r.count(n, +1)
}

// forgetPlan lets go of the closures beneath a node that nothing will reopen. They can hold large values.
func (n *node) forgetPlan() {
	// No sibling depends on an iteration, so nothing takes its success back.
	if n.isIteration() {
		n.Start, n.Review = nil, nil
	}
	g := n.group
	if g == nil || g.forgotten {
		return
	}
	g.Nodes, g.Finally, g.Decide, g.Finish, g.forgotten = nil, nil, nil, nil, true
	if g.Item != nil && g.unexpanded() == 0 {
		g.Item = func(int) plan.Node { return plan.Node{} }
	}
	for _, part := range g.parts {
		part.Start, part.Review = nil, nil
		part.forgetPlan()
	}
}

func (r *Run) keepSuccesses(n *node) {
	for _, part := range n.group.parts {
		switch {
		case part.final:
		case part.outcome.State == plan.Succeeded:
			r.kept[part.id] = part
		case part.group != nil:
			r.keepSuccesses(part)
		}
	}
}

// inputFreshness numbers the newest end among what the node depends on.
func (n *node) inputFreshness() int {
	newest := n.parent.group.inputs
	for _, at := range n.dependencies[:len(n.After)] {
		newest = max(newest, n.sibling(at).freshness)
	}
	// Of the alternatives, the first success is the one that counts.
	first := -1
	for _, at := range n.dependencies[len(n.After):] {
		if other := n.sibling(at); other.part().State == plan.Succeeded && (first < 0 || other.freshness < first) {
			first = other.freshness
		}
	}
	return max(newest, first)
}

func (r *Run) applyKept(n *node) {
	earlier := n.earlier
	r.count(n, -1)
	n.phase, n.begun, n.recalled, n.tookLocks = ended, true, earlier.recalled, earlier.tookLocks
	n.outcome, n.tries, n.group, n.freshness = earlier.outcome, earlier.tries, earlier.group, earlier.freshness
	n.stop = earlier.stop
	r.commence(n)
	if n.group != nil {
		for _, part := range n.group.parts {
			part.parent = n
		}
	}
	n.walk(func(beneath *node) {
		beneath.discarded = false
		r.count(beneath, +1)
	})
	r.partEnded(n)
}
