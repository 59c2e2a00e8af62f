package engine

import (
	"weft.dev/weft/internal/core/plan"
)

// Event is something that happened outside the engine. An event that repeats, or comes too late, changes nothing.
type Event interface{ handle(*Run) }

// Created reports the UID of a launched child.
type Created struct{ Child, UID string }

func (e Created) handle(r *Run) {
	if n := r.live[e.Child]; n != nil && n.launches.uid == "" {
		r.emit(n, Record{Type: UIDStored, UID: e.UID})
	}
}

// Finished reports that a child has ended and that its pods have stopped.
type Finished struct {
	Child   string
	Outcome plan.Outcome
	// ByItself is set if the child ended before any cancel reached it.
	ByItself bool
	// Pending is what its pod was waiting for at the end, if it had not started.
	Pending string
	// Logs are the ends of its steps' logs, if it did not succeed.
	Logs []StepLog
}

func (e Finished) handle(r *Run) {
	n := r.live[e.Child]
	if n == nil || !n.runsChild() {
		return
	}
	outcome := r.limitResultSize(withResults(e.Outcome, r.received[n.child]))
	// A child can fail, and the timeout then pass while its pod is still being stopped. Report the failure, not the timeout.
	switch {
	case n.Service:
		outcome = r.serviceOutcome(n, e)
	case !e.ByItself || n.stop.Reason != plan.ReasonTimedOut:
		outcome = n.adjustForStop(outcome)
	}
	if e.Pending != "" && (outcome.Reason == plan.ReasonTimedOut || outcome.Reason == plan.ReasonCancelled) {
		outcome.Message += "; a pod was still waiting: " + e.Pending
	}
	r.reviewAttempt(n, outcome, r.logsToKeep(n, outcome, e.Logs))
}

// StopChild stops the node of a child that can no longer succeed, such as one that has outlived its own timeout.
type StopChild struct {
	Child string
	Stop  plan.Stop
}

func (e StopChild) handle(r *Run) {
	if n := r.live[e.Child]; n != nil && n.runsChild() && n.stop.Mode < plan.Cancel {
		r.failUsers(n, e.Stop.Message)
		r.stopNode(n, e.Stop)
	}
}

// Progressed lists the tasks that have ended so far inside a running child.
type Progressed struct {
	Child string
	Tasks []plan.Task
}

func (e Progressed) handle(r *Run) {
	n := r.live[e.Child]
	if n == nil || n.parent == nil || n.stop.Mode >= plan.Cancel {
		return
	}
	if child, ok := n.body.(plan.Child); ok && child.OnTaskCompleted != nil {
		r.stopNode(n.parent, child.OnTaskCompleted(e.Tasks))
	}
}

// Answered reports the answer to a look-up, as JSON.
type Answered struct {
	Request plan.Request
	Answer  []byte
}

func (e Answered) handle(r *Run) {
	if _, requested := r.lookupWaiters[e.Request]; requested && r.root.phase != ended {
		r.emit(r.root, Record{Type: AnswerStored, Request: e.Request, Answer: e.Answer})
	}
}

// Unanswered fails the nodes that wait for a look-up. A later attempt makes the request again.
type Unanswered struct {
	Request plan.Request
	Outcome plan.Outcome
}

func (e Unanswered) handle(r *Run) {
	waiters := r.lookupWaiters[e.Request]
	delete(r.lookupWaiters, e.Request)
	for _, n := range waiters {
		if n.awaits(e.Request) {
			r.finishAttempt(n, e.Outcome)
		}
	}
}

// StopRun stops the whole run.
type StopRun struct{ Stop plan.Stop }

func (e StopRun) handle(r *Run) { r.stopNode(r.root, e.Stop) }
