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

func (e Retry) happen(r *Run) {
	if r.requests[e.ID] || r.root.phase == ended {
		return
	}
	var refusals, whole []string
	for _, path := range e.Paths {
		if slices.ContainsFunc(whole, func(group string) bool { return IsBeneath(path, group) }) {
			continue
		}
		n := r.find(path)
		if err := n.reopenable(); err != nil {
			refusals = append(refusals, fmt.Sprintf("cannot retry %q: %v", path, err))
			continue
		}
		if group := r.undoneAround(n); group != nil {
			n, whole = group, append(whole, group.path(), group.id)
		}
		r.reopen(n)
	}
	r.emit(r.root, Record{Type: Requested, Name: e.ID, Refusal: strings.Join(refusals, "; ")})
}

func (n *node) reopenable() error {
	if n == nil || n.parent == nil {
		return errors.New("the run has no such node")
	}
	if n.part().State != plan.Failed {
		return errors.New("it has not failed")
	}
	for ; n.parent != nil; n = n.parent {
		switch above := n.parent; {
		case above.phase == ended && above.outcome.State != plan.Failed:
			return fmt.Errorf("%q ended as %s", above.path(), above.outcome.State)
		case above.phase == ended && above.tookLocks:
			return fmt.Errorf("%q has given up its locks; retry that task instead", above.path())
		case above.phase == ended:
		case above.stop.Mode >= plan.Cancel && !n.final, above.stop.Mode == plan.Abort:
			return errors.New("its graph is being cancelled")
		case above.stop.IsGraceful() && !n.final:
			return errors.New("the run's parent was stopped")
		case above.group.inFinally && !n.final:
			return errors.New("finally has begun")
		default:
			return nil
		}
	}
	return nil
}

// undoneAround gives the outermost ended group around n whose finally has undone one of its successes, as by removing
// the database that a test needs. Only another attempt of that whole group can help.
func (r *Run) undoneAround(n *node) (group *node) {
	for above := n.parent; above.phase == ended && !n.final; n, above = above, above.parent {
		if r.doubtBeneath(above, false) != "" {
			group = above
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
	for above := n; above != outermost; {
		above = above.parent
		for _, part := range above.group.parts {
			if part.part().State == plan.Failed && !part.final && above.group.Decide != nil {
				stop := above.group.Decide(part.part(), above.group.failed)
				stop.Mode = min(stop.Mode, plan.Drain)
				r.halt(above, stop)
			}
		}
	}
}

// applyReopened resets n, and takes back the end of each group that ended with it.
// Those groups keep their parts, and wait their turn to open again.
func (r *Run) applyReopened(n *node) {
	// A group whose parts all succeeded failed by its own verdict on them, which keeping them would repeat.
	r.dropGroup(n, n.group != nil && (n.group.failed > 0 || n.stop.State != ""))
	for ; n.phase == ended; n = n.parent {
		r.rewind(n)
		n.begun = true
		r.rewindDependents(n)
		r.unblock(n.parent, n.final)
	}
}

func (r *Run) rewind(n *node) {
	r.count(n, -1)
	n.phase, n.begun, n.stop, n.firstLaunched = waiting, false, plan.Stop{}, 0
	// What it depends on may come out differently, so it is looked up again.
	n.recalled, n.execution = nil, Execution{}
	r.count(n, +1)
	if g := n.parent.group; g.Item != nil {
		g.reopened = append(g.reopened, n)
	}
}

// rewindDependents has what already ended on the strength of a failure, such as a report of it, run again.
func (r *Run) rewindDependents(n *node) {
	for _, e := range n.dependents {
		if next := n.sibling(e.to); next.phase == ended && (!e.alternative || next.outcome.State == plan.Skipped) {
			r.dropGroup(next, false)
			r.rewind(next)
			next.tries = plan.Tries{Total: next.tries.Total}
			r.rewindDependents(next)
		}
	}
}

// unblock makes what a failure held back runnable again.
func (r *Run) unblock(n *node, finallyOnly bool) {
	g := n.group
	if !finallyOnly {
		n.stop, g.inFinally = plan.Stop{}, false
		for _, part := range g.parts {
			if state := part.part().State; state == plan.Skipped || state == plan.Cancelled || state != "" && part.final {
				r.dropGroup(part, !part.final)
				r.rewind(part)
			}
		}
	}
	g.recount()
	r.schedule(n)
	r.scheduleInOrder(g.parts)
}

// revive sets going a group that applyReopened took back.
func (r *Run) revive(n *node) {
	if n.group.inFinally {
		r.limit(n, n.group.FinallyTimeout)
	} else {
		r.limit(n, n.group.Timeout)
	}
	r.schedule(n)
	r.scheduleInOrder(n.group.parts)
}

// admit takes an iteration off the list of those that wait for the window.
func (g *group) admit(part *node) {
	if at := slices.Index(g.reopened, part); at >= 0 {
		g.reopened = slices.Delete(g.reopened, at, at+1)
	}
}
