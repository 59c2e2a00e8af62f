// Package pool runs a run's calls in workers. A call is a child that has no object of its own.
//
// A call runs once because of its engine.Assignment, which is in the journal before the call is sent. A worker is in no
// journal: an extra one runs nothing, so a new leader simply takes over those that it finds. The tracker follows
// each worker's TaskRun as it does any child's.
//
// In each pass, the runner calls TakeEvents, steps the engine, passes on its launches and cancels, steps it again with
// the events of Assign, stores the records, and calls Sync.
package pool

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/workerstep"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/podio"
)

// Children is the part of a tracker.Tracker that follows the workers' TaskRuns.
type Children interface {
	Launch(launch engine.Launch, recovered bool)
	Cancel(name string)
	Knows(name string) bool
	Seen(name string) child.Status
}

// Config is what stays fixed for a run.
type Config struct {
	Source   *compile.Source
	Children Children
	Pods     podio.Interface
	Clock    clock.PassiveClock
	Links    *Links
}

// Pools are all of one run's. They are not safe for concurrent use.
type Pools struct {
	Config
	calls   map[string]*call
	workers []*worker
	// shapes are in the order of their first calls.
	shapes  []*shape
	byShape map[string]*shape
	// launches numbers the calls, and started the workers.
	launches, started int
	events            []engine.Event
}

// shape has the calls that wait for one kind of worker.
type shape struct {
	hash string
	// pool is zero for a worker of an earlier leader, until a call of its shape is launched.
	pool  plan.Pool
	queue []*call
	// growAt is when another worker may start, after a spare one has failed to.
	growAt time.Time
}

type call struct {
	launch engine.Launch
	split  *workerstep.Split
	order  int
	// worker and assignment are set once it is assigned.
	worker     *worker
	assignment engine.Assignment
	// cancelledAt is when the engine cancelled it, and sentAt when it was last known to be on an open link.
	cancelledAt, sentAt time.Time
	sentCancel          bool
}

// New returns the Pools of a run that is starting or was loaded.
func New(config Config) *Pools {
	return &Pools{Config: config, calls: map[string]*call{}, byShape: map[string]*shape{}}
}

// Launch queues a call or, if an earlier leader has assigned it, follows it on its worker.
func (p *Pools) Launch(launch engine.Launch) {
	object, err := launch.Child.Build(launch.Attempt)
	if err == nil {
		object, err = launch.Child.Pool.Split(object, launch.Attempt)
	}
	if err != nil {
		p.events = append(p.events, engine.Finished{Child: launch.Name, Outcome: plan.Fail(plan.ReasonInvalid, "%v", err)})
		return
	}
	p.launches++
	c := &call{launch: launch, split: object.(*workerstep.Split), order: p.launches}
	p.calls[launch.Name] = c
	s := p.shapeOf(c.split.Shape)
	s.pool = *launch.Child.Pool
	if assigned := launch.Assignment; assigned != nil {
		c.assignment, c.worker = *assigned, p.adopt(assigned.Worker, assigned.UID)
		c.worker.call, c.worker.failingSince, c.worker.failure = c, p.Clock.Now(), errors.New("its pod is not running")
	} else {
		s.queue = append(s.queue, c)
	}
}

func (p *Pools) shapeOf(hash string) *shape {
	s := p.byShape[hash]
	if s == nil {
		s = &shape{hash: hash}
		p.byShape[hash], p.shapes = s, append(p.shapes, s)
	}
	return s
}

// Cancel stops a call. It does nothing to any other child.
func (p *Pools) Cancel(name string) {
	switch c := p.calls[name]; {
	case c == nil:
	case c.worker == nil:
		p.finish(c, engine.Finished{Outcome: plan.Outcome{State: plan.Cancelled, Reason: plan.ReasonCancelled, Message: "cancelled before a worker took it"}})
	default:
		c.cancelledAt = cmp.Or(c.cancelledAt, p.Clock.Now())
	}
}

func (p *Pools) finish(c *call, finished engine.Finished) {
	finished.Child = c.launch.Name
	p.events = append(p.events, finished)
	p.remove(c)
}

// Forget drops a call whose launch the engine has postponed.
func (p *Pools) Forget(name string) {
	if c := p.calls[name]; c != nil {
		p.remove(c)
	}
}

func (p *Pools) remove(c *call) {
	delete(p.calls, c.launch.Name)
	if w := c.worker; w != nil {
		w.call, w.idleSince = nil, p.Clock.Now()
		return
	}
	s := p.byShape[c.split.Shape]
	if at := slices.Index(s.queue, c); at == 0 {
		s.queue[0], s.queue = nil, s.queue[1:]
	} else {
		s.queue = slices.Delete(s.queue, at, at+1)
	}
}

// TakeEvents returns the events for the engine's next step. It takes the workers' own out of those of the tracker.
func (p *Pools) TakeEvents(ofTracker []engine.Event) []engine.Event {
	for _, m := range p.Links.take() {
		p.receive(m)
	}
	events := slices.DeleteFunc(ofTracker, p.handleWorkerEvent)
	events = append(events, p.events...)
	p.events = nil
	return events
}

// Queued counts the calls that no worker has taken.
func (p *Pools) Queued() (count int) {
	for _, s := range p.shapes {
		count += len(s.queue)
	}
	return count
}

// Busy counts the calls that a worker runs.
func (p *Pools) Busy() int { return len(p.calls) - p.Queued() }

// NotCreated counts the workers that do not exist yet.
func (p *Pools) NotCreated() int { return p.count(func(w *worker) bool { return w.uid == "" }) }

// Workers counts those that have not ended.
func (p *Pools) Workers() int { return len(p.workers) }

// Refresh has the workers that run a call at or inside a node dialled again. The report of a call's end may be held up on
// a slow link, and a new link begins with the present state.
func (p *Pools) Refresh(node string) {
	for _, w := range p.workers {
		if w.linked && w.runsCallIn(node) {
			p.disconnect(w)
		}
	}
}

// Refreshing reports whether a call at or inside a node may have ended unseen, as it may just after a restart.
func (p *Pools) Refreshing(node string) bool {
	return len(p.events) > 0 || slices.ContainsFunc(p.workers, func(w *worker) bool { return !w.linked && w.runsCallIn(node) })
}

// Notes says, for the run's status, what keeps one worker from being reached.
func (p *Pools) Notes() []string {
	const shownAfter = 3 * time.Second
	for _, w := range p.workers {
		if !w.failingSince.IsZero() && p.Clock.Since(w.failingSince) >= shownAfter && w.stopping == nil {
			return []string{fmt.Sprintf("waiting to reach worker %s: %v", w.name, w.failure)}
		}
	}
	return nil
}
