package engine

import (
	"time"

	"weft.dev/weft/internal/core/plan"
)

// advance makes the node's next decision, if one is due. It is always safe to call.
func (r *Run) advance(n *node) {
	switch {
	case n.discarded, n.phase == ended, n.inSkippedGroup():
	case n.phase == waiting:
		if n.ready() {
			r.openOrEnd(n)
		}
	case n.mustSkip():
		r.skip(n)
	case n.group != nil:
		r.advanceGroup(n)
	// No worker has the call yet, so it has not begun.
	case n.awaitsWorker() && n.parent != nil && n.isDrained() && !n.WhileDraining && !n.Cleanup && n.stop.Mode < plan.Cancel:
		r.postpone(n, "no worker had taken it")
	case n.runsChild():
		r.stopIfUnused(n)
	case n.stop.Mode >= plan.Cancel:
		r.finishAttempt(n, plan.Outcome{State: plan.Cancelled})
	case n.phase == betweenAttempts:
		if !r.now.Before(n.deadline) {
			r.emitOrSuspend(n, Record{Type: Opened})
		}
	default:
		r.advanceLeaf(n)
	}
}

// openOrEnd handles a node whose dependencies have ended. It opens the first attempt, unless a stop or a kept success
// ends the node first.
func (r *Run) openOrEnd(n *node) {
	switch {
	case n.mustSkip():
		r.skip(n)
	case n.group == nil && n.stop.Mode >= plan.Cancel:
		r.finishAttempt(n, plan.Outcome{State: plan.Cancelled})
	case r.shouldDeferJoin(n):
		r.deferJoin(n)
	case n.keptSuccess != nil && r.whyNotKept(n) == "":
		r.emit(n, Record{Type: SuccessKept})
		r.callDecide(n)
	case n.parent != nil && r.Paused():
		r.suspend(n)
	default:
		// This also happens while a timeout is being checked: a node that is skipped or only computes ends at once,
		// and its group may then have ended in time.
		r.emit(n, Record{Type: Opened})
	}
}

// advanceLeaf advances an open node that is not a group and has no running child.
func (r *Run) advanceLeaf(n *node) {
	switch body := n.body.(type) {
	case plan.Outcome:
		r.finishAttempt(n, body)
		if body.Reason == plan.ReasonLimitExceeded {
			r.stopRunAtLimit(n, body)
		}
	case plan.Reusable:
		r.checkReuse(n, body)
	case plan.WithLocks:
		r.advanceLocks(n)
	case plan.Gate:
		r.advanceGate(n, body)
	case plan.Child:
		if n.blockedIn == nil {
			r.launchOrQueue(n, false)
		}
	}
}

func (r *Run) applyOpened(n *node) {
	n.phase, n.opened, n.deadline = open, millis(r.now), time.Time{}
	if n.Configure != nil {
		n.Timeout, n.Review = n.Configure(scope{n.parent})
	}
	r.armTimeout(n, n.Timeout)
	r.endPostponement(n)
	n.inheritLineage()
	if n.parent != nil {
		n.parent.group.dequeueReopened(n)
	}
	if n.group != nil {
		r.restartGroup(n)
		return
	}
	var siblings plan.Scope
	if n.parent != nil {
		siblings = scope{n.parent}
	}
	r.enterBody(n, n.Start(siblings, n.tries))
}

// enterBody makes body the node's current body, and sets up what that body needs.
func (r *Run) enterBody(n *node, body plan.Body) {
	n.body = body
	r.schedule(n)
	switch body := body.(type) {
	case plan.Lookup:
		r.enterLookup(n, body)
	case plan.Reusable:
		if n.reuse != nil {
			r.enterBody(n, body.Then)
		}
	case plan.WithLocks:
		r.enterLocks(n, body)
	case plan.Group:
		r.enterGroup(n, body)
	}
}

// maxResultDepth keeps a journal's line well within the 10,000 levels that JSON's decoder reads back.
const maxResultDepth = 1000

// finishAttempt ends the node's attempt. That ends the node too, unless the plan's Review asks for another attempt.
func (r *Run) finishAttempt(n *node, outcome plan.Outcome) {
	r.reviewAttempt(n, n.adjustForStop(r.limitResultSize(outcome)), nil)
}

// adjustForStop returns the outcome to record for an attempt that ended while the node or its group was stopping.
func (n *node) adjustForStop(outcome plan.Outcome) plan.Outcome {
	switch {
	// Tekton reports a child PipelineRun that was stopped gracefully as failed. Count it as cancelled.
	case n.stop.State == "" && n.runsChild() && !n.isFinally && n.parent != nil && n.parent.stop.IsGraceful() && outcome.Reason == plan.ReasonCancelled:
		outcome.State = plan.Cancelled
	case n.stop.State == "", n.stop.IsGraceful() && !n.wasInterrupted(outcome):
	case n.runsChild() && outcome.Reason == plan.ReasonAbandoned:
		outcome.State = n.stop.State
	// A child that succeeded before the cancel reached it keeps its success.
	case n.group != nil || outcome.State != plan.Succeeded:
		outcome = stoppedOrFailed(n.stop, outcome)
	}
	return outcome
}

