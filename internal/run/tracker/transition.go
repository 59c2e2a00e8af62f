package tracker

import (
	"cmp"
	"fmt"
	"time"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube/backoff"
	"weft.dev/weft/internal/run/child"
)

// Event is something that was learned of a child, or is asked of it.
type Event interface{ apply(*transition) }

// Apply returns the child's next state, and the events that the change causes for the engine.
func (s State) Apply(event Event, env Env) (State, []engine.Event) {
	if s.Phase == Finished {
		return s, nil
	}
	t := transition{State: s, Env: env}
	event.apply(&t)
	return t.State, t.report
}

type transition struct {
	State
	Env
	report []engine.Event
}

// Observed is the status of the object that has the child's name. Unless Live is set it is from an informer, and may be
// stale. A stale status can show that the child has ended, but not that it is lost.
type Observed struct {
	Status child.Status
	Live   bool
}

func (e Observed) apply(t *transition) {
	seen := e.Status
	switch isChild := seen.UID == t.UID || t.UID == "" && seen.Owner.UID == t.Run; {
	case !isChild && e.Live:
		NotFound{}.apply(t)
		return
	case !isChild:
		NotCached{}.apply(t)
		return
	case e.Live:
		t.NeedsGet = false
		t.pollAgain()
	}
	if t.Phase >= Deleting {
		t.Seen.Deleted, t.Seen.Finalizers = t.Seen.Deleted || seen.Deleted, seen.Finalizers
		return
	}
	if t.UID == "" {
		t.UID, t.NeedsGet = seen.UID, false
		if t.CreateInFlightUntil.IsZero() {
			t.TimeoutFrom = t.Now // it was created just now
		}
		t.report = append(t.report, engine.Created{Child: t.Name, UID: string(seen.UID)})
		t.enter(Running)
		if !t.StoppingSince.IsZero() {
			t.enter(Cancelling)
		}
	}
	if t.Phase == Running && seen.Failing.State != t.Seen.Failing.State {
		t.Since = t.Now
	}
	if seen.Timeout == 0 || !seen.Started.Equal(t.Seen.Started) {
		t.TimeoutFrom = t.timeoutFrom(seen)
	}
	recreated := seen.Instance != "" && t.Seen.Instance != "" && seen.Instance != t.Seen.Instance
	seen.Instance = cmp.Or(seen.Instance, t.Seen.Instance)
	if seen.AgentStep() != t.Seen.AgentStep() && t.Phase == Running {
		t.Link.FailingSince, t.Backoff, t.Waiting = time.Time{}, backoff.Backoff{}, ""
	}
	t.Seen = seen

	switch {
	case recreated && seen.Done():
		t.finish(t.recreatedOutcome())
	case recreated:
		t.delete(t.recreatedOutcome())
	case seen.Done():
		t.end()
	case seen.Deleted && e.Live:
		t.terminate(t.lostOutcome())
	case seen.Deleted:
		t.NeedsGet = true
	case t.Service != NoService && t.Phase == Running && seen.EndedSidecar != "":
		t.report = append(t.report, engine.StopChild{Child: t.Name, Stop: plan.Stop{Mode: plan.Cancel, State: plan.Failed, Reason: plan.ReasonFailed, Message: seen.EndedSidecar}})
		t.Backoff = t.Backoff.Failed(t.Now)
	case e.Live:
		t.checkDeadlines()
	}
}

// timeoutFrom returns when the child's timeout began to count. The child's start time is by Tekton's clock, which may be
// skewed, so it is clamped to the times that this controller has seen itself.
func (t *transition) timeoutFrom(seen child.Status) time.Time {
	switch {
	case seen.Timeout == 0, seen.Started.After(t.Now):
		return t.Now
	case seen.Started.After(t.TimeoutFrom):
		return seen.Started
	default:
		return t.TimeoutFrom
	}
}

// end chooses the next phase of a child that has ended.
func (t *transition) end() {
	t.Log.Due = t.keepsLogs(t.Env) && t.Seen.Outcome.State != plan.Succeeded && (t.Kind == children.PipelineRun || t.Seen.Steps.Current != "")
	switch seen := t.Seen; {
	case t.Log.Due, seen.FailedPod.Name != "", seen.Kind == children.PipelineRun && seen.Outcome.State == plan.Failed:
		t.Outcome, t.NeedsGet = seen.Outcome, false
		t.enter(Diagnosing)
	// The other cluster's agent is too old to report the end of the run that it began. Delete the run, or it would go on
	// after its locks are released.
	case t.isRemote() && seen.Outcome.Reason == plan.ReasonChildRefused:
		t.delete(seen.Outcome)
	case seen.PodsMayLive:
		t.terminate(seen.Outcome)
	default:
		t.finish(seen.Outcome)
	}
}

