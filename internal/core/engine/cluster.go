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
	cluster := n.body.(plan.Child).Target
	if cluster.Placement != "" {
		if cluster.Cluster = r.chooseCluster(n, cluster.Placement); cluster.Cluster == "" {
			r.unplaced = append(r.unplaced, n)
			r.markBlocked(n, r.root)
			return
		}
	}
	r.emit(n, Record{Type: Launched, Name: r.childName(n), Cluster: cluster.Cluster})
}

// chooseCluster takes the least loaded place, and that of the node's last attempt only if there is no other.
func (r *Run) chooseCluster(n *node, placement string) string {
	if r.config.Clusters == nil {
		return ""
	}
	candidates := r.config.Clusters.Candidates(placement)
	names := slices.Sorted(maps.Keys(candidates))
	if len(names) == 0 {
		return ""
	}
	if len(names) > 1 {
		names = slices.DeleteFunc(names, func(name string) bool { return name == r.launchesOf(n).cluster })
	}
	return slices.MinFunc(names, func(a, b string) int {
		return cmp.Compare(candidates[a]+r.childrenByCluster[a], candidates[b]+r.childrenByCluster[b])
	})
}

// retryUnplaced has the nodes that found no place look again.
func (r *Run) retryUnplaced() {
	for _, n := range r.unplaced {
		if _, waits := n.body.(plan.Child); waits {
			r.clearBlocked(n)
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
