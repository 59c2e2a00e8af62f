package engine

import (
	"maps"
	"slices"
	"time"

	"weft.dev/weft/internal/core/plan"
)

// maxWaitingTickets is how many of a run's nodes queue for locks before its loops stop expanding.
const maxWaitingTickets = 32

// Ticket is one attempt's request for its locks. Numbers start at 1 and are never used twice in a run.
type Ticket struct {
	Number  int
	Path    string
	Locks   []plan.Lock
	Granted bool
	// Since is when it was issued, which decides its place in a queue.
	Since time.Time
}

// Granted reports that a ticket holds all of its locks.
type Granted struct{ Ticket int }

func (e Granted) handle(r *Run) {
	if n := r.tickets[e.Ticket]; n != nil {
		r.granted = append(r.granted, n)
	}
}

// Tickets lists the open tickets, oldest first. Every other number up to issued is closed, and will not open again.
func (r *Run) Tickets() (open []Ticket, issued int) {
	for _, number := range slices.Sorted(maps.Keys(r.tickets)) {
		open = append(open, *r.tickets[number].ticket)
	}
	for _, abandoned := range r.abandoned {
		for _, ticket := range abandoned.tickets {
			if !slices.ContainsFunc(open, func(other Ticket) bool { return other.Number == ticket.Number }) {
				open = append(open, ticket)
			}
		}
	}
	return open, r.lastTicket
}

// enterLocks fails a node that names a lock of an enclosing task, since it would wait for ever. It also stops the node's
// timeout during the wait.
func (r *Run) enterLocks(n *node, locks plan.WithLocks) {
	for ancestor := n.parent; ancestor != nil; ancestor = ancestor.parent {
		for _, lock := range locks.Locks {
			if ancestor.ticket != nil && slices.ContainsFunc(ancestor.ticket.Locks, func(held plan.Lock) bool { return held.Name == lock.Name }) {
				n.body = plan.Fail(plan.ReasonInvalid, "locks: the enclosing task %q holds %q already; remove it from one of the two", ancestor.path(), lock.Name)
				return
			}
		}
	}
	if n.parent != nil {
		n.deadline = time.Time{}
	}
}

// needsSlot reports whether a node that waits for locks will launch a child once it has them.
func (n *node) needsSlot() bool {
	locks, _ := n.body.(plan.WithLocks)
	_, isChild := locks.Then.(plan.Child)
	return isChild
}

// couldStart reports whether the node could use its locks at once. If not, it must neither hold them nor queue for them.
// For example, a node that holds a lock while it waits for a slot keeps other runs out, and deadlocks if the child that
// has the slot needs the same lock.
func (r *Run) couldStart(n *node) bool {
	if n.parent != nil && r.Paused() {
		return false
	}
	for ancestor := n.parent; ancestor != nil && n.needsSlot(); ancestor = ancestor.parent {
		if r.isFull(ancestor) {
			return false
		}
	}
	return true
}

func (r *Run) advanceLocks(n *node) {
	switch {
	// A run that is stopped gracefully while it waits in its concurrency group has started nothing, so it ends at once.
	case n.parent == nil && n.stop.IsGraceful():
		r.finishAttempt(n, plan.Outcome{State: plan.Cancelled, Reason: plan.ReasonCancelled})
	case n.ticket != nil, n.blockedIn != nil:
	case n.needsSlot():
		r.launchOrQueue(n, false)
	case n.parent == nil:
		r.emit(n, Record{Type: Queued})
	default:
		r.emitOrSuspend(n, Record{Type: Queued})
	}
}

// takeGrants starts the nodes whose locks were granted. Step calls it before the worklist, so that no other node takes
// the slots that these nodes need.
func (r *Run) takeGrants() {
	for _, n := range r.granted {
		if n.ticket != nil && !n.ticket.Granted && n.mayStart() && r.couldStart(n) {
			r.emit(n, Record{Type: Locked})
			if _, isChild := n.body.(plan.Child); isChild {
				r.launchOrQueue(n, true)
			}
		}
	}
	r.granted = nil
}

// withdrawTickets takes back the waiting tickets of nodes that can no longer start, for example because their slot was taken.
func (r *Run) withdrawTickets() {
	if r.awaitingLocks == 0 {
		return
	}
	numbers := slices.Sorted(maps.Keys(r.tickets))
	// The worklist is a stack, so going backwards makes the nodes queue for slots in their original order.
	for _, number := range slices.Backward(numbers) {
		if n := r.tickets[number]; !n.ticket.Granted && !r.couldStart(n) {
			r.emit(n, Record{Type: Withdrawn})
		}
	}
}

func (r *Run) applyQueued(n *node) {
	r.lastTicket++
	n.ticket = &Ticket{Number: r.lastTicket, Path: n.path(), Locks: n.body.(plan.WithLocks).Locks, Since: r.now}
	r.tickets[r.lastTicket] = n
	r.awaitingLocks++
	if r.awaitingLocks >= maxWaitingTickets {
		r.markBlocked(n, r.root)
	}
}

func (r *Run) applyWithdrawn(n *node) {
	r.closeTicket(n)
	r.clearBlocked(n)
	r.schedule(n)
}

func (r *Run) applyLocked(n *node) {
	n.ticket.Granted, n.tookLocks = true, true
	r.awaitingLocks--
	r.clearBlocked(n)
	if n.parent != nil {
		r.armTimeout(n, n.Timeout)
	}
	r.enterBody(n, n.body.(plan.WithLocks).Then)
}

func (r *Run) closeTicket(n *node) {
	if n.ticket == nil {
		return
	}
	if !n.ticket.Granted {
		r.awaitingLocks--
	}
	delete(r.tickets, n.ticket.Number)
	n.ticket = nil
}