// checkDeadlines stops a child that is past its timeout, or has ignored a cancel. It needs a live read, since a stale
// cache would time out a child that ended in time.
func (t *transition) checkDeadlines() {
	switch {
	case t.Phase == Cancelled && t.passed(t.unresponsiveAt(t.Env)):
		t.delete(t.unresponsiveOutcome())
	case t.Phase == Running && t.passed(t.workEndsAt()):
		t.timeOut(fmt.Sprintf("timed out after %s", t.Link.Timeout))
	case t.Phase != Running || !t.passed(t.overdueAt(t.Env)):
	case t.Seen.Failing.State != "":
		t.delete(t.Seen.Failing)
	default:
		t.timeOut(fmt.Sprintf("timed out after %s, and Tekton did not end %s; see its events", t.Seen.Timeout, t.subject()))
	}
}

// timeOut has the engine journal the cause, and then cancel the child.
func (t *transition) timeOut(message string) {
	t.report = append(t.report, engine.StopChild{Child: t.Name, Stop: plan.Stop{Mode: plan.Cancel, State: plan.Failed, Reason: plan.ReasonTimedOut, Message: message}})
}

// NotCached says that the informer lacks the child. A watch can miss one that was deleted while it was down, or relabelled.
type NotCached struct{}

func (NotCached) apply(t *transition) {
	if t.UID != "" && t.Phase < Deleting {
		t.NeedsGet = true
	}
}

// GetRequested asks for the child to be read from the API server.
type GetRequested struct{}

func (GetRequested) apply(t *transition) {
	if t.Phase < Deleting && (t.UID != "" || !t.CreateInFlightUntil.IsZero()) {
		t.NeedsGet = true
	}
}

// NotFound says that a live read did not find the child.
type NotFound struct{}

func (NotFound) apply(t *transition) {
	t.NeedsGet = false
	switch settled := !t.Now.Before(t.CreateInFlightUntil); {
	case t.Phase == Creating && settled:
		t.CreateInFlightUntil = time.Time{}
	case t.Phase == Creating, t.Phase == Withdrawing && !settled:
	case t.isRemote() && t.Phase == Withdrawing, t.Phase == Terminating:
		t.finish(t.Outcome)
	case t.Phase == Withdrawing:
		// A child with no finalizer, as an older release made them, may have come and gone and left a pod.
		t.terminate(t.Outcome)
	case t.isRemote():
		t.finish(t.lostOutcome())
	default:
		t.Seen.Deleted, t.Seen.Finalizers = true, nil
		t.terminate(t.lostOutcome())
	}
}

// Rejected says that the child can never be created.
type Rejected struct{ Outcome plan.Outcome }

func (e Rejected) apply(t *transition) { t.withdraw(e.Outcome) }

// CreateFailed says that a Create failed, and that another may succeed.
type CreateFailed struct {
	Why string
	// MayBeStored is set unless the API server has said that it stored nothing.
	MayBeStored bool
}

func (e CreateFailed) apply(t *transition) {
	CallFailed{Why: e.Why}.apply(t)
	switch {
	case e.MayBeStored:
		t.CreateInFlightUntil = t.Now.Add(child.MaxCreateInFlight)
	case !t.CreateInFlightUntil.IsZero():
		// A full quota answers before the name is checked, so only a read can show that the earlier Create was not stored.
		t.NeedsGet = t.passed(t.CreateInFlightUntil)
	case t.passed(t.Since.Add(postponeAfter)):
		t.report = append(t.report, engine.NotCreated{Child: t.Name, Why: e.Why})
	}
}

// CallFailed says that the call that was due failed, and is to be tried again.
type CallFailed struct{ Why string }

func (e CallFailed) apply(t *transition) {
	t.Backoff, t.Waiting = t.Backoff.Failed(t.Now), e.Why
	// An abort must end the run even if the API server does not answer.
	if t.Aborted && (t.Phase == Diagnosing || t.Phase == Withdrawing) {
		t.finish(t.Outcome)
	}
}

// QuotaFreed ends the back-off of a child that waits for a quota.
type QuotaFreed struct{}

func (QuotaFreed) apply(t *transition) {
	if t.Phase == Creating {
		t.Backoff = backoff.Backoff{}
	}
}

// DrainAnswered says that the child has been told to start nothing more.
type DrainAnswered struct{}

func (DrainAnswered) apply(t *transition) { t.Drainable, t.Waiting = false, "" }

// CancelRequested says that the engine has cancelled the child.
type CancelRequested struct{}

func (CancelRequested) apply(t *transition) {
	t.StoppingSince = cmp.Or(t.StoppingSince, t.Now)
	switch t.Phase {
	case Creating:
		t.withdraw(plan.Outcome{State: plan.Cancelled, Reason: plan.ReasonCancelled, Message: "cancelled before it was created"})
	case Running:
		t.Log.Due = t.keepsLogs(t.Env)
		t.enter(Cancelling)
	default:
	}
}

// CancelAnswered says that the API server took the cancel, or refused it for good.
type CancelAnswered struct{ Refused bool }

func (e CancelAnswered) apply(t *transition) {
	if e.Refused {
		t.delete(t.unresponsiveOutcome())
	} else {
		t.enter(Cancelled)
	}
}

