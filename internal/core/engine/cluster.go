package engine

import (
	"cmp"
	"maps"
	"slices"

	"weft.dev/weft/internal/core/plan"
)

// ClusterSelector knows which clusters a remote child may run on. It must answer at once, without a request.
type ClusterSelector interface {
	// Candidates returns the clusters of a Placement, each with the number of children that other runs have there.
	Candidates(placement string) map[string]int
}

// launchChild launches a child. If the child has a Placement, it first chooses a cluster, and the node waits while there is none.
func (r *Run) launchChild(n *node) {
	target := n.body.(plan.Child).Target
	if target.Placement != "" {
		target.Cluster = r.chooseCluster(n, target.Placement)
		if target.Cluster == "" {
			r.unplaced = append(r.unplaced, n)
			r.markBlocked(n, r.root)
			return
		}
	}
	r.emit(n, Record{Type: Launched, Name: r.childName(n), Cluster: target.Cluster})
}

// chooseCluster returns the cluster with the fewest children. It avoids that of the node's last attempt if there is another.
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

// retryUnplaced schedules the nodes that found no cluster, so that they try again.
func (r *Run) retryUnplaced() {
	for _, n := range r.unplaced {
		if _, waits := n.body.(plan.Child); waits {
			r.clearBlocked(n)
		}
	}
	r.scheduleInOrder(r.unplaced)
	r.unplaced = nil
}

// AwaitedPlacement names a Placement in which a node has found no cluster, or is empty. No event reports a new cluster,
// so step the run periodically while there is one.
func (r *Run) AwaitedPlacement() string {
	for _, n := range r.unplaced {
		if child, waits := n.body.(plan.Child); waits {
			return child.Target.Placement
		}
	}
	return ""
}
