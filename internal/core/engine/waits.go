package engine

import (
	"weft.dev/weft/internal/core/plan"
)

// Waits says which parts of a run can do nothing until someone else does. The zero value is a run that can go on.
type Waits struct {
	// Run is nil unless the whole run is blocked.
	Run *Blockers
	// Tickets contains the blocked tickets, by number. One that still waits for a lock is its own blocker.
	Tickets map[int]BlockedTicket
}

// BlockedTicket is a ticket whose node cannot go on by itself.
type BlockedTicket struct {
	Ticket
	Blockers
}

// Blockers is all that a node waits for. It can go on as soon as any one of them does.
type Blockers struct {
	// Tickets wait for a lock.
	Tickets []int
	// Children are running, and may be waiting for a lock themselves.
	Children []ChildRef
}

// ChildRef names a child.
type ChildRef struct{ Kind, Name string }

// Waits analyses the run as its last step left it, and reports false if that step left work for the next.
// mayWait says whether a child of some kind can wait for a lock. Any other child counts as going on.
func (r *Run) Waits(mayWait func(kind string) bool) (Waits, bool) {
	if len(r.worklist) > 0 {
		return Waits{}, false
	}
	// A paused run is not deadlocked: it goes on when someone unpauses it.
	if r.Paused() {
		return Waits{}, true
	}
	a := waitAnalysis{run: r, mayWait: mayWait}
	waits := Waits{Run: a.blockersOf(r.root), Tickets: map[int]BlockedTicket{}}
	for number, n := range r.tickets {
		if blockers := a.blockersOf(n); blockers != nil {
			waits.Tickets[number] = BlockedTicket{*n.ticket, *blockers}
		}
	}
	return waits, true
}

type waitAnalysis struct {
	run     *Run
	mayWait func(kind string) bool

	found Blockers
	// seen contains the children that are in found, and the groups whose children have been added.
	seen map[*node]bool
}

// blockersOf returns nil for a node that can go on.
func (a *waitAnalysis) blockersOf(n *node) *Blockers {
	a.found, a.seen = Blockers{}, map[*node]bool{}
	if !a.collect(n) || len(a.found.Tickets)+len(a.found.Children) == 0 {
		return nil
	}
	return new(a.found)
}

// collect adds what n waits for, and reports false as soon as it finds something that can go on.
func (a *waitAnalysis) collect(n *node) bool {
	_, isChild := n.body.(plan.Child)
	switch {
	case n.phase == ended, n.service == serving && n.hasUsersLeft():
		return true
	case n.phase == waiting:
		return !n.ready() // it waits for its siblings, which are visited too
	case n.phase == betweenAttempts:
		return false
	case n.group != nil:
		for _, part := range n.group.parts {
			if !a.collect(part) {
				return false
			}
		}
		return true
	case n.runsChild():
		return a.collectChild(n)
	case !n.mayStart():
		return false
	case n.ticket != nil && !n.ticket.Granted:
		a.found.Tickets = append(a.found.Tickets, n.ticket.Number)
		return true
	case isChild, n.needsSlot():
		// The children of the innermost full group also count in those around it, so that group decides.
		for ancestor := n.parent; ancestor != nil; ancestor = ancestor.parent {
			if a.run.isFull(ancestor) {
				return a.collectRunning(ancestor)
			}
		}
	}
	return false
}

// collectRunning adds the children that fill a group's parallelism, which may be outside the node that waits.
func (a *waitAnalysis) collectRunning(n *node) bool {
	if n.runsChild() && n.service == starting {
		return a.collectChild(n)
	}
	if n.group == nil || n.group.running == 0 || a.seen[n] {
		return true
	}
	a.seen[n] = true
	for _, part := range n.group.parts {
		if !a.collectRunning(part) {
			return false
		}
	}
	return true
}

func (a *waitAnalysis) collectChild(n *node) bool {
	kind := n.body.(plan.Child).Kind
	if n.launches.cluster != "" || !a.mayWait(kind) {
		return false
	}
	if !a.seen[n] {
		a.seen[n] = true
		a.found.Children = append(a.found.Children, ChildRef{kind, n.child})
	}
	return true
}

// Deadlocked fails the attempt of a ticket that waits in a cycle.
type Deadlocked struct {
	Ticket int
	// Cycle says who waits for whom.
	Cycle string
}

func (e Deadlocked) handle(r *Run) {
	if n := r.tickets[e.Ticket]; n != nil && !n.ticket.Granted && n.mayStart() {
		r.finishAttempt(n, plan.Fail(plan.ReasonDeadlock,
			"deadlock: %s; to break the cycle, name all of these locks on the outermost task, and none again beneath it", e.Cycle))
	}
}
