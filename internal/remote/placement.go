package remote

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
)

// Decided names the clusters of a Placement, in order. It is empty while there is no decision.
func (h *Hub) Decided(namespace, placement string) []string {
	caches := h.cache()
	if !caches.decided() {
		return nil
	}
	objects, _ := caches.decisions.ByIndex(byPlacement, namespace+"/"+placement) // the index exists
	var clusters []string
	for _, object := range objects {
		for _, decision := range object.(*clusterv1beta1.PlacementDecision).Status.Decisions {
			clusters = append(clusters, decision.ClusterName)
		}
	}
	slices.Sort(clusters)
	return slices.Compact(clusters)
}

// Candidates gives the decided clusters that a namespace may use, each with the unfinished works of other runs.
func (h *Hub) Candidates(namespace, placement string, run types.UID) map[string]int {
	candidates, targets := map[string]int{}, h.settings().RemoteTargets
	for _, cluster := range h.Decided(namespace, placement) {
		if _, allowed := targets.Find(namespace, cluster); !allowed {
			continue
		}
		candidates[cluster] = max(0, h.load(cluster)-h.load(cluster+"/"+string(run)))
	}
	return candidates
}

func (h *Hub) load(key string) int {
	works, _ := h.cache().works.ByIndex(byLoad, key) // the index exists
	return len(works)
}

// Awaited says why a Placement offers no cluster.
func (h *Hub) Awaited(namespace, placement string) string {
	switch {
	case !h.group.Installed():
		return fmt.Sprintf("waiting for Placement %q: %v", placement, errNotInstalled)
	case len(h.Decided(namespace, placement)) > 0:
		return fmt.Sprintf("waiting for Placement %q to decide on a cluster that remote-targets allows this namespace", placement)
	default:
		return fmt.Sprintf("waiting for Placement %q to decide on a cluster", placement)
	}
}
