package engine

import (
	"container/heap"
	"time"

	"weft.dev/weft/internal/core/plan"
)

// timer is one deadline of a node. If the node's deadline changes, the old timer stays in the heap until it reaches the top.
type timer struct {
	at   time.Time
	node *node
}

type timers []timer

func (t timers) Len() int           { return len(t) }
func (t timers) Less(i, j int) bool { return t[i].at.Before(t[j].at) }
func (t timers) Swap(i, j int)      { t[i], t[j] = t[j], t[i] }
func (t *timers) Push(x any)        { *t = append(*t, x.(timer)) }

func (t *timers) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}

// next drops stale timers, and returns the earliest deadline or zero.
func (t *timers) next() time.Time {
	for len(*t) > 0 {
		if first := (*t)[0]; first.at.Equal(first.node.deadline) {
			return first.at
		}
		heap.Pop(t)
	}
	return time.Time{}
}

func (r *Run) setDeadline(n *node, at time.Time) {
	n.deadline = at
	heap.Push(&r.timers, timer{at, n})
}

// armTimeout sets the node's deadline to timeout from now, unless it has an earlier one. A zero timeout does nothing.
func (r *Run) armTimeout(n *node, timeout time.Duration) {
	if at := r.now.Add(timeout); timeout > 0 && (n.deadline.IsZero() || at.Before(n.deadline)) {
		r.setDeadline(n, at)
	}
}

// expireDue acts on the deadlines that have passed, and reports whether the caller's hook deferred one.
func (r *Run) expireDue() (deferred bool) {
	for at := r.timers.next(); !at.IsZero() && !at.After(r.now); at = r.timers.next() {
		n := r.timers[0].node
		ofGroup := n.phase == open && n.group != nil
		if (ofGroup || n.runsChild()) && r.config.DeferTimeout != nil {
			deferred = r.config.DeferTimeout(n.path(), at, r.now)
		}
		switch {
		case deferred:
			return true
		case ofGroup && len(r.worklist) > 0:
			// The group's last child may have ended in time while the controller was down. Process the worklist first, so
			// that the group can end. Otherwise finished work would time out.
			r.overdue = at
			r.processWorklist()
			if len(r.worklist) > 0 {
				return false
			}
		default:
			r.expire(heap.Pop(&r.timers).(timer).node)
		}
	}
	if !r.overdue.IsZero() {
		r.overdue = time.Time{}
		r.wakeSuspended()
	}
	return false
}

func (r *Run) expire(n *node) {
	r.schedule(n)
	timeout := plan.Stop{Mode: plan.Cancel, State: plan.Failed, Reason: plan.ReasonTimedOut}
	gate, isGate := n.body.(plan.Gate)
	switch {
	case n.phase != open:
	case isGate && n.waitIsOver(gate, n.deadline):
	// The stage ended in time. But if a pause keeps the group from going on, it does time out.
	case n.group != nil && n.stageOver() && !r.Paused():
	case n.group != nil && (n.group.inFinally || n.awaitsCleanup()):
		timeout.Mode, timeout.Message = plan.Abort, "finally timed out after "+n.group.FinallyTimeout.String()
		r.stopNode(n, timeout)
	case n.stop.Mode < plan.Cancel || n.stop.Spares:
		timeout.Message = "timed out after " + n.timeout().String()
		if n.Service {
			timeout.Message += ", before the service was ready"
		}
		r.stopNode(n, timeout)
	}
}

// timeout is the shorter of the node's own limit and its body's.
func (n *node) timeout() time.Duration {
	var ofBody time.Duration
	if child, ok := n.body.(plan.Child); ok {
		ofBody = child.Timeout
	} else if n.group != nil {
		ofBody = n.group.Timeout
	}
	if n.Timeout > 0 && (ofBody == 0 || n.Timeout < ofBody) {
		return n.Timeout
	}
	return ofBody
}
