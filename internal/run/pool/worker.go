package pool

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/link"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/podio"
)

// leastStartTimeout keeps a short timeout, which is meant for one call, from failing the start of a pod.
const leastStartTimeout = 10 * time.Minute

// worker is a worker's TaskRun, from its launch until its pod has stopped.
type worker struct {
	name, uid string
	shape     *shape
	// pendingSince is when its pod began to wait. As in Tekton, the time that a quota refuses the pod does not count.
	pendingSince time.Time
	call         *call
	idleSince    time.Time
	// adopted is set for one that an earlier leader started.
	adopted bool

	link podio.Link
	// dials tells a link's messages from those of an earlier one.
	dials int
	// linked is set while the link is open and has brought report.
	linked     bool
	report     link.Report
	reportedAt time.Time
	// failure is why the latest dials have failed, since failingSince.
	failure              error
	failingSince, dialAt time.Time

	// retiring is set once it takes no more calls, and closedAt when it was told to end.
	retiring bool
	closedAt time.Time
	// stopping is set once its TaskRun must be cancelled. It is the outcome of a call that this costs.
	stopping  *plan.Outcome
	cancelled bool
	// lostPod is set if its call went with an earlier pod, and so not by Weft's cancel.
	lostPod bool
}

func (w *worker) isLeaving() bool { return w.retiring || w.stopping != nil }

func (w *worker) isFree() bool { return w.call == nil && w.linked && w.report.Idle() && !w.isLeaving() }

func (w *worker) hasReported() bool { return w.report.Boot != "" }

func (w *worker) isIn(pool plan.Pool) bool {
	return w.shape.pool.Size > 0 && w.shape.pool.Name == pool.Name
}

func (w *worker) runsCallIn(node string) bool {
	return w.call != nil && (w.call.launch.Path == node || engine.IsDescendant(w.call.launch.Path, node))
}

func (w *worker) stop(outcome plan.Outcome) { w.stopping = cmp.Or(w.stopping, &outcome) }

// A worker's name has its shape, which is all that a new leader needs to use it.
var workerName = regexp.MustCompile(`^.*-worker-([0-9a-f]{12})-[0-9a-f]{6}$`)

func (p *Pools) start(s *shape) {
	const longestRun = 63 - len("-worker-") - 12 - 1 - 6
	first, name, now := s.queue[0], "", p.Clock.Now()
	for name == "" || p.Children.Knows(name) {
		p.started++
		// The time keeps a new leader from repeating the name of a deleted worker, whose pod Tekton would take over if it lingers.
		serial := fingerprint.Hash([]string{first.launch.Name, strconv.Itoa(p.started), strconv.FormatInt(now.UnixNano(), 10)})
		name = fmt.Sprintf("%s-worker-%s-%.6s", strings.TrimRight(plain.FirstBytes(p.Source.Name, longestRun), "-."), s.hash, serial)
	}
	w := &worker{name: name, shape: s, idleSince: now, pendingSince: now}
	p.workers = append(p.workers, w)
	p.Children.Launch(engine.Launch{
		Attempt: plan.Attempt{Name: name, Path: first.launch.Path}, At: now, Finally: first.launch.Finally,
		Child: plan.Child{Kind: children.TaskRun, Needs: first.launch.Child.Needs, Build: func(plan.Attempt) (plan.Object, error) { return first.split.Worker(name), nil }},
	}, false)
}

// Observe takes over a TaskRun of the run if it is a worker that an earlier leader started. Call it before the tracker sees the status.
func (p *Pools) Observe(seen child.Status) {
	if seen.Kind == children.TaskRun && seen.Owner.UID == p.Source.UID && !p.Children.Knows(seen.Name) && workerName.MatchString(seen.Name) {
		p.adopt(seen.Name, string(seen.UID))
	}
}

func (p *Pools) adopt(name, uid string) *worker {
	now, s := p.Clock.Now(), p.shapeOf(workerName.ReplaceAllString(name, "$1"))
	w := &worker{name: name, uid: uid, shape: s, idleSince: now, adopted: true, pendingSince: now}
	p.workers = append(p.workers, w)
	p.Children.Launch(engine.Launch{Attempt: plan.Attempt{Name: name}, UID: uid, At: now, Child: plan.Child{Kind: children.TaskRun}}, true)
	return w
}

func (p *Pools) workerNamed(name string) *worker {
	if at := slices.IndexFunc(p.workers, func(w *worker) bool { return w.name == name }); at >= 0 {
		return p.workers[at]
	}
	return nil
}

