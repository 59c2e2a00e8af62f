package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"weft.dev/weft/internal/core/plan"
)

// Retry asks for one more attempt of failed nodes, once for each ID.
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
		if slices.ContainsFunc(whole, func(group string) bool { return IsBeneath(path, group) }) {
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
	r.emit(r.root, Record{Type: Requested, Name: e.ID, Refusal: strings.Join(refusals, "; ")})
}

func (n *node) checkReopenable() error {
	if n == nil || n.parent == nil {
		return errors.New("the run has no such node")
	}
	if n.part().State != plan.Failed {
		return errors.New("it has not failed")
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

// groupToRetryWhole gives the outermost ended group around n whose finally has undone one of its successes, as by removing
// the database that a test needs. Only another attempt of that whole group can help.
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

// applyReopened resets n, and takes back the end of each group that ended with it.
// Those groups keep their parts, and wait their turn to open again.
func (r *Run) applyReopened(n *node) {
	// A group whose parts all succeeded failed by its own verdict on them, which keeping them would repeat.
	r.discardGroup(n, n.group != nil && (n.group.failed > 0 || n.stop.State != ""))
	for ; n.phase == ended; n = n.parent {
		r.rewind(n)
		n.started = true
		r.rewindDependents(n)
		r.rewindStoppedParts(n.parent, n.isFinally)
	}
}

func (r *Run) rewind(n *node) {
	r.count(n, -1)
	n.phase, n.started, n.stop, n.firstLaunched = waiting, false, plan.Stop{}, 0
	// What it depends on may come out differently, so it is looked up again.
	n.reuse, n.execution = nil, Execution{}
	r.count(n, +1)
	if g := n.parent.group; g.Item != nil {
		g.reopened = append(g.reopened, n)
	}
}

// rewindDependents has what already ended on the strength of a failure, such as a report of it, run again.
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

// rewindStoppedParts makes what a failure held back runnable again.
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

// restartGroup sets going a group that applyReopened took back.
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
