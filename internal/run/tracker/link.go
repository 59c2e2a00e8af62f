package tracker

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/link"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube/backoff"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/podio"
)

const (
	// forbiddenPatience lets a step that has nothing to send end by itself, so that it needs no right.
	forbiddenPatience = 10 * time.Second
	// linkPatience is how long dials may fail in a row. It outlasts the restart of a kubelet or an API server.
	linkPatience = 5 * time.Minute
)

// LinkState is what is known of a child's link. The tracker dials for as long as the TaskRun's status shows the child in
// an added step, and the agent says what it needs. So a new leader, or a pod that Tekton made again, needs no special case.
type LinkState struct {
	// Inputs and Results say which of the two added steps may wait for the controller.
	Inputs, Results bool
	// Timeout is that of plan.Link.
	Timeout time.Duration
	// Unstored is the digest of the results that the engine has been sent. It becomes Stored once the journal has them,
	// and only then may the step be released.
	Unstored, Stored string
	// InputsSent is when the first added step stopped waiting for the controller, if this leader saw that.
	InputsSent time.Time
	// FailingSince is when the first of the latest failed dials ended.
	FailingSince time.Time
}

func (s State) atLinkedStep() bool {
	step := s.Seen.AgentStep()
	return step == data.InputsStep && s.Link.Inputs || step == data.OutputsStep && s.Link.Results
}

func (s State) needsDial() bool { return s.Link.Unstored == "" && s.atLinkedStep() }

// deadline returns when the task times out, if Tekton was given a longer timeout. Zero means never.
func (s State) deadline() time.Time {
	// A step's end is cut to the second.
	fetched := s.Seen.Steps.InputsEnded.Add(time.Second)
	switch {
	case s.Link.Timeout == 0 || s.Seen.Timeout == 0:
		return time.Time{}
	case s.Seen.Started.IsZero():
		return s.TimeoutFrom.Add(s.Link.Timeout + startMargin)
	case !s.Link.InputsSent.IsZero():
		return s.Link.InputsSent.Add(s.Link.Timeout)
	case s.Link.Inputs && fetched.After(s.TimeoutFrom):
		return fetched.Add(s.Link.Timeout)
	default:
		return s.TimeoutFrom.Add(s.Link.Timeout)
	}
}

// workEndsAt is the deadline, except in a step that may be waiting for the controller. Only a dial can time out that one.
func (s State) workEndsAt() time.Time {
	if s.atLinkedStep() {
		return time.Time{}
	}
	return s.deadline()
}

func (s State) container() child.Container {
	return child.Container{Pod: s.Seen.Steps.Pod, Name: s.Seen.Steps.Current}
}

// Dialled is the end of an exchange with the agent.
type Dialled struct{ podio.Answer }

func (e Dialled) apply(t *transition) {
	switch {
	case t.Phase != Running:
	case e.Err != nil:
		t.dialFailed(e.Err)
	case e.Digest != "":
		t.Link.Unstored, t.Link.FailingSince, t.Backoff, t.Waiting = e.Digest, time.Time{}, backoff.Backoff{}, ""
		t.report = append(t.report, engine.Received{Child: t.Name, Results: e.Results})
	default:
		// The step needs nothing now. It is moving files, or has ended and its status is behind.
		const soonest = time.Second
		t.Backoff.Delay = max(t.Backoff.Delay, soonest)
		t.Link.FailingSince, t.Backoff, t.Waiting = time.Time{}, t.Backoff.Failed(t.Now), ""
		t.checkTransfer(e.Reply)
	}
}

// checkTransfer times out a step that is still moving files at the task's deadline.
func (t *transition) checkTransfer(reply link.Reply) {
	// A new leader does not know when the last one sent the inputs.
	if reply.InputsSent || reply.Busy && t.Seen.AgentStep() == data.InputsStep && t.Link.InputsSent.IsZero() {
		t.Link.InputsSent = t.Now
	}
	switch deadline := t.deadline(); {
	case !t.passed(deadline):
		t.Backoff.Until = earliest(t.Backoff.Until, deadline)
	case reply.Busy && t.Link.Stored == "":
		t.timeOut(fmt.Sprintf("timed out after %s, while step %s moved its files", t.Link.Timeout, t.Seen.AgentStep()))
	}
}

