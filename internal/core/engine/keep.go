package engine

import (
	"time"

	"weft.dev/weft/internal/core/plan"
)

// discardGroup drops the parts of the node's last attempt. With keep, the next attempt may reuse those that succeeded.
func (r *Run) discardGroup(n *node, keep bool) {
	if n.group == nil {
		return
	}
	if keep {
		r.keepSuccesses(n)
	}
	n.walk(func(descendant *node) {
		r.count(descendant, -1)
		if descendant != n {
			// A group that is skipped while it is queued still has nodes that wait.
			r.clearBlocked(descendant)
			r.closeTicket(descendant)
			if descendant.launches != nil {
				r.discardedLaunches[descendant.id] = descendant.launches
			}
			descendant.discarded, descendant.body, descendant.deadline = true, nil, time.Time{}
		}
	})
	n.group = nil
	r.count(n, +1)
}

// dropPlan releases the plan's closures inside a node that has succeeded and will not reopen. They can refer to large values.
func (n *node) dropPlan() {
	// A task can run again when a failed dependency is retried. An iteration has no dependencies, so its success is final.
	if n.iteration {
		n.Start, n.Review, n.Configure = nil, nil, nil
	}
	g := n.group
	if g == nil || g.planDropped {
		return
	}
	g.Nodes, g.Finally, g.Decide, g.Finish, g.planDropped = nil, nil, nil, nil, true
	if g.Item != nil && g.unexpanded() == 0 {
		g.Item = func(int) plan.Node { return plan.Node{} }
	}
	for _, part := range g.parts {
		part.Start, part.Review, part.Configure = nil, nil, nil
		part.dropPlan()
	}
}

// keepSuccesses remembers the successes inside a group, at every depth. If a nested group must run again, some of its own
// parts may still be reusable.
func (r *Run) keepSuccesses(n *node) {
	for _, part := range n.group.parts {
		if part.isFinally {
			continue
		}
		if part.part().State == plan.Succeeded {
			r.keptSuccesses[part.key()] = part
		}
		if part.group != nil {
			r.keepSuccesses(part)
		}
	}
}

// whyNotKept says why the node's success in an earlier attempt of its group cannot be reused. It returns "" if it can.
func (r *Run) whyNotKept(n *node) string {
	now := Work{Never: r.whyNeverReused(n), Inputs: n.inputLineage().digest, node: n}
	if why := (&Success{Work: Work{Inputs: n.keptSuccess.inputs}}).WhyNotReusable(&now); why != "" {
		return why
	}
	return r.whyInvalidated(n.keptSuccess, true)
}

// whyInvalidated says why a success at or inside a node is no longer valid, as when a later task overwrote its files. It
// returns "" if all are valid. Clean-up tasks do not count. With checkNever, a task that is never reused is invalid too.
func (r *Run) whyInvalidated(n *node, checkNever bool) string {
	if n.group != nil {
		for _, part := range n.group.parts {
			if part.isFinally || part.Cleanup {
				continue
			}
			if why := r.whyInvalidated(part, checkNever); why != "" {
				return why
			}
		}
		return ""
	}
	if n.reuse == nil || n.part().State != plan.Succeeded {
		return ""
	}
	work := Work{Key: n.key(), Description: plan.Description{Mounts: n.reuse.mounts}}
	if checkNever {
		work.Never = n.reuse.never
	}
	since := []*Writes{&r.writes}
	if r.config.Successes != nil && len(work.Mounts) > 0 {
		since = append(since, r.config.Successes.WritesMeanwhile(work.Mounts)...)
	}
	return (&Success{Work: work, Origin: Origin{Execution: n.execution}}).WhyNotReusable(&work, since...)
}

func (r *Run) applySuccessKept(n *node) {
	previous := n.keptSuccess
	r.count(n, -1)
	n.phase, n.started, n.reuse, n.tookLocks = ended, true, previous.reuse, previous.tookLocks
	n.outcome, n.tries, n.group, n.stop = previous.outcome, previous.tries, previous.group, previous.stop
	n.inputs, n.lineage, n.execution = previous.inputs, previous.lineage, previous.execution
	n.opened, n.closed = previous.opened, previous.closed
	r.markGroupsStarted(n)
	if n.group != nil {
		for _, part := range n.group.parts {
			part.parent = n
		}
	}
	n.walk(func(descendant *node) {
		descendant.discarded = false
		delete(r.keptSuccesses, descendant.key())
		r.count(descendant, +1)
	})
	r.partEnded(n)
}
