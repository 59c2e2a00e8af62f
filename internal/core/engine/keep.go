package engine

import (
	"time"

	"weft.dev/weft/internal/core/plan"
)

// dropGroup forgets the parts of the node's last attempt. With keep, those that
// succeeded may stand in for their successors.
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
	n.group = nil
	r.count(n, +1)
}

// forgetPlan lets go of the closures beneath a node that nothing will reopen. They can hold large values.
func (n *node) forgetPlan() {
	// No sibling depends on an iteration, so nothing takes its success back.
	if n.iteration {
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

// keepSuccesses lists a group and each of its parts, since they may stand where the whole does not.
func (r *Run) keepSuccesses(n *node) {
	for _, part := range n.group.parts {
		if part.final {
			continue
		}
		if part.part().State == plan.Succeeded {
			r.kept[part.key()] = part
		}
		if part.group != nil {
			r.keepSuccesses(part)
		}
	}
}

// doubtOfEarlier says why the node's success in a past attempt of its group cannot stand, or nothing if it can.
func (r *Run) doubtOfEarlier(n *node) string {
	now := Work{Never: r.never(n), Inputs: n.inputLineage().digest, node: n}
	if why := (&Success{Work: Work{Inputs: n.earlier.inputs}}).WhyNotReusable(&now); why != "" {
		return why
	}
	return r.doubtBeneath(n.earlier, true)
}

// doubtBeneath judges each success at or beneath a node whose dependencies are the same. Clean-up is no part of a group's work.
func (r *Run) doubtBeneath(n *node, heedNever bool) string {
	if n.group != nil {
		for _, part := range n.group.parts {
			if part.final || part.Cleanup {
				continue
			}
			if why := r.doubtBeneath(part, heedNever); why != "" {
				return why
			}
		}
		return ""
	}
	if n.recalled == nil || n.part().State != plan.Succeeded {
		return ""
	}
	work := Work{Key: n.key(), Description: plan.Description{Mounts: n.recalled.mounts}}
	if heedNever {
		work.Never = n.recalled.never
	}
	return (&Success{Work: work, Origin: Origin{Execution: n.execution}}).WhyNotReusable(&work, &r.writes)
}

func (r *Run) applyKept(n *node) {
	earlier := n.earlier
	r.count(n, -1)
	n.phase, n.begun, n.recalled, n.tookLocks = ended, true, earlier.recalled, earlier.tookLocks
	n.outcome, n.tries, n.group, n.stop = earlier.outcome, earlier.tries, earlier.group, earlier.stop
	n.inputs, n.lineage, n.execution = earlier.inputs, earlier.lineage, earlier.execution
	r.commence(n)
	if n.group != nil {
		for _, part := range n.group.parts {
			part.parent = n
		}
	}
	n.walk(func(beneath *node) {
		beneath.discarded = false
		delete(r.kept, beneath.key())
		r.count(beneath, +1)
	})
	r.partEnded(n)
}
