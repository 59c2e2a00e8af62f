package engine

import (
	"cmp"
	"maps"
	"slices"

	"weft.dev/weft/internal/core/plan"
)

// ClusterSelector knows where children may go. It must answer from memory, at once.
type ClusterSelector interface {
	// Candidates gives the places of a set, each with the children of other runs that it has.
	Candidates(placement string) map[string]int
}

// launchChild chooses a place where the child has a choice, and waits while there is none.
func (r *Run) launchChild(n *node) {
	place := n.body.(plan.Child).Target
	if place.Placement != "" {
		if place.Cluster = r.choose(n, place.Placement); place.Cluster == "" {
			r.unplaced = append(r.unplaced, n)
			r.stall(n, r.root)
			return
		}
	}
	r.emit(n, Record{Type: Launched, Name: r.childName(n), Cluster: place.Cluster})
}

// choose takes the least loaded place, and that of the node's last attempt only if there is no other.
func (r *Run) choose(n *node, placement string) string {
	if r.config.Clusters == nil {
		return ""
	}
	candidates := r.config.Clusters.Candidates(placement)
	names := slices.Sorted(maps.Keys(candidates))
	if len(names) == 0 {
		return ""
	}
	if len(names) > 1 {
		names = slices.DeleteFunc(names, func(name string) bool { return name == r.launchesOf(n).place })
	}
	return slices.MinFunc(names, func(a, b string) int { return cmp.Compare(candidates[a]+r.load[a], candidates[b]+r.load[b]) })
}

// retryUnplaced has the nodes that found no place look again.
func (r *Run) retryUnplaced() {
	for _, n := range r.unplaced {
		if _, waits := n.body.(plan.Child); waits {
			r.unstall(n)
		}
	}
	r.scheduleInOrder(r.unplaced)
	r.unplaced = nil
}

// AwaitedPlacement names a set in which a node has found no place. While there is one, step the run now and then.
func (r *Run) AwaitedPlacement() string {
	for _, n := range r.unplaced {
		if child, waits := n.body.(plan.Child); waits {
			return child.Target.Placement
		}
	}
	return ""
}

// Abandoned is a child that was given up while it may still run. The locks around it stay held until it is Gone.
type Abandoned struct {
	Child, Kind, Cluster string
	tickets              []Ticket
}

// Abandoned lists those whose locks are still held.
func (r *Run) Abandoned() []Abandoned { return r.abandoned }

// Gone reports that an abandoned child no longer exists.
type Gone struct{ Child string }

func (e Gone) happen(r *Run) {
	if slices.ContainsFunc(r.abandoned, func(a Abandoned) bool { return a.Child == e.Child }) {
		r.emit(r.root, Record{Type: Vanished, Name: e.Child})
	}
}

func (r *Run) applyVanished(child string) {
	r.abandoned = slices.DeleteFunc(r.abandoned, func(a Abandoned) bool { return a.Child == child })
}

func (r *Run) abandon(n *node) {
	n.launches.abandoned = true
	given := Abandoned{Child: n.child, Kind: n.body.(plan.Child).Kind, Cluster: n.launches.place}
	for above := n; above != nil; above = above.parent {
		if above.ticket != nil {
			given.tickets = append(given.tickets, *above.ticket)
		}
	}
	if len(given.tickets) > 0 {
		r.abandoned = append(r.abandoned, given)
	}
}
