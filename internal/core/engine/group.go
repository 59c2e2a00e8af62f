package engine

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"weft.dev/weft/internal/core/plan"
)

// group is the state of a node whose body is a plan.Group.
type group struct {
	plan.Group
	// parts contains Nodes and then Finally, or the iterations that have been expanded so far.
	parts  []*node
	byName map[string]*node

	// started is set once a node inside has launched a child or ended. Until then the group's timeouts do not run.
	started     bool
	planDropped bool
	services    []*node
	inFinally   bool
	// unfinished counts the parts that have not ended in the current stage, which is either Nodes or Finally.
	unfinished int
	failed     int
	// planned counts the parts in the plan. Any parts that a migration adopted come after them.
	planned int
	// loop and tasks are computed when a part first writes to a claim.
	loop *Loop
	// tasks is shared with other groups that have the same task names.
	tasks *TaskSet
	// digest is a hash of the parts' names, which definitionID computes on first use.
	digest string

	// reopened contains the iterations that were retried by hand, and that wait for room in the loop's window again.
	reopened []*node
	// blocked counts the nodes inside that markBlocked has marked. A loop does not expand while it has any.
	blocked int
	// running counts the live children at any depth, and queue contains the nodes that wait for one of this group's slots.
	running int
	queue   []*node
}

func (g *group) unexpanded() int {
	if g.Item == nil {
		return 0
	}
	return max(0, g.Count-len(g.parts))
}

func (r *Run) enterGroup(n *node, body plan.Group) {
	if refusal, over := r.overLimit(n, body); over {
		n.body = refusal
		return
	}
	r.count(n, -1)
	g := &group{Group: body, planned: len(body.Nodes) + len(body.Finally) + body.Count}
	n.group = g
	r.count(n, +1)
	if n.parent == nil {
		g.started = true
		r.armTimeout(n, body.Timeout)
	} else {
		n.deadline = time.Time{}
		// If a graceful stop came while this graph was between two attempts, it had no parts to stop. Apply the stop now.
		if n.parent.stop.IsGraceful() && n.isDrainable() {
			n.stop = escalate(n.stop, n.parent.stop)
		}
	}
	if body.Item != nil {
		return
	}

	prefix := n.id
	if prefix != "" {
		prefix += "/"
	}
	g.parts = make([]*node, 0, len(body.Nodes)+len(body.Finally))
	g.byName = make(map[string]*node, len(body.Nodes)+len(body.Finally))
	for stage, nodes := range [][]plan.Node{body.Nodes, body.Finally} {
		for _, planned := range nodes {
			part := r.addPart(n, planned, prefix+planned.Name)
			if part.isFinally = stage == 1; part.Service {
				g.services = append(g.services, part)
			}
			g.byName[part.Name] = part
		}
	}
	g.link()
	g.recount()
	r.scheduleInOrder(g.parts)
}

// link turns the names in After and AnyOf into edges in both directions. It counts first, so that no slice has to grow.
func (g *group) link() {
	dependents := make([]int, len(g.parts))
	for i, part := range g.parts {
		// Neighbouring tasks often have the same dependencies. They then share one slice.
		if before := g.parts[max(0, i-1)]; i > 0 && slices.Equal(part.After, before.After) && slices.Equal(part.AnyOf, before.AnyOf) {
			part.dependencies = before.dependencies
		} else {
			part.dependencies = g.siblings(part.After, part.AnyOf)
		}
		for _, at := range part.dependencies {
			dependents[at]++
		}
	}
	for i, part := range g.parts {
		part.dependents = make([]edge, 0, dependents[i])
	}
	for _, part := range g.parts {
		for i, at := range part.dependencies {
			g.parts[at].dependents = append(g.parts[at].dependents, edge{to: sibling(part.index), anyOf: i >= len(part.After)})
		}
	}
}

func (g *group) siblings(after, anyOf []string) []sibling {
	found := make([]sibling, 0, len(after)+len(anyOf))
	for _, names := range [][]string{after, anyOf} {
		for _, name := range names {
			found = append(found, sibling(g.byName[name].index))
		}
	}
	return found
}

// markGroupsStarted starts the timeouts of the groups around a node that has just launched a child or ended.
func (r *Run) markGroupsStarted(n *node) {
	for ancestor := n.parent; ancestor != nil && !ancestor.group.started; ancestor = ancestor.parent {
		ancestor.group.started, ancestor.started = true, true
		ancestor.firstLaunched = cmp.Or(ancestor.firstLaunched, millis(r.now))
		if !ancestor.group.inFinally {
			r.armTimeout(ancestor, ancestor.Timeout)
			r.armTimeout(ancestor, ancestor.group.Timeout)
		}
	}
}

// overLimit returns the failure of a group that would take the run past max-depth or max-nodes.
func (r *Run) overLimit(n *node, body plan.Group) (plan.Outcome, bool) {
	if n.depth >= r.config.MaxDepth {
		return plan.Fail(plan.ReasonLimitExceeded,
			"nesting goes deeper than max-depth (%d); end the recursion with a when", r.config.MaxDepth), true
	}
	if more := len(body.Nodes) + len(body.Finally) + body.Count; more > r.config.MaxNodes-r.size {
		return plan.Fail(plan.ReasonLimitExceeded,
			"%d more nodes would take the run over max-nodes (%d); give each task more of the work", more, r.config.MaxNodes), true
	}
	return plan.Outcome{}, false
}