// limitResultSize replaces an outcome whose results are too large with a failure.
func (r *Run) limitResultSize(outcome plan.Outcome) plan.Outcome {
	if size := plan.MapOf(outcome.Results).Size(); size > r.config.MaxValueBytes {
		return plan.Fail(plan.ReasonLimitExceeded,
			"its results take %d bytes, over max-value-bytes (%d); pass large data as files", size, r.config.MaxValueBytes)
	}
	return outcome
}

func limitResultDepth(outcome plan.Outcome) plan.Outcome {
	if plan.MapOf(outcome.Results).Depth() > maxResultDepth {
		return plan.Fail(plan.ReasonLimitExceeded, "its results nest deeper than %d levels; flatten them, or pass them through a workspace", maxResultDepth)
	}
	return outcome
}

// reviewAttempt is the second half of finishAttempt. It calls the plan's Review, and records the end of the attempt or of the node.
func (r *Run) reviewAttempt(n *node, outcome plan.Outcome, logs []StepLog) {
	review := plan.Review{Outcome: outcome}
	// A service that failed after it was ready has lost its state and its address, so neither it nor its users can just try again.
	lostService := n.service != starting || n.stop.Reason == plan.ReasonServiceFailed
	if n.Review != nil && !n.reused() && !lostService && (outcome.State == plan.Succeeded || outcome.State == plan.Failed) {
		tries := n.tries
		if n.firstLaunched != 0 {
			tries.Elapsed = r.now.Sub(n.firstLaunched.Time())
		}
		review = n.Review(outcome, tries)
	}
	outcome = limitResultDepth(review.Outcome)
	outcome.Tasks = nil
	if review.Again && n.stop.State != plan.Cancelled {
		record := r.endRecord(n, AttemptEnded, outcome)
		record.Until, record.Logs = millis(r.now.Add(review.Wait)), logs
		r.emit(n, record)
		return
	}
	if review.Again {
		outcome = stoppedBy(n.stop, outcome)
	}
	child, record := n.child, r.endRecord(n, Ended, outcome)
	record.Logs = logs
	r.emit(n, record)
	if outcome.State == plan.Succeeded && n.reuse != nil && n.reuse.cached != nil {
		r.offerToCache(n, child)
	}
	r.callDecide(n)
}

// closeAttempt frees the attempt's slot and locks, and counts it in the node's tries.
func (r *Run) closeAttempt(n *node, outcome *plan.Outcome) {
	if outcome.Reason == plan.ReasonAbandoned && n.runsChild() {
		r.trackAbandoned(n)
	}
	r.endPostponement(n)
	r.clearBlocked(n)
	r.closeTicket(n)
	n.stopServing()
	if n.child != "" {
		r.endExecution(n, outcome)
		r.forgetChild(n)
	}
	if n.phase == open && outcome.State != plan.Skipped {
		n.tries.Total++
		n.tries.Failed++
		if outcome.State == plan.Succeeded {
			n.tries.Succeeded++
			n.tries.Failed = 0
		}
	}
	n.outcome, n.body, n.deadline, n.closed, n.service = outcome, nil, time.Time{}, millis(r.now), starting
}

func (r *Run) applyAttemptEnded(n *node, outcome *plan.Outcome, until time.Time) {
	if n.parent == nil {
		r.retries = append(r.retries, PastAttempt{Outcome: *outcome, Start: n.opened.timeIfSet(), End: r.now})
	}
	r.closeAttempt(n, outcome)
	r.discardGroup(n, outcome.State != plan.Succeeded)
	n.phase, n.stop, n.started = betweenAttempts, plan.Stop{}, true
	r.setDeadline(n, until)
	r.schedule(n)
}

func (r *Run) applyEnded(n *node, outcome *plan.Outcome) {
	switch outcome.State {
	case plan.Skipped:
		r.discardGroup(n, false)
	case plan.Succeeded:
		n.dropPlan()
		fallthrough
	default:
		r.markGroupsStarted(n)
	}
	r.count(n, -1)
	r.closeAttempt(n, outcome)
	n.finishLineage()
	n.phase = ended
	r.count(n, +1)
	if outcome.State == plan.Failed && (n.group == nil || n.group.failed == 0) {
		r.failures = append(r.failures, n)
	}
	if n.parent != nil {
		r.partEnded(n)
	}
}
