package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"weft.dev/weft/internal/core/plan"
)

// Retry asks for one more attempt of some failed nodes. A request whose ID was seen before is ignored.
type Retry struct {
	ID    string
	Paths []string
}

func (e Retry) handle(r *Run) {
	if r.retryIDs[e.ID] || r.root.phase == ended {
		return
	}
	var refusals, whole []string
	for _, path := range e.Paths {
		if slices.ContainsFunc(whole, func(group string) bool { return IsDescendant(path, group) }) {
			continue
		}
		n := r.find(path)
		if err := n.checkReopenable(); err != nil {
			refusals = append(refusals, fmt.Sprintf("cannot retry %q: %v", path, err))
			continue
		}
		if group := r.groupToRetryWhole(n); group != nil {
			n, whole = group, append(whole, group.path(), group.id)
		}
		r.reopen(n)
	}
	r.emit(r.root, Record{Type: RetryRequested, Name: e.ID, Refusal: strings.Join(refusals, "; ")})
}

// checkReopenable says why a node cannot be retried by hand, or returns nil. n may be nil.
func (n *node) checkReopenable() error {
	if n == nil || n.parent == nil {
		return errors.New("the run has no such node")
	}
	if n.part().State != plan.Failed {
		return errors.New("it has not failed")
	}
	if err := n.checkServicesIdle(); err != nil {
		return err
	}
	for ; n.parent != nil; n = n.parent {
		switch ancestor := n.parent; {
		case ancestor.phase == ended && ancestor.outcome.State != plan.Failed:
			return fmt.Errorf("%q ended as %s", ancestor.path(), ancestor.outcome.State)
		case ancestor.phase == ended && ancestor.tookLocks:
			return fmt.Errorf("%q has given up its locks; retry that task instead", ancestor.path())
		case ancestor.phase == ended:
		case ancestor.stop.Mode >= plan.Cancel && !n.isFinally, ancestor.stop.Mode == plan.Abort:
			return errors.New("its graph is being cancelled")
		case ancestor.stop.IsGraceful() && !n.isFinally:
			return errors.New("the run's parent was stopped")
		case ancestor.group.inFinally && !n.isFinally:
			return errors.New("finally has begun")
		default:
			return nil
		}
	}
	return nil
}

// groupToRetryWhole returns the outermost ended group around n whose finally has invalidated one of its successes, or
// nil. For example, finally has removed the database that a failed test needs. Retrying only the test cannot help then.
func (r *Run) groupToRetryWhole(n *node) (group *node) {
	for ancestor := n.parent; ancestor.phase == ended && !n.isFinally; n, ancestor = ancestor, ancestor.parent {
		if r.whyInvalidated(ancestor, false) != "" {
			group = ancestor
		}
	}
	return group
}

func (r *Run) reopen(n *node) {
	outermost := n.parent
	for outermost.phase == ended {
		outermost = outermost.parent
	}
	r.emit(n, Record{Type: Reopened})
	// Other failures still stop their groups, but must not cancel the retry.
	for ancestor := n; ancestor != outermost; {
		ancestor = ancestor.parent
		for _, part := range ancestor.group.parts {
			if part.part().State == plan.Failed && !part.isFinally && ancestor.group.Decide != nil {
				stop := ancestor.group.Decide(part.part(), ancestor.group.failed)
				stop.Mode = min(stop.Mode, plan.Drain)
				r.stopNode(ancestor, stop)
			}
		}
	}
}

// applyReopened resets n, and every enclosing group that has ended. Those groups keep their parts, and wait for their
// turn to open again.
func (r *Run) applyReopened(n *node) {
	// If all of a group's parts succeeded, its Finish rejected their results. Keeping the parts would only fail it again.
	r.discardGroup(n, n.group != nil && (n.group.failed > 0 || n.stop.State != ""))
	for ; n.phase == ended; n = n.parent {
		r.rewind(n)
		n.started = true
		r.rewindDependents(n)
		r.rewindStoppedParts(n.parent, n.isFinally)
	}
}

// rewind puts an ended node back in the waiting phase.
func (r *Run) rewind(n *node) {
	r.count(n, -1)
	n.phase, n.started, n.stop, n.firstLaunched = waiting, false, plan.Stop{}, 0
	// Its dependencies may end differently this time, so the reuse check must run again.
	n.reuse, n.execution = nil, Execution{}
	r.count(n, +1)
	if g := n.parent.group; g.Item != nil {
		g.reopened = append(g.reopened, n)
	}
}

// rewindDependents resets the nodes that already ran after the failure, such as a task that reports it, so that they run again.
func (r *Run) rewindDependents(n *node) {
	for _, e := range n.dependents {
		if next := n.sibling(e.to); next.phase == ended && (!e.anyOf || next.outcome.State == plan.Skipped) {
			r.discardGroup(next, false)
			r.rewind(next)
			next.tries = plan.Tries{Total: next.tries.Total}
			r.rewindDependents(next)
		}
	}
}

// rewindStoppedParts clears a group's stop, and resets the parts that the failure had skipped or cancelled, and its
// Finally. With finallyOnly, the retried node is in Finally, and the other parts stay as they are.
func (r *Run) rewindStoppedParts(n *node, finallyOnly bool) {
	g := n.group
	if !finallyOnly {
		n.stop, g.inFinally = plan.Stop{}, false
		for _, part := range g.parts {
			if state := part.part().State; state == plan.Skipped || state == plan.Cancelled || state != "" && part.isFinally {
				r.discardGroup(part, !part.isFinally)
				r.rewind(part)
			}
		}
	}
	g.recount()
	r.schedule(n)
	r.scheduleInOrder(g.parts)
}

// restartGroup continues a group that applyReopened has reset.
func (r *Run) restartGroup(n *node) {
	if n.group.inFinally {
		r.armTimeout(n, n.group.FinallyTimeout)
	} else {
		r.armTimeout(n, n.group.Timeout)
	}
	r.schedule(n)
	r.scheduleInOrder(n.group.parts)
}

// dequeueReopened takes an iteration off the list of those that wait for the window.
func (g *group) dequeueReopened(part *node) {
	if at := slices.Index(g.reopened, part); at >= 0 {
		g.reopened = slices.Delete(g.reopened, at, at+1)
	}
}
