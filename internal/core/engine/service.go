package engine

import (
	"fmt"
	"slices"
	"time"

	"weft.dev/weft/internal/core/plan"
)

// servicePhase is how far the open attempt of a plan.Node with Service has come. The siblings that depend on it are its users.
type servicePhase uint8

const (
	starting servicePhase = iota // also that of every other node
	serving                      // its users may run, and see it as succeeded
	stopping                     // it was ready, and its users must now wait for its end
)

// Ready reports that the child of a service can be used.
type Ready struct {
	Child   string
	Results map[string]plan.Value
}

func (e Ready) handle(r *Run) {
	if n := r.live[e.Child]; n != nil && n.mayBecomeReady() && n.stop.Mode < plan.Cancel {
		r.emit(n, Record{Type: BecameReady, Results: e.Results})
	}
}

func (n *node) mayBecomeReady() bool { return n.Service && n.runsChild() && n.service == starting }

// applyBecameReady lets the users start. It also frees the service's slot, or with a parallelism of 1 they never could.
func (r *Run) applyBecameReady(n *node, results map[string]plan.Value) {
	r.adjustGroupSlots(n, -1)
	n.service, n.outcome, n.deadline = serving, new(plan.Succeed(results)), time.Time{}
	n.finishLineage()
	n.parent.group.releaseDependents(n)
	r.scheduleDependents(n)
	r.schedule(n)
}

// stopServing makes the users that have not begun wait for the service's end.
func (n *node) stopServing() {
	if n.service == serving {
		n.service = stopping
		n.parent.group.recount()
	}
}

func (n *node) hasUsersLeft() bool {
	return slices.ContainsFunc(n.dependents, func(e edge) bool { return n.sibling(e.to).phase != ended })
}

func (r *Run) stopIfUnused(n *node) {
	if n.service == serving && !n.hasUsersLeft() {
		r.stopNode(n, plan.Stop{Mode: plan.Cancel, State: plan.Succeeded, Reason: plan.ReasonSucceeded})
	}
}

// scheduleServices lets the services of a node that has ended see whether they are still used.
func (r *Run) scheduleServices(user *node) {
	for i := 0; len(user.parent.group.services) > 0 && i < len(user.dependencies); i++ {
		if service := user.sibling(user.dependencies[i]); service.service == serving {
			r.schedule(service)
		}
	}
}

// serviceOutcome returns the outcome of a service whose child has ended, and fails the users that it leaves behind.
func (r *Run) serviceOutcome(n *node, end Finished) plan.Outcome {
	outcome := end.Outcome
	switch {
	case n.stop.State == plan.Succeeded && (!end.ByItself || outcome.State == plan.Succeeded):
		return *n.outcome
	case n.stop.State == plan.Succeeded:
		return outcome
	case n.stop.State != "":
		return stoppedBy(n.stop, outcome)
	case outcome.State == plan.Succeeded:
		outcome = plan.Fail(plan.ReasonFailed, "its last step ended while the service was still needed; have that step keep running")
	}
	r.failUsers(n, outcome.Message)
	return outcome
}

// failUsers stops the users that have begun. The others are skipped, as after any failure.
func (r *Run) failUsers(service *node, cause string) {
	for i := 0; service.service == serving && i < len(service.dependents); i++ {
		if user := service.sibling(service.dependents[i].to); user.phase != waiting {
			r.stopNode(user, plan.Stop{
				Mode: plan.Cancel, State: plan.Failed, Reason: plan.ReasonServiceFailed, Message: fmt.Sprintf("service %q failed: %s", service.Name, cause),
			})
		}
	}
}

// awaitedService names a service that a waiting node needs and that is not ready, or returns "".
func (n *node) awaitedService() string {
	for _, at := range n.dependencies {
		if other := n.sibling(at); other.Service && other.phase != ended && other.service == starting {
			return other.Name
		}
	}
	return ""
}
