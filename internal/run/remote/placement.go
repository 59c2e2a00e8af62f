package remote

import (
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
)

// settleTime is how long a Placement's decisions must be unchanged before they are used. Suppose the scheduler replaces
// the decision [b] with the two decisions [a] and [b]. After its first write, [a] alone agrees with the Placement's old
// count of one, and would look complete.
const settleTime = time.Second

// cachedDecision is a PlacementDecision with the time at which the informer got this version of it.
type cachedDecision struct {
	*clusterv1beta1.PlacementDecision
	seen time.Time
}

func (h *Hub) stamp(object any) (any, error) {
	if decision, ok := object.(*clusterv1beta1.PlacementDecision); ok {
		return cachedDecision{decision, h.clock.Now()}, nil
	}
	return object, nil
}

// decisionsOf returns a Placement's decisions so far, and when the last of them changed.
func (c *caches) decisionsOf(namespace, placement string) (decisions []*clusterv1beta1.PlacementDecision, changed time.Time) {
	if !c.decided() {
		return nil, changed
	}
	objects, _ := c.decisions.ByIndex(byPlacement, namespace+"/"+placement) // the index exists
	for _, object := range objects {
		cached := object.(cachedDecision)
		decisions = append(decisions, cached.PlacementDecision)
		if cached.seen.After(changed) {
			changed = cached.seen
		}
	}
	return decisions, changed
}

// clustersOf returns the sorted names of the clusters, and the number of entries. A cluster that is moving between two
// PlacementDecisions has two entries.
func clustersOf(decisions []*clusterv1beta1.PlacementDecision) (clusters []string, entries int) {
	for _, page := range decisions {
		for _, decision := range page.Status.Decisions {
			clusters = append(clusters, decision.ClusterName)
		}
	}
	entries = len(clusters)
	slices.Sort(clusters)
	return slices.Compact(clusters), entries
}

// decided names the clusters that a Placement has decided on so far.
func (h *Hub) decided(namespace, placement string) []string {
	decisions, _ := h.cache().decisionsOf(namespace, placement)
	clusters, _ := clustersOf(decisions)
	return clusters
}

// Selected names all the clusters of a Placement, in order, or else says what it waits for.
func (h *Hub) Selected(namespace, name string) (clusters []string, awaited string, err error) {
	caches := h.cache()
	decisions, changed := caches.decisionsOf(namespace, name)
	if _, entries := clustersOf(decisions); entries == 0 {
		return nil, h.Awaited(namespace, name), nil
	}
	if h.clock.Since(changed) < settleTime {
		return nil, fmt.Sprintf("waiting for Placement %q to complete its decisions", name), nil
	}
	placement, err := caches.placement(namespace, name)
	switch {
	case apierrors.IsNotFound(err):
		placement = nil
	case apierrors.IsForbidden(err):
		return nil, "", fmt.Errorf("%w; have Weft's operator apply config/compat/ocm again", err)
	case err != nil:
		return nil, "", err
	}
	clusters, err = Complete(placement, decisions)
	if err != nil {
		return nil, fmt.Sprintf("waiting for Placement %q to complete its decisions: %v", name, err), nil
	}
	return clusters, "", nil
}

// Complete names the clusters of a set of decisions, in order, or says why some may be missing. A nil Placement does not exist.
// OCM's scheduler writes a PlacementDecision for each group and each 100 clusters, one by one, and only then the Placement's count.
func Complete(placement *clusterv1beta1.Placement, decisions []*clusterv1beta1.PlacementDecision) ([]string, error) {
	clusters, entries := clustersOf(decisions)
	switch {
	case entries == 0:
		return nil, errors.New("it has decided on no cluster")
	case placement == nil && slices.ContainsFunc(decisions, isScheduled):
		return nil, errors.New("it has been deleted")
	// Another scheduler writes these decisions, and need keep no count.
	case placement == nil || placement.Annotations[clusterv1beta1.PlacementDisableAnnotation] == "true":
		return clusters, nil
	case entries == len(clusters) && entries == int(placement.Status.NumberOfSelectedClusters):
		return clusters, nil
	case meta.IsStatusConditionTrue(placement.Status.Conditions, clusterv1beta1.PlacementConditionMisconfigured):
		return nil, fmt.Errorf("it is misconfigured: %.300s", meta.FindStatusCondition(placement.Status.Conditions, clusterv1beta1.PlacementConditionMisconfigured).Message)
	default:
		return nil, fmt.Errorf("its status.numberOfSelectedClusters is %d, and its PlacementDecisions have %d entries for %d clusters",
			placement.Status.NumberOfSelectedClusters, entries, len(clusters))
	}
}

func isScheduled(decision *clusterv1beta1.PlacementDecision) bool {
	owner := metav1.GetControllerOf(decision)
	return owner != nil && owner.Kind == "Placement"
}

// Candidates returns the decided clusters that a namespace may use, each with the number of unfinished works that other
// runs have there.
func (h *Hub) Candidates(namespace, placement string, run types.UID) map[string]int {
	candidates, targets := map[string]int{}, h.settings().RemoteTargets
	for _, cluster := range h.decided(namespace, placement) {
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
	case len(h.decided(namespace, placement)) > 0:
		return fmt.Sprintf("waiting for Placement %q to decide on a cluster that remote-targets allows this namespace", placement)
	default:
		return fmt.Sprintf("waiting for Placement %q to decide on a cluster", placement)
	}
}
