package engine

import (
	"time"

	"weft.dev/weft/internal/core/plan"
)

// advance makes the node's next decision, if one is due. It is always safe to call.
func (r *Run) advance(n *node) {
	switch {
	case n.discarded, n.phase == ended, n.inBarredGroup():
	case n.phase == waiting:
		if n.ready() {
			r.begin(n)
		}
	case n.barred():
		r.skip(n)
	case n.group != nil:
		r.advanceGroup(n)
	case n.runsChild():
	case n.stop.Mode >= plan.Cancel:
		r.conclude(n, plan.Outcome{State: plan.Cancelled})
	case n.phase == resting:
		if !r.now.Before(n.deadline) && !r.park(n) {
			r.emit(n, Record{Type: Opened})
		}
	default:
		r.advanceLeaf(n)
	}
}

func (r *Run) begin(n *node) {
	switch {
	case n.barred():
		r.skip(n)
	case n.group == nil && n.stop.Mode >= plan.Cancel:
		r.conclude(n, plan.Outcome{State: plan.Cancelled})
	case r.deferJoin(n):
	case n.earlier != nil && r.doubtOfEarlier(n) == "":
		r.emit(n, Record{Type: Kept})
		r.decide(n)
	// An overdue run still opens nodes, since one that is skipped or only computes ends at once.
	case n.parent == nil || !r.Paused() || !r.park(n):
		r.emit(n, Record{Type: Opened})
	}
}

func (r *Run) advanceLeaf(n *node) {
	switch body := n.body.(type) {
	case plan.Outcome:
		r.conclude(n, body)
		if body.Reason == plan.ReasonLimitExceeded {
			r.haltAtLimit(n, body)
		}
	case plan.Reusable:
		r.recall(n, body)
	case plan.WithLocks:
		r.advanceHold(n)
	case plan.Gate:
		r.advanceGate(n, body)
	case plan.Child:
		if n.stalledOn == nil {
			r.launchOrQueue(n, false)
		}
	}
}

func (r *Run) applyOpened(n *node) {
	n.phase, n.opened, n.deadline = open, millis(r.now), time.Time{}
	r.limit(n, n.Timeout)
	r.endPostponement(n)
	n.takeInputs()
	if n.parent != nil {
		n.parent.group.admit(n)
	}
	if n.group != nil {
		r.revive(n)
		return
	}
	var siblings plan.Scope
	if n.parent != nil {
		siblings = scope{n.parent}
	}
	r.install(n, n.Start(siblings, n.tries))
}

// install makes body the node's present body.
func (r *Run) install(n *node, body plan.Body) {
	n.body = body
	r.schedule(n)
	switch body := body.(type) {
	case plan.Lookup:
		r.ask(n, body)
	case plan.Reusable:
		if n.recalled != nil {
			r.install(n, body.Then)
		}
	case plan.WithLocks:
		r.installHold(n, body)
	case plan.Group:
		r.installGroup(n, body)
	}
}

// maxResultDepth keeps a journal's line well within the 10,000 levels that JSON's decoder reads back.
const maxResultDepth = 1000

// conclude ends the node's attempt, and the node unless its Review asks for another.
func (r *Run) conclude(n *node, outcome plan.Outcome) {
	r.closeWith(n, n.underStop(r.bounded(outcome)))
}

// underStop gives an attempt's outcome as the stop of the node, or of its group, leaves it.
func (n *node) underStop(outcome plan.Outcome) plan.Outcome {
	switch {
	// Tekton fails a PipelineRun that was stopped gracefully.
	case n.stop.State == "" && n.runsChild() && !n.final && n.parent != nil && n.parent.stop.IsGraceful() && outcome.Reason == plan.ReasonCancelled:
		outcome.State = plan.Cancelled
	case n.stop.State == "", n.stop.IsGraceful() && !n.cutShort(outcome):
	case n.runsChild() && outcome.Reason == plan.ReasonAbandoned:
		outcome.State = n.stop.State
	// A child that succeeded before the cancel reached it did its work.
	case n.group != nil || outcome.State != plan.Succeeded:
		outcome = stoppedOrFailed(n.stop, outcome)
	}
	return outcome
}

