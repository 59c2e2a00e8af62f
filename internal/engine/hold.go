package engine

import (
	"maps"
	"slices"
	"time"

	"weft.dev/weft/internal/plan"
)

// maxWaiting is how many of a run's nodes queue for locks before its loops stop expanding.
const maxWaiting = 32

// Ticket is one attempt's claim on its locks. Numbers start at 1 and are never used twice in a run.
type Ticket struct {
	Number  int
	Path    string
	Locks   []plan.Lock
	Granted bool
}

// Granted reports that a ticket holds all of its locks.
type Granted struct{ Ticket int }

func (e Granted) happen(r *Run) {
	if n := r.tickets[e.Ticket]; n != nil && !n.ticket.Granted && n.stop.Mode < plan.Cancel && !n.barred() {
		r.emit(n, Record{Type: Locked})
	}
}

// Tickets lists the open tickets, oldest first. Any other number up to issued is closed for good.
func (r *Run) Tickets() (open []Ticket, issued int) {
	for _, number := range slices.Sorted(maps.Keys(r.tickets)) {
		open = append(open, *r.tickets[number].ticket)
	}
	return open, r.issued
}

func (r *Run) installHold(n *node, hold plan.Hold) {
	for above := n.parent; above != nil; above = above.parent {
		for _, lock := range hold.Locks {
			if above.ticket != nil && slices.Contains(above.ticket.Locks, lock) {
				n.body = plan.Fail(plan.ReasonInvalid, "locks: the enclosing task %q holds %q already; remove it from one of the two", above.path(), lock.Name)
				return
			}
		}
	}
	r.issued++
	n.ticket = &Ticket{Number: r.issued, Path: n.path(), Locks: hold.Locks}
	r.tickets[r.issued] = n
	if r.awaitingLocks++; r.awaitingLocks >= maxWaiting {
		r.stall(n, r.root)
	}
	if n.parent != nil {
		n.deadline = time.Time{}
	}
}

func (r *Run) applyLocked(n *node) {
	n.ticket.Granted, n.tookLocks = true, true
	r.awaitingLocks--
	r.unstall(n)
	if n.parent != nil {
		r.limit(n, n.Timeout)
	}
	r.install(n, n.body.(plan.Hold).Then)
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
