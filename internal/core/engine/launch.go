package engine

import (
	"slices"

	"weft.dev/weft/internal/core/plan"
)

func (r *Run) applyLaunched(n *node, name, cluster string) {
	n.child, n.started, n.launched = name, true, millis(r.now)
	if n.firstLaunched == 0 {
		n.firstLaunched = n.launched
	}
	r.live[name] = n
	r.beginExecution(n)
	r.markGroupsStarted(n)
	past := r.launchesOf(n)
	*past = launchHistory{count: past.count + 1, last: name, previous: past.last, cluster: cluster, postponements: past.postponements}
	switch body := n.body.(type) {
	case plan.Gate:
		r.openGate(n, body)
	case plan.Child:
		r.adjustSlots(n, +1)
		r.armTimeout(n, body.Timeout)
		r.out.Launches = append(r.out.Launches, r.launchOf(n))
		r.trackLatest(n)
	}
}

// forgetChild removes the node's child or gate from the live ones, and frees its slot.
func (r *Run) forgetChild(n *node) {
	if n.runsChild() {
		r.adjustSlots(n, -1)
	} else if at := slices.Index(r.approvals, n); at >= 0 {
		r.approvals = slices.Delete(r.approvals, at, at+1)
	}
	delete(r.live, n.child)
	delete(r.received, n.child)
	n.launches.uid, n.launches.assignment = "", nil
	n.child, n.launched = "", 0
}

// launchHistory describes a node's launches over the whole run, across every attempt of its groups.
type launchHistory struct {
	count          int
	last, previous string
	// cluster and uid are those of the last.
	cluster, uid string
	abandoned    bool
	assignment   *Assignment
	// postponements counts the launches that were taken back because the child could not be created.
	postponements int32
}

// launchesOf returns the node's launch history. A node continues that of a discarded node with the same id.
func (r *Run) launchesOf(n *node) *launchHistory {
	if n.launches == nil {
		n.launches = r.discardedLaunches[n.id]
	}
	if n.launches == nil {
		n.launches = &launchHistory{}
	}
	return n.launches
}

func (r *Run) launchOf(n *node) Launch {
	attempt := plan.Attempt{Name: n.child, Path: n.path(), Number: n.tries.Total, Cluster: n.launches.cluster, After: n.after()}
	if n.reuse != nil {
		attempt.Digests = n.reuse.digests
	}
	return Launch{
		Attempt: attempt, Child: n.body.(plan.Child), UID: n.launches.uid, Assignment: n.launches.assignment, Previous: n.launches.previous, At: n.launched.Time(),
		Finally: n.inFinally(), Service: n.Service, WasPostponed: n.outcome.Reason == plan.ReasonPostponed,
	}
}
