package runner

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Placements knows the clusters that a Placement offers.
type Placements interface {
	Candidates(namespace, placement string, run types.UID) map[string]int
	// Awaited explains why a Placement has no candidates.
	Awaited(namespace, placement string) string
}

// clusterSelector implements engine.ClusterSelector for one run.
type clusterSelector struct {
	placements Placements
	namespace  string
	run        types.UID
}

func (a clusterSelector) Candidates(placement string) map[string]int {
	return a.placements.Candidates(a.namespace, placement, a.run)
}

// pollPlacement makes the run look again for a cluster, since no event says that a Placement has decided on its first.
func (p *pass) pollPlacement() {
	const interval = time.Second
	if placement := p.state.engine.AwaitedPlacement(); placement != "" {
		p.notes = append(p.notes, p.cluster.Placements.Awaited(p.run.Namespace, placement))
		p.wakeAt(p.now.Add(interval))
	}
}
