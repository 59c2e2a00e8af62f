package engine

import (
	"slices"

	"weft.dev/weft/internal/core/plan"
)

// Abandoned is a child that Weft stopped waiting for, but that may still be running, as on a cluster that cannot be
// reached. Its locks and those of its groups stay held until it is Gone.
type Abandoned struct {
	Child, Kind, Cluster string
	tickets              []Ticket
}

// Abandoned lists the abandoned children whose locks are still held.
func (r *Run) Abandoned() []Abandoned { return r.abandoned }

// Gone reports that an abandoned child no longer exists.
type Gone struct{ Child string }

func (e Gone) handle(r *Run) {
	if slices.ContainsFunc(r.abandoned, func(a Abandoned) bool { return a.Child == e.Child }) {
		r.emit(r.root, Record{Type: AbandonedGone, Name: e.Child})
	}
}

func (r *Run) applyAbandonedGone(child string) {
	r.abandoned = slices.DeleteFunc(r.abandoned, func(a Abandoned) bool { return a.Child == child })
}

func (r *Run) trackAbandoned(n *node) {
	n.launches.abandoned = true
	abandoned := Abandoned{Child: n.child, Kind: n.body.(plan.Child).Kind, Cluster: n.launches.cluster}
	for ancestor := n; ancestor != nil; ancestor = ancestor.parent {
		if ancestor.ticket != nil {
			abandoned.tickets = append(abandoned.tickets, *ancestor.ticket)
		}
	}
	if len(abandoned.tickets) > 0 {
		r.abandoned = append(r.abandoned, abandoned)
	}
}
