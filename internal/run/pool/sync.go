package pool

import (
	"cmp"
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/link"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/podio"
)

const (
	// forbiddenPatience and linkPatience are how long dials may fail in a row. The second outlasts the restart of a kubelet or an API server.
	forbiddenPatience, linkPatience = 10 * time.Second, 5 * time.Minute
	// answerPatience is how long a worker has to act on a cancel or a timeout, before its TaskRun is cancelled.
	answerPatience = 20 * time.Second
)

// Permits says what the run may do now. If one refuses, it arranges for the next pass itself.
type Permits interface {
	MayStart() bool
	// LedSince shows that no other replica had taken the run over by some time. It might have given a worker a call.
	LedSince(time.Time) bool
}

// Sync sends what is due, and returns when to call it again. The records of all events so far must be in the journal.
func (p *Pools) Sync(ctx context.Context, env Env, permits Permits) (wake time.Time) {
	now := p.Clock.Now()
	wakeAt := func(at time.Time) {
		if at.After(now) && (wake.IsZero() || at.Before(wake)) {
			wake = at
		}
	}
	for _, w := range p.workers {
		if seen := p.Children.Seen(w.name); w.uid == "" || seen.Started.IsZero() && seen.Pending != "" {
			w.pendingSince = now
		}
		if deadline, outcome := w.deadline(env); !deadline.IsZero() && !now.Before(deadline) {
			w.stop(outcome)
		} else {
			wakeAt(deadline)
		}
		switch {
		case w.stopping != nil && !w.cancelled && (env.Aborted || permits.LedSince(w.reportedAt)):
			w.cancelled = true
			p.Children.Cancel(w.name)
		case w.stopping != nil:
		case w.link == nil && now.Before(w.dialAt):
			wakeAt(w.dialAt)
		case w.link == nil:
			p.connect(ctx, w)
		case w.linked:
			p.send(w, permits)
		}
		if w.call == nil {
			wakeAt(w.idleSince.Add(idleFor))
		}
		deadline, _ := w.deadline(env)
		wakeAt(deadline)
	}
	// A chain of short calls must not wait for long ones beside it.
	const short = 100 * time.Millisecond
	p.Links.expect(p.count(func(w *worker) bool { return w.call != nil && now.Sub(w.call.sentAt) < short }))
	if len(p.events) > 0 {
		return now
	}
	return wake
}

// deadline returns when a worker's TaskRun must be cancelled unless something happens, and why. Zero means never.
func (w *worker) deadline(env Env) (time.Time, plan.Outcome) {
	cancelled := plan.Outcome{State: plan.Cancelled, Reason: plan.ReasonCancelled, Message: "cancelled"}
	switch c := w.call; {
	case env.Aborted:
		return w.idleSince, cancelled
	case c != nil && !c.cancelledAt.IsZero():
		return c.cancelledAt.Add(answerPatience), cancelled
	case c != nil && w.linked && !c.sentAt.IsZero() && c.split.Call.Timeout > 0:
		return c.sentAt.Add(c.split.Call.Timeout + answerPatience), plan.Fail(plan.ReasonTimedOut, "timed out after %s, and the worker did not stop it", c.split.Call.Timeout)
	// Tekton may be slow to see it end, and a cancel would cost its log.
	case !w.closedAt.IsZero():
		return w.closedAt.Add(linkPatience), cancelled
	// It has run nothing, so it has no log to keep. While the run goes on it gets time to start, and is then closed: a
	// new leader might not see the cancel, and give it a call.
	case !w.hasReported() && !w.adopted && w.link == nil && env.HasEnded(""):
		return w.idleSince, cancelled
	case w.retiring && !w.linked:
		return w.idleSince.Add(idleFor + answerPatience), cancelled
	case !w.failingSince.IsZero():
		return w.failingSince.Add(linkPatience), plan.Fail(plan.ReasonFailed, "its pod could not be reached through pods/exec for %s: %v", linkPatience, w.failure)
	case !w.hasReported() && len(w.shape.queue) > 0 && w.shape.queue[0].split.Call.Timeout > 0:
		return w.pendingSince.Add(max(w.shape.queue[0].split.Call.Timeout, leastStartTimeout)), plan.Fail(plan.ReasonTimedOut, "timed out before it started")
	default:
		return time.Time{}, cancelled
	}
}