func (r *Run) bounded(outcome plan.Outcome) plan.Outcome {
	if size := plan.MapOf(outcome.Results).Size(); size > r.config.MaxValueBytes {
		return plan.Fail(plan.ReasonLimitExceeded,
			"its results take %d bytes, over max-value-bytes (%d); pass large data through a workspace", size, r.config.MaxValueBytes)
	}
	return outcome
}

// closeWith is conclude for an outcome that no stop may change.
func (r *Run) closeWith(n *node, outcome plan.Outcome) {
	review := plan.Review{Outcome: outcome}
	if n.Review != nil && !n.reused() && (outcome.State == plan.Succeeded || outcome.State == plan.Failed) {
		tries := n.tries
		if n.firstLaunched != 0 {
			tries.Elapsed = r.now.Sub(n.firstLaunched.Time())
		}
		review = n.Review(outcome, tries)
	}
	outcome = review.Outcome
	outcome.Tasks = nil
	if plan.MapOf(outcome.Results).Depth() > maxResultDepth {
		outcome = plan.Fail(plan.ReasonLimitExceeded, "its results nest deeper than %d levels; flatten them, or pass them through a workspace", maxResultDepth)
	}
	if review.Again && n.stop.State != plan.Cancelled {
		r.emit(n, Record{Type: Rested, Outcome: &outcome, Until: millis(r.now.Add(review.Wait))})
		return
	}
	if review.Again {
		outcome = stoppedBy(n.stop, outcome)
	}
	child, launched := n.child, n.launched
	r.emit(n, Record{Type: Ended, Outcome: &outcome})
	if outcome.State == plan.Succeeded && n.recalled != nil && n.recalled.cached != nil {
		r.offerToCache(n, child, launched)
	}
	r.decide(n)
}

// closeAttempt frees what the attempt held, and counts it.
func (r *Run) closeAttempt(n *node, outcome *plan.Outcome) {
	if outcome.Reason == plan.ReasonAbandoned && n.runsChild() {
		r.abandon(n)
	}
	r.endPostponement(n)
	r.unstall(n)
	r.closeTicket(n)
	if n.child != "" {
		r.endExecution(n, outcome)
		r.release(n)
	}
	if n.phase == open && outcome.State != plan.Skipped {
		n.tries.Total++
		n.tries.Failed++
		if outcome.State == plan.Succeeded {
			n.tries.Succeeded++
			n.tries.Failed = 0
		}
	}
	n.outcome, n.body, n.deadline = outcome, nil, time.Time{}
}

func (r *Run) applyRested(n *node, outcome *plan.Outcome, until time.Time) {
	if n.parent == nil {
		r.retries = append(r.retries, PastAttempt{Outcome: *outcome, Start: n.opened.timeIfSet(), End: r.now})
	}
	r.closeAttempt(n, outcome)
	r.dropGroup(n, outcome.State != plan.Succeeded)
	n.phase, n.stop, n.begun = resting, plan.Stop{}, true
	r.setDeadline(n, until)
	r.schedule(n)
}

func (r *Run) applyEnded(n *node, outcome *plan.Outcome) {
	switch outcome.State {
	case plan.Skipped:
		r.dropGroup(n, false)
	case plan.Succeeded:
		n.forgetPlan()
		fallthrough
	default:
		r.commence(n)
	}
	r.count(n, -1)
	r.closeAttempt(n, outcome)
	n.closeLineage()
	n.phase = ended
	r.count(n, +1)
	if outcome.State == plan.Failed && (n.group == nil || n.group.failed == 0) {
		r.failures = append(r.failures, n)
	}
	if n.parent != nil {
		r.partEnded(n)
	}
}