func (t *transition) dialFailed(err error) {
	if t.Link.FailingSince.IsZero() {
		t.Link.FailingSince = t.Now
	}
	stop, failing := plan.Stop{Mode: plan.Cancel, State: plan.Failed, Reason: plan.ReasonFailed}, t.Now.Sub(t.Link.FailingSince)
	switch {
	case errors.Is(err, link.ErrProtocol):
		stop.Message = fmt.Sprintf("%s: %v", t.subject(), err)
	case apierrors.IsForbidden(err) && failing >= forbiddenPatience:
		stop.Reason, stop.Message = plan.ReasonChildRefused, fmt.Sprintf(
			"it passes large values, for which Weft's controller needs get and create on pods/exec; allow that, or pass them as files: %v", err)
	case failing >= linkPatience:
		stop.Message = fmt.Sprintf("its pod could not be reached through pods/exec for %s, to pass large values: %v", linkPatience, err)
	}
	t.Backoff = t.Backoff.Failed(t.Now)
	// The first failures are usually dials to a step that has just ended, and not worth a note in the status.
	if failing >= pendingShownAfter {
		t.Waiting = fmt.Sprintf("waiting to reach the pod of %s: %v", t.subject(), err)
	}
	if stop.Message != "" {
		t.report = append(t.report, engine.StopChild{Child: t.Name, Stop: stop})
	}
}

// ResultsStored says that the journal has the results that the child sent.
type ResultsStored struct{}

func (ResultsStored) apply(t *transition) { t.Link.Stored, t.Link.Unstored = t.Link.Unstored, "" }

// StillCalling says that a call in the background, which began at Since, has not ended.
type StillCalling struct{ Since time.Time }

func (e StillCalling) apply(t *transition) {
	const soonest, latest = 10 * time.Millisecond, 500 * time.Millisecond
	t.Backoff.Until = t.Now.Add(min(max(t.Now.Sub(e.Since)/4, soonest), latest))
}

// background is a call whose answer has not been taken yet.
type background[T any] struct {
	answer <-chan T
	since  time.Time
}

// poll begins the call unless it has begun, and returns its answer if that has come.
func (b *background[T]) poll(now time.Time, begin func() <-chan T) (answer T, done bool) {
	if b.answer == nil {
		b.answer, b.since = begin(), now
	}
	select {
	case answer = <-b.answer:
		b.answer = nil
		return answer, true
	default:
		return answer, false
	}
}

func (t *Tracker) dial(ctx context.Context, e *entry) {
	answer, done := e.dial.poll(t.Clock.Now(), func() <-chan podio.Answer {
		planned := e.launch.Child.Link
		return t.Pods.Dial(ctx, podio.Dial{
			Namespace: t.namespace, Container: e.container(), Program: planned.Program,
			Request: link.Request{Inputs: planned.Inputs, Stored: e.Link.Stored, MaxValueBytes: t.settings.MaxValueBytes},
		})
	})
	if !done {
		t.apply(e, StillCalling{e.dial.since})
		return
	}
	// If Tekton is behind, the step may have ended long ago.
	if answer.Err != nil && !e.Link.FailingSince.IsZero() && t.Core.HasEnded(ctx, t.namespace, e.container()) {
		answer.Err = nil
	}
	t.apply(e, Dialled{answer})
	if e.Link.Unstored != "" {
		t.received.unreported = append(t.received.unreported, e)
	}
}

// receivedResults lists the children whose results are on their way to the journal. Each waits in unreported until the
// engine's next step, and in storing until the write that follows.
type receivedResults struct{ unreported, storing []*entry }

func (t *Tracker) markResultsStored() {
	for _, e := range t.received.storing {
		t.apply(e, ResultsStored{})
	}
	t.received.storing = nil
}