func (p *Pools) send(w *worker, permits Permits) {
	switch c := w.call; {
	case c == nil:
		if w.retiring && w.closedAt.IsZero() && permits.LedSince(w.reportedAt) {
			w.closedAt = p.Clock.Now()
			w.link.Send(link.Order{Boot: w.report.Boot, Number: w.report.Number, Close: true})
		}
	// Another replica has seen this call end, and assigned the next. The check finds its records, and the run is loaded again.
	case w.report.Number > c.assignment.Number:
		permits.LedSince(w.reportedAt)
	case !c.cancelledAt.IsZero():
		if !c.sentCancel {
			c.sentCancel = true
			w.link.Send(link.Order{Boot: c.assignment.Boot, Number: c.assignment.Number})
		}
	case !c.sentAt.IsZero():
	case w.report.Number == c.assignment.Number:
		c.sentAt = p.Clock.Now()
	case permits.MayStart():
		c.sentAt = p.Clock.Now()
		w.link.Send(link.Order{Boot: c.assignment.Boot, Number: c.assignment.Number, Call: &c.split.Call})
	}
}

// connect dials a worker whose pod has started.
func (p *Pools) connect(ctx context.Context, w *worker) {
	seen := p.Children.Seen(w.name)
	if w.uid == "" || seen.AgentStep() == "" {
		return
	}
	w.dials++
	dial := w.dials
	w.link = p.Pods.Attach(ctx, podio.Attach{
		Namespace: p.Source.Namespace, Container: child.Container{Pod: seen.Steps.Pod, Name: child.StepPrefix + data.WorkerStep},
		MaxValueBytes: p.Source.Settings.MaxValueBytes,
		Receive:       func(report link.Report, err error) { p.Links.post(message{w, dial, report, err}) },
	})
	p.Links.add(w.link)
}

func (p *Pools) disconnect(w *worker) {
	if w.link != nil {
		p.Links.close(w.link)
	}
	w.link, w.linked = nil, false
	if c := w.call; c != nil {
		c.sentAt, c.sentCancel = time.Time{}, false
	}
}

func (p *Pools) receive(m message) {
	w := m.worker
	switch c := w.call; {
	case w.link == nil || m.dial != w.dials:
	case m.err != nil:
		p.linkFailed(w, m.err)
	case c != nil && m.report.Boot != c.assignment.Boot:
		w.lostPod = true
		w.stop(plan.Fail(plan.ReasonEvicted, "its pod was deleted, and Tekton made another"))
	default:
		if !w.hasReported() {
			w.idleSince = p.Clock.Now()
		}
		if !w.linked {
			w.closedAt = time.Time{}
		}
		result := m.report.Result
		w.linked, w.report, w.reportedAt, w.failingSince = true, m.report, p.Clock.Now(), time.Time{}
		if result == nil {
			return
		}
		w.report.Result, w.retiring = &data.CallResult{}, w.retiring || result.Retire
		if c != nil && m.report.Number == c.assignment.Number {
			p.finish(c, engine.Finished{Outcome: c.split.Outcome(result), ByItself: !result.Cancelled, Logs: logsOf(result)})
		}
	}
}

func logsOf(result *data.CallResult) []engine.StepLog {
	const longestStep = 63
	if result.Log == "" {
		return nil
	}
	return []engine.StepLog{{Step: plain.FirstBytes(result.Step, longestStep), Text: plain.LastBytes(result.Log, data.LogBytes)}}
}

// linkFailed never ends a call, since the worker may still be running it. Only the end of its pod proves a loss.
func (p *Pools) linkFailed(w *worker, err error) {
	const soonest, latest = 50 * time.Millisecond, 5 * time.Second
	now := p.Clock.Now()
	p.disconnect(w)
	// It has most likely ended. If the close was lost, the next link sends another.
	if !w.closedAt.IsZero() {
		w.dialAt = now.Add(latest)
		return
	}
	w.failure, w.failingSince = err, cmp.Or(w.failingSince, now)
	failing := now.Sub(w.failingSince)
	w.dialAt = now.Add(min(max(failing/2, soonest), latest))
	switch {
	case errors.Is(err, link.ErrProtocol):
		w.stop(plan.Fail(plan.ReasonFailed, "%v", err))
	case apierrors.IsForbidden(err) && failing >= forbiddenPatience:
		w.stop(plan.Fail(plan.ReasonChildRefused, "Weft's controller needs get and create on pods/exec; allow that, or set workers: 0: %v", err))
	}
}