func (r *Run) addPart(n *node, planned plan.Node, id string) *node {
	// A struct literal would be built on the stack and then copied, which is slow while the garbage collector runs.
	part := new(node)
	part.Node, part.id, part.parent, part.index, part.depth = planned, id, n, len(n.group.parts), n.depth+1
	part.outcome, part.iteration = noOutcome, n.group.Item != nil
	if len(r.keptSuccesses) > 0 {
		part.keptSuccess = r.keptSuccesses[part.key()]
	}
	r.count(n, -1)
	n.group.parts = append(n.group.parts, part)
	r.count(n, +1)
	r.count(part, +1)
	return part
}

// expand adds a loop's next iteration.
func (r *Run) expand(n *node) *node {
	index := len(n.group.parts)
	n.group.unfinished++
	digits := strconv.AppendInt(make([]byte, 0, 20), int64(index), 10)
	return r.addPart(n, n.group.Item(index), n.id+"[#"+string(digits)+"]")
}

// recount derives the group's counters from the state of its parts.
func (g *group) recount() {
	g.unfinished, g.failed = 0, 0
	for _, part := range g.parts {
		part.pendingAfter, part.pendingAnyOf = int32(len(part.After)), int32(len(part.AnyOf))
	}
	for _, part := range g.parts {
		if part.isFinally == g.inFinally {
			g.unfinished++
		}
		if part.phase == ended {
			g.countEnd(part)
		} else if part.service == serving {
			g.releaseDependents(part)
		}
	}
}

func (g *group) countEnd(part *node) {
	if part.isFinally == g.inFinally {
		g.unfinished--
	}
	if part.outcome.State == plan.Failed {
		g.failed++
	}
	g.releaseDependents(part)
}

func (g *group) releaseDependents(part *node) {
	for _, e := range part.dependents {
		switch next := g.parts[e.to]; {
		case !e.anyOf:
			next.pendingAfter--
		case part.outcome.State == plan.Succeeded:
			next.pendingAnyOf = 0
		case next.pendingAnyOf > 0:
			next.pendingAnyOf--
		}
	}
}

// partEnded updates the group of a part that has ended, and schedules the siblings that are now ready.
func (r *Run) partEnded(part *node) {
	n := part.parent
	n.group.dequeueReopened(part)
	n.group.countEnd(part)
	if part.keptSuccess != nil {
		delete(r.keptSuccesses, part.key())
		part.keptSuccess = nil
	}

	r.schedule(n)
	r.scheduleServices(part)
	r.scheduleDependents(part)
}

func (r *Run) scheduleDependents(part *node) {
	for i := len(part.dependents) - 1; i >= 0; i-- {
		if next := part.sibling(part.dependents[i].to); next.phase == waiting && next.ready() {
			r.schedule(next)
		}
	}
}

// callDecide lets the plan's Decide stop a group after one of its parts has ended.
func (r *Run) callDecide(part *node) {
	n := part.parent
	// A child that a graceful stop interrupted has not failed, so Decide must not cancel its siblings because of it.
	if n != nil && n.stop.IsGraceful() && part.outcome.Reason == plan.ReasonCancelled {
		return
	}
	if n != nil && !part.isFinally && !part.adopted && n.group.Decide != nil && n.stop.Mode < plan.Cancel {
		r.stopNode(n, n.group.Decide(part.part(), n.group.failed))
	}
}

func (r *Run) advanceGroup(n *node) {
	g := n.group
	switch {
	case r.canServeQueue(n):
		r.serveQueue(n)
	case r.canStartIteration(n):
		r.startIteration(n)
	case !n.stageOver():
	case !g.inFinally && len(g.Finally) > 0:
		r.emitOrSuspend(n, Record{Type: EnteredFinally})
	case g.Finish != nil:
		r.finishAttempt(n, g.Finish(scope{n}))
	default:
		r.finishAttempt(n, plan.Succeed(nil))
	}
}

// stageOver reports whether the group's current stage, Nodes or Finally, has nothing left to start or to wait for.
func (n *node) stageOver() bool {
	return n.group.unfinished == 0 && (n.group.unexpanded() == 0 || n.stop.Mode != plan.Continue)
}

// canStartIteration reports whether n is a loop that has another iteration, room for it, and no blocked node inside.
func (r *Run) canStartIteration(n *node) bool {
	g := n.group
	if g.Item == nil {
		return false
	}
	window := r.parallelismOf(n, g.Window)
	// The window still applies after a cancel, since a reopened iteration may have a Finally to run.
	full := g.blocked > 0 && n.stop.Mode < plan.Cancel || window > 0 && g.unfinished-len(g.reopened) >= window
	more := len(g.reopened) > 0 || g.unexpanded() > 0 && n.stop.Mode == plan.Continue
	return more && !full
}

// startIteration starts one iteration. Those that were reopened go first.
func (r *Run) startIteration(n *node) {
	if r.isSuspended() {
		r.suspend(n)
		return
	}
	g := n.group
	r.schedule(n)
	if len(g.reopened) > 0 {
		r.openOrEnd(g.reopened[0])
	} else {
		r.openOrEnd(r.expand(n))
	}
}

func (r *Run) applyEnteredFinally(n *node) {
	g := n.group
	g.inFinally, n.deadline = true, time.Time{}
	g.recount()
	r.armTimeout(n, g.FinallyTimeout)
	r.schedule(n)
	r.scheduleInOrder(g.parts[len(g.Nodes):])
}
