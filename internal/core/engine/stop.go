package engine

import (
	"cmp"
	"slices"
	"time"

	"weft.dev/weft/internal/core/plan"
)

// stopNode records a stop, unless the node is already stopping at least as hard.
func (r *Run) stopNode(n *node, stop plan.Stop) {
	if n.phase != ended && escalate(n.stop, stop) != n.stop {
		r.emit(n, Record{Type: Stopped, Stop: stop})
	}
}

// stopRunAtLimit stops the whole run after a node has exceeded a limit, since going on would only exceed it again. A
// second such node can only be in Finally, so it aborts Finally too.
func (r *Run) stopRunAtLimit(n *node, refusal plan.Outcome) {
	mode := plan.Cancel
	if r.root.stop.Mode >= plan.Cancel {
		mode = plan.Abort
	}
	r.stopNode(r.root, plan.Stop{Mode: mode, State: plan.Failed, Reason: refusal.Reason, Message: n.withPath(refusal.Message)})
}

// escalate merges two stops. The result has the harder mode, and the cause with the higher rank.
func escalate(old, next plan.Stop) plan.Stop {
	mode := max(old.Mode, next.Mode)
	spares := mode == plan.Cancel && (old.Spares || old.Mode < mode) && (next.Spares || next.Mode < mode)
	if rank(next) > rank(old) {
		old = next
	}
	old.Mode, old.Spares = mode, spares
	return old
}

// rank orders the causes of a stop: a cancel, then a failure, then any other by its mode.
func rank(stop plan.Stop) int {
	switch stop.State {
	case plan.Cancelled:
		return int(plan.Abort) + 2
	case plan.Failed:
		return int(plan.Abort) + 1
	default:
		return int(stop.Mode)
	}
}

func (r *Run) applyStopped(n *node, stop plan.Stop) {
	old := n.stop
	n.stop = escalate(old, stop)
	if n.stop == old {
		return
	}
	r.schedule(n)
	if n.runsChild() && old.Mode < plan.Cancel && n.stop.Mode >= plan.Cancel {
		n.stopServing()
		r.out.Cancels = append(r.out.Cancels, n.child)
	}
	if n.parent == nil && n.stop.Mode >= plan.Cancel {
		r.wakeSuspended()
	}
	if n.group == nil {
		return
	}
	if old.Mode < plan.Cancel && n.awaitsCleanup() {
		n.deadline = time.Time{}
		r.armTimeout(n, n.group.FinallyTimeout)
	}
	inherited := plan.Stop{Mode: n.stop.Mode, State: plan.Cancelled, Reason: plan.ReasonCancelled, Message: n.stop.Message, Spares: n.stop.Spares}
	if n.stop.Reason == plan.ReasonTimedOut || n.stop.Reason == plan.ReasonSuperseded {
		inherited.Reason = n.stop.Reason
	}
	for _, part := range n.group.parts {
		switch {
		case part.phase == ended, n.stop.Spares && part.isSpared():
		case n.stop.Mode == plan.Abort, n.stop.Mode == plan.Cancel && !part.isFinally && !part.isDueCleanup(), n.stop.IsGraceful() && part.started && part.isDrainable():
			r.applyStopped(part, inherited)
		default:
			r.schedule(part)
		}
	}
}

// isSpared reports whether a Stop that Spares leaves the node running: it is uninterruptible, or a service that such a node uses.
func (n *node) isSpared() bool {
	if n.Uninterruptible && n.started && n.phase != ended {
		return true
	}
	spared := false
	for i := 0; n.service == serving && i < len(n.dependents); i++ {
		n.sibling(n.dependents[i].to).walk(func(user *node) { spared = spared || user.isSpared() })
	}
	return spared
}

// isDrainable reports whether a graceful stop is passed down into the node. It is not for a task: one that has started
// goes on, retries included.
func (n *node) isDrainable() bool { return n.group != nil && !n.isFinally && !n.Cleanup }

// isDueCleanup reports whether the node cleans up after work that has started, so that a cancel spares it.
func (n *node) isDueCleanup() bool {
	return n.Cleanup && n.phase != ended && slices.ContainsFunc(n.dependencies, func(at sibling) bool { return n.sibling(at).started })
}

// awaitsCleanup reports whether a cancelled group has a part that the cancel spared.
func (n *node) awaitsCleanup() bool {
	return n.stop.Mode == plan.Cancel && slices.ContainsFunc(n.group.parts, (*node).isDueCleanup)
}

// wasInterrupted reports whether a stop kept any of the node's work from running. If not, the node keeps its own outcome.
func (n *node) wasInterrupted(outcome plan.Outcome) bool {
	if n.group == nil {
		return outcome.Reason == plan.ReasonCancelled
	}
	return n.group.unexpanded() > 0 || slices.ContainsFunc(n.group.parts, func(part *node) bool {
		return part.outcome.Reason == plan.ReasonStopping || part.outcome.Reason == plan.ReasonCancelled
	})
}

// mustSkip reports whether the node has not started, and its group is stopping in a mode that no longer lets it.
func (n *node) mustSkip() bool {
	if n.parent == nil || n.started {
		return false
	}
	switch mode := n.parent.stop.Mode; {
	case n.isFinally, n.isDueCleanup():
		return mode == plan.Abort
	case n.Cleanup, n.WhileDraining && !n.parent.stop.IsGraceful():
		return mode >= plan.Cancel
	default:
		return mode >= plan.Drain
	}
}

// inSkippedGroup reports whether a group around the node is about to be skipped, and the node with it.
func (n *node) inSkippedGroup() bool {
	for ancestor := n.parent; ancestor != nil && !ancestor.started; ancestor = ancestor.parent {
		if ancestor.mustSkip() {
			return true
		}
	}
	return false
}

// mayStart reports whether nothing is stopping a node that waits for a slot or a lock.
func (n *node) mayStart() bool {
	return n.stop.Mode < plan.Cancel && !n.mustSkip() && !n.inSkippedGroup()
}

func (r *Run) skip(n *node) {
	outcome := skippedBy(n.parent.stop)
	r.emit(n, Record{Type: Ended, Outcome: &outcome})
}

func skippedBy(stop plan.Stop) plan.Outcome {
	return plan.Skip(plan.ReasonStopping, "not started: %s", cmp.Or(stop.Message, stop.Reason))
}

// stoppedOrFailed returns the outcome of a stopped child. If a task inside a cancelled child had already failed, it
// reports that failure.
func stoppedOrFailed(stop plan.Stop, outcome plan.Outcome) plan.Outcome {
	at := slices.IndexFunc(outcome.Tasks, func(task plan.Task) bool { return task.State == plan.Failed })
	if at < 0 || stop.State != plan.Cancelled {
		return stoppedBy(stop, outcome)
	}
	failure := plan.Fail(plan.ReasonFailed, "task %q failed", outcome.Tasks[at].Name)
	failure.Tasks = outcome.Tasks
	return failure
}

func stoppedBy(stop plan.Stop, outcome plan.Outcome) plan.Outcome {
	return plan.Outcome{State: stop.State, Reason: stop.Reason, Message: stop.Message, Results: outcome.Results}
}
