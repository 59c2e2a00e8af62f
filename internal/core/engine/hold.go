package engine

import (
	"maps"
	"slices"
	"time"

	"weft.dev/weft/internal/core/plan"
)

// maxWaiting is how many of a run's nodes queue for locks before its loops stop expanding.
const maxWaiting = 32

// Ticket is one attempt's claim on its locks. Numbers start at 1 and are never used twice in a run.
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

func (e Granted) happen(r *Run) {
	if n := r.tickets[e.Ticket]; n != nil {
		r.granted = append(r.granted, n)
	}
}

// Tickets lists the open tickets, oldest first. Any other number up to issued is closed for good.
func (r *Run) Tickets() (open []Ticket, issued int) {
	for _, number := range slices.Sorted(maps.Keys(r.tickets)) {
		open = append(open, *r.tickets[number].ticket)
	}
	for _, given := range r.abandoned {
		for _, ticket := range given.tickets {
			if !slices.ContainsFunc(open, func(other Ticket) bool { return other.Number == ticket.Number }) {
				open = append(open, ticket)
			}
		}
	}
	return open, r.issued
}

func (r *Run) installHold(n *node, hold plan.WithLocks) {
	for above := n.parent; above != nil; above = above.parent {
		for _, lock := range hold.Locks {
			if above.ticket != nil && slices.Contains(above.ticket.Locks, lock) {
				n.body = plan.Fail(plan.ReasonInvalid, "locks: the enclosing task %q holds %q already; remove it from one of the two", above.path(), lock.Name)
				return
			}
		}
	}
	if n.parent != nil {
		n.deadline = time.Time{}
	}
}

// needsSlot reports whether a node's locks stand before a child.
func (n *node) needsSlot() bool {
	hold, _ := n.body.(plan.WithLocks)
	_, isChild := hold.Then.(plan.Child)
	return isChild
}

// couldStart reports whether the node would use its locks at once. One that would not must neither
// hold them nor queue for them: it would keep other runs out, and perhaps the very child that has its slot.
func (r *Run) couldStart(n *node) bool {
	if n.parent != nil && r.Paused() {
		return false
	}
	for pool := n.parent; pool != nil && n.needsSlot(); pool = pool.parent {
		if r.full(pool) {
			return false
		}
	}
	return true
}

func (r *Run) advanceHold(n *node) {
	switch {
	// A run that is stopped before its turn in a concurrency group has nothing to drain.
	case n.parent == nil && n.stop.IsGraceful():
		r.conclude(n, plan.Outcome{State: plan.Cancelled, Reason: plan.ReasonCancelled})
	case n.ticket != nil, n.stalledOn != nil:
	case n.needsSlot():
		r.launchOrQueue(n, false)
	case n.parent == nil || !r.park(n):
		r.emit(n, Record{Type: Queued})
	}
}

// takeGrants runs after deadlines, and before anything else can take the slots that the grants were checked against.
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

// withdrawTickets takes out of the queues those that could no longer start.
func (r *Run) withdrawTickets() {
	if r.awaitingLocks == 0 {
		return
	}
	numbers := slices.Sorted(maps.Keys(r.tickets))
	// The agenda is a stack, so this has them queue for their slots in the order that they had.
	for _, number := range slices.Backward(numbers) {
		if n := r.tickets[number]; !n.ticket.Granted && !r.couldStart(n) {
			r.emit(n, Record{Type: Withdrawn})
		}
	}
}

func (r *Run) applyQueued(n *node) {
	r.issued++
	n.ticket = &Ticket{Number: r.issued, Path: n.path(), Locks: n.body.(plan.WithLocks).Locks, Since: r.now}
	r.tickets[r.issued] = n
	if r.awaitingLocks++; r.awaitingLocks >= maxWaiting {
		r.stall(n, r.root)
	}
}

func (r *Run) applyWithdrawn(n *node) {
	r.closeTicket(n)
	r.unstall(n)
	r.schedule(n)
}

func (r *Run) applyLocked(n *node) {
	n.ticket.Granted, n.tookLocks = true, true
	r.awaitingLocks--
	r.unstall(n)
	if n.parent != nil {
		r.limit(n, n.Timeout)
	}
	r.install(n, n.body.(plan.WithLocks).Then)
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
