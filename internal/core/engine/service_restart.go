package engine

import (
	"fmt"
	"slices"
	"time"

	"weft.dev/weft/internal/core/plan"
)

// A resume or a retry reuses a service's success like any other, so that its users' can be reused too. If a user must run
// after all, the service starts again, empty, and everything downstream of it is reset. Nothing downstream may be running
// then, so none of it launches while a user is still undecided.

// waitsForService is called before a node launches anything. It reports whether the node must not do so yet.
func (r *Run) waitsForService(n *node) bool {
	for part := n; part.parent != nil; part = part.parent {
		for _, service := range part.parent.group.services {
			switch {
			case !service.mayRestart() || !service.hasUsersLeft() || part.parent.stop.Mode >= plan.Cancel || !service.downstream()[part]:
				continue
			// The users may all be reused yet, once the other nodes have advanced and the look-ups are answered.
			case !slices.Contains(part.dependencies, sibling(service.index)) && len(r.worklist)+len(r.lookupWaiters) > 0:
				r.behindServices = append(r.behindServices, n)
			default:
				r.emit(service, Record{Type: ServiceRestarted})
			}
			return true
		}
	}
	return false
}

// wakeBehindServices schedules one such node once there is nothing else to do, and reports whether there was one.
func (r *Run) wakeBehindServices() bool {
	if len(r.behindServices) == 0 || len(r.lookupWaiters) > 0 {
		return false
	}
	r.schedule(r.behindServices[0])
	r.behindServices = r.behindServices[1:]
	return true
}

func (n *node) mayRestart() bool {
	return n.Service && n.phase == ended && n.outcome.State == plan.Succeeded
}

// downstream returns the siblings that depend on the node, directly or not.
func (n *node) downstream() map[*node]bool {
	found := map[*node]bool{}
	for next := []*node{n}; len(next) > 0; next = next[1:] {
		for _, e := range next[0].dependents {
			if dependent := n.sibling(e.to); !found[dependent] {
				found[dependent], next = true, append(next, dependent)
			}
		}
	}
	return found
}

// applyServiceRestarted also resets the nodes that are open. They have launched nothing, but may have read an old result.
func (r *Run) applyServiceRestarted(service *node) {
	g, downstream := service.parent.group, service.downstream()
	for _, n := range g.parts {
		if n != service && (!downstream[n] || n.phase == waiting) {
			continue
		}
		started := n.started
		if n.phase == ended {
			n.tries = plan.Tries{Total: n.tries.Total}
		}
		r.discardGroup(n, false)
		r.clearBlocked(n)
		r.closeTicket(n)
		r.rewind(n)
		n.started, n.body, n.deadline = started, nil, time.Time{}
	}
	service.started, service.restarted = true, true
	g.recount()
	r.scheduleInOrder(g.parts)
}

// checkServicesIdle refuses a retry by hand that may start a service again while a task downstream of it is under way.
func (n *node) checkServicesIdle() error {
	for ; n.parent != nil; n = n.parent {
		for _, service := range n.parent.group.services {
			// A retry also resets what was skipped or cancelled.
			reset := n.downstream()
			mayRun := func(e edge) bool { return reset[n.sibling(e.to)] || n.sibling(e.to).part().State != plan.Succeeded }
			if !service.mayRestart() || !slices.ContainsFunc(service.dependents, mayRun) {
				continue
			}
			downstream := service.downstream()
			for _, other := range n.parent.group.parts {
				if downstream[other] && other.phase != waiting && other.phase != ended {
					return fmt.Errorf("service %q would start again, and %q builds on it; retry once that has ended", service.Name, other.Name)
				}
			}
		}
	}
	return nil
}