// DeleteAnswered says that the child's deletion has begun.
type DeleteAnswered struct{}

func (DeleteAnswered) apply(t *transition) {
	t.Seen.Deleted = true
	t.terminate(t.Outcome)
}

// Diagnosed carries a failure with all that is known of its cause. Unless it is Settled, a later read may show more.
type Diagnosed struct {
	Outcome plan.Outcome
	Settled bool
}

func (e Diagnosed) apply(t *transition) {
	switch {
	case !e.Settled && !t.Aborted && !t.passed(t.Since.Add(diagnosisTimeout)):
		t.pollAgain()
	case t.Seen.PodsMayLive:
		t.terminate(e.Outcome)
	default:
		t.finish(e.Outcome)
	}
}

// PodsListed names a pod or a task of a Terminating child that may still run, if there is one.
type PodsListed struct{ Running string }

func (e PodsListed) apply(t *transition) {
	switch {
	// An abort must end the run even if a pod cannot stop, as on a node that is cut off.
	case t.Aborted:
		t.finish(t.Outcome)
	case e.Running != "":
		t.QuietSince, t.Waiting = time.Time{}, "waiting for "+e.Running+" to stop"
	// Tekton acts on its caches, so it can still create a TaskRun or a pod for a child that has just been deleted. Check
	// again after quietFor.
	case t.isLost() && t.QuietSince.IsZero():
		t.QuietSince, t.Waiting = t.Now, "waiting for Tekton to let go of "+t.subject()
	case !t.isLost() || t.passed(t.QuietSince.Add(quietFor)):
		t.finish(t.Outcome)
	}
}

// GaveUp says that the child's cluster has not confirmed its stop in time.
type GaveUp struct{}

func (GaveUp) apply(t *transition) {
	outcome := plan.Fail(plan.ReasonAbandoned,
		"cluster %s did not confirm that %s has stopped; it may still run there, until that cluster's agent is back", t.Cluster, t.Name)
	if t.Phase >= Deleting {
		outcome.Message += "; it was being stopped because " + t.Outcome.Message
	}
	t.finish(outcome)
}

func (t *transition) enter(phase Phase) {
	t.Phase, t.Since, t.Backoff, t.Waiting = phase, t.Now, backoff.Backoff{}, ""
	t.noteRemoteStop()
}

// pollAgain follows a call that succeeded, and spaces out the next.
func (t *transition) pollAgain() {
	t.Backoff = backoff.Backoff{Until: t.Now.Add(pollEvery)}
	if t.Phase != Withdrawing {
		t.Waiting = ""
	}
	t.noteRemoteStop()
}

func (t *transition) noteRemoteStop() {
	if t.isRemote() && t.Phase > Running && t.Phase < Finished {
		t.StoppingSince = cmp.Or(t.StoppingSince, t.Now)
		t.Waiting = fmt.Sprintf("waiting for cluster %s to stop %s", t.Cluster, t.Name)
	}
}

// withdraw ends a child that was never seen to exist. If a Create is in flight, it waits in Withdrawing first.
func (t *transition) withdraw(outcome plan.Outcome) {
	if t.CreateInFlightUntil.IsZero() {
		t.finish(outcome)
		return
	}
	t.enter(Withdrawing)
	t.Outcome, t.NeedsGet = outcome, true
	t.Waiting = "waiting until an unanswered Create of " + t.subject() + " can no longer land"
}

func (t *transition) delete(outcome plan.Outcome) {
	t.Outcome, t.NeedsGet, t.Log.Due = outcome, false, false
	t.enter(Deleting)
}

func (t *transition) terminate(outcome plan.Outcome) {
	t.Outcome, t.NeedsGet, t.Log.Due = outcome, false, false
	t.enter(Terminating)
}

func (t *transition) finish(outcome plan.Outcome) {
	t.Outcome, t.NeedsGet, t.Log.Due = outcome, false, false
	t.enter(Finished)
	t.report = append(t.report, engine.Finished{
		Child: t.Name, Outcome: t.Seen.ExplainFromLogs(outcome, t.Log.Tails), ByItself: t.Seen.Done() && !t.Seen.Cancelling, Logs: t.Log.Tails,
	})
}

// passed is false for the zero time, which stands for never.
func (t *transition) passed(at time.Time) bool { return !at.IsZero() && !t.Now.Before(at) }

func (s State) lostOutcome() plan.Outcome {
	return plan.Fail(plan.ReasonChildLost, "%s was deleted before it finished", s.subject())
}

func (s State) recreatedOutcome() plan.Outcome {
	return plan.Fail(plan.ReasonChildLost, "%s was deleted on cluster %s, and made again, before it finished", s.Name, s.Cluster)
}

func (s State) unresponsiveOutcome() plan.Outcome {
	return plan.Fail(plan.ReasonChildLost, "%s did not end when it was cancelled, so it was deleted", s.subject())
}