// handleWorkerEvent reports whether an event of the tracker was about a worker.
func (p *Pools) handleWorkerEvent(event engine.Event) bool {
	var w *worker
	switch event := event.(type) {
	case engine.Created:
		if w = p.workerNamed(event.Child); w != nil {
			w.uid = event.UID
		}
	case engine.NotCreated:
		// The calls that wait for it give up their locks and slots, as TaskRuns would.
		if w = p.workerNamed(event.Child); w != nil && !p.isServed(w.shape) {
			for _, c := range w.shape.queue {
				p.events = append(p.events, engine.NotCreated{Child: c.launch.Name, Why: event.Why})
			}
		}
	case engine.StopChild:
		if w = p.workerNamed(event.Child); w != nil {
			w.stop(plan.Fail(event.Stop.Reason, "%s", event.Stop.Message))
		}
	case engine.Finished:
		if w = p.workerNamed(event.Child); w != nil {
			p.workerEnded(w, event)
		}
	}
	return w != nil
}

// isServed reports whether a worker of a shape has started, and goes on.
func (p *Pools) isServed(s *shape) bool {
	return p.count(func(w *worker) bool { return w.shape == s && w.hasReported() && !w.isLeaving() }) > 0
}

// workerEnded fails the call that a worker had. One that could not start fails the oldest call that waits, as that call's
// own pod would have, unless another worker can run that. Otherwise an image that does not exist would be tried for ever.
func (p *Pools) workerEnded(w *worker, ended engine.Finished) {
	p.disconnect(w)
	p.workers = slices.DeleteFunc(p.workers, func(other *worker) bool { return other == w })
	outcome := ended.Outcome
	// Only a close ends a worker well, and it is sent once the journal has the end of the worker's last call. So an earlier
	// leader's close has overtaken this call, which never started.
	if c := w.call; c != nil && outcome.State == plan.Succeeded {
		s := p.shapeOf(c.split.Shape)
		c.worker, s.pool, s.queue = nil, *c.launch.Child.Pool, slices.Insert(s.queue, 0, c)
		if !c.cancelledAt.IsZero() {
			p.Cancel(c.launch.Name)
		}
		return
	}
	switch {
	case w.stopping != nil && !ended.ByItself:
		outcome = *w.stopping
	// An earlier leader gave up on the worker, and died before the journal had its reason. The call is still wanted.
	case outcome.Reason == plan.ReasonCancelled && strings.Contains(outcome.Message, child.CancelledByWeft) && (w.call == nil || w.call.cancelledAt.IsZero()):
		outcome = plan.Fail(plan.ReasonEvicted, "its pod was lost or did not answer, and Weft stopped it")
	case outcome.State == plan.Succeeded:
		outcome = plan.Fail(plan.ReasonChildLost, "it ended before the task did")
	}
	outcome.Message, outcome.Results = fmt.Sprintf("worker %s: %s", w.name, outcome.Message), nil
	if !strings.Contains(outcome.Message, ended.Pending) {
		outcome.Message += "; its pod was still waiting: " + ended.Pending
	}
	switch {
	case w.call != nil:
		p.finish(w.call, engine.Finished{Outcome: outcome, ByItself: ended.ByItself || w.lostPod, Logs: logsOfCall(ended.Logs, w.call.launch.Name)})
	case w.hasReported(), w.retiring, len(w.shape.queue) == 0:
	case w.adopted && w.stopping == nil:
	case p.isServed(w.shape):
		w.shape.growAt = p.Clock.Now().Add(idleFor)
	default:
		p.finish(w.shape.queue[0], engine.Finished{Outcome: outcome, Logs: ended.Logs})
	}
}

// logsOfCall returns what follows a call's last marker, in the end of its worker's log.
func logsOfCall(ofWorker []engine.StepLog, name string) []engine.StepLog {
	if len(ofWorker) == 0 {
		return nil
	}
	own, isOwn := engine.StepLog{Step: data.WorkerStep}, true
	for line := range strings.Lines(ofWorker[len(ofWorker)-1].Text) {
		if marked, step, isMarker := data.ParseMarker(line); isMarker {
			own, isOwn = engine.StepLog{Step: step}, marked == name
		} else {
			own.Text += line
		}
	}
	if !isOwn || own.Text == "" {
		return nil
	}
	return []engine.StepLog{own}
}
