package simulation

import (
	"context"
	"fmt"
	"hash/crc32"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/link"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	runchild "weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/podio"
)

// agent is one process of a worker. Its state is the real agent's.
type agent struct {
	x     *taskRun
	state link.Report
	links []*workerLink
	// call is the latest that it started.
	call *child
	// signalled is set once its pod is being stopped. It then reports nothing.
	signalled, dead bool
}

// workerAttempt stands in for the attempt of a worker, which is no node's child.
func (l *ledger) workerAttempt(name string) *attempt {
	return &attempt{ledger: l, name: name, node: "a worker", levels: []level{{task: &task{}}}, isWorker: true}
}

func (x *taskRun) startAgent(pod *corev1.Pod) {
	x.world.boots++
	x.agent = &agent{x: x, state: link.Report{Boot: "boot" + strconv.Itoa(x.world.boots)}}
	setSteps(pod, corev1.PodRunning, terminated(0, "Completed"), corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
	pod.Status.ContainerStatuses[1].Name = runchild.StepPrefix + data.WorkerStep
}

func (a *agent) die() {
	if a == nil || a.dead {
		return
	}
	a.dead = true
	if a.call != nil && !a.call.done() {
		a.call.endedAt = a.x.world.now
	}
	for _, l := range a.links {
		l.deliver(link.Report{}, errUnanswered)
	}
}

func (a *agent) broadcast() {
	for _, l := range a.links {
		l.deliver(a.state, nil)
	}
}

func (a *agent) take(order link.Order, from sender) {
	if a.dead || a.signalled {
		return
	}
	var action link.Action
	switch a.state, action = a.state.Take(order); action {
	case link.Answer:
		a.broadcast()
	case link.Start:
		a.start(order, from)
	case link.Stop:
		call := a.call
		a.x.world.after(millis(a.x.world.roll("grace", 2500)).duration(), func() { a.end(call, data.CallResult{Failure: "cancelled", Cancelled: true}) })
	case link.Exit:
		if a.call != nil && !a.call.closed {
			a.x.world.violate(handOver, "%s was closed before the journal had the end of %s", a.x.name, a.call.name)
		}
		a.x.world.tally[closedWorker]++
		a.x.editPod(func(pod *corev1.Pod) { exit(pod, 0, "Completed") })
	}
}

func (a *agent) start(order link.Order, from sender) {
	w, l := a.x.world, a.x.child.ledger
	c := &child{attempt: l.attempts[order.Call.Name], table: w.callTable, out: fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(order.Call.Path)))}
	w.tracef("  %s starts call %d, %s", a.x.name, order.Number, order.Call.Name)
	switch want := (engine.Assignment{Worker: a.x.name, UID: string(a.x.uid), Boot: order.Boot, Number: order.Number}); {
	case a.call != nil && !a.call.closed:
		w.violate(handOver, "%s got another call before the journal had the end of %s", a.x.name, a.call.name)
	case c.attempt != nil && c.assignment != want:
		w.violate(once, "%s was sent to a worker that the journal does not name", c.name)
	}
	w.sender = from
	l.created(c, order.Call.Name)
	w.sender = sender{}
	if w.violation != nil {
		return
	}
	a.call, w.children = c, append(w.children, c)
	if timeout := order.Call.Timeout; timeout > 0 && timeout < c.task().Takes.duration() {
		w.after(timeout, func() { a.end(c, data.CallResult{Failure: "timed out", TimedOut: true}) })
		return
	}
	w.after(c.task().Takes.duration(), func() { a.endWork(c) })
}

func (a *agent) endWork(c *child) {
	switch {
	case a.call != c || c.done():
	case c.failsBy(byEviction):
		a.evict()
	case c.failsBy(byMemory):
		a.x.editPod(func(pod *corev1.Pod) { exit(pod, 137, oomKilled) })
	case c.fails():
		a.end(c, data.CallResult{Failure: "a step failed", ExitCode: 2})
	default:
		// Some fill the log.
		result := data.CallResult{Results: map[string]string{"out": c.out, "launch": strconv.Itoa(c.ordinal)}, Retire: a.x.world.roll("log", 6) == 0}
		result.Large = map[string]plan.Value{"out": plan.Text(c.out)}
		a.end(c, result)
	}
}

func (a *agent) end(c *child, result data.CallResult) {
	if a.signalled || c.done() {
		return
	}
	c.endedAt, c.succeeded, c.timedOut = a.x.world.now, result.Failure == "", result.TimedOut
	a.x.world.tracef("  call %s ends: %s", c.name, result.Failure)
	a.state.Result = &result
	a.broadcast()
}

func (a *agent) evict() {
	a.x.editPod(func(pod *corev1.Pod) {
		exit(pod, 143, "Error")
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}}
	})
}

// disturbWorker evicts a worker, or deletes its pod at once so that Tekton makes another. It reports whether there was one.
func (l *ledger) disturbWorker(does string) bool {
	for _, c := range l.world.children {
		x := c.taskRun
		if c.ledger != l || !c.isWorker || x.agent == nil || x.agent.dead || x.agent.signalled {
			continue
		}
		if does == evictWorker {
			x.agent.evict()
		} else {
			l.world.pods.commit(x.pod(), copyOf(x.pod()), true)
			x.podName = ""
		}
		return true
	}
	return false
}

// workerLink is a stream through pods/exec. It keeps its messages in order, and what is on the wire outlives a crash.
type workerLink struct {
	replica *replica
	to      podio.Attach
	agent   *agent
	// Nothing arrives once the link is closed, and nothing is sent once it is broken.
	closed, broken bool
	// sent and received are when the last message in each direction arrives.
	sent, received time.Time
}

func (c podsClient) Attach(_ context.Context, to podio.Attach) podio.Link {
	w, l := c.world, &workerLink{replica: c.replica, to: to}
	w.after(w.lag("dial", 3000), func() {
		if pod, _ := w.pods.objects[to.Container.Pod].(*corev1.Pod); isLive(pod) {
			l.agent = w.taskRunOf(pod.OwnerReferences[0].UID).agent
		}
		if l.agent == nil || l.agent.dead {
			l.deliver(link.Report{}, errUnanswered)
			return
		}
		l.agent.links = append(l.agent.links, l)
		l.deliver(l.agent.state, nil)
	})
	return l
}

// breaks loses one message in ten, and the link with it.
func (l *workerLink) breaks() bool {
	w := l.replica.world
	if len(w.Faults) == 0 || w.roll("link", 10) > 0 {
		return false
	}
	w.tally[brokenLink]++
	l.deliver(link.Report{}, errUnanswered)
	return true
}

func (l *workerLink) deliver(report link.Report, err error) {
	w := l.replica.world
	if l.broken || err == nil && l.breaks() {
		return
	}
	l.broken = err != nil
	l.received = laterOf(l.received, w.now.Add(w.lag("report", 3000)))
	l.replica.after(l.received.Sub(w.now), func() {
		if !l.closed {
			l.to.Receive(report, err)
		}
	})
}

func (l *workerLink) Send(order link.Order) {
	w := l.replica.world
	if l.replica.dead || l.closed || l.broken || l.breaks() {
		return
	}
	from := sender{replica: l.replica, view: w.running.view, gaveUp: true}
	l.sent = laterOf(l.sent, w.now.Add(w.lag("order", 3000)))
	w.after(l.sent.Sub(w.now), func() { l.agent.take(order, from) })
}

func (l *workerLink) Close() { l.closed = true }

func laterOf(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
