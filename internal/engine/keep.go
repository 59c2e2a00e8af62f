package engine

import "weft.dev/weft/internal/plan"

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
		beneath.discarded = beneath != n
	})
	n.freshness, n.group = n.group.inputs, nil
	r.count(n, +1)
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
	g := n.parent.group
	newest := g.inputs
	for _, name := range n.After {
		newest = max(newest, g.byName[name].freshness)
	}
	// Of the alternatives, the first success is the one that counts.
	first := -1
	for _, name := range n.AnyOf {
		if other := g.byName[name]; other.part().State == plan.Succeeded && (first < 0 || other.freshness < first) {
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
