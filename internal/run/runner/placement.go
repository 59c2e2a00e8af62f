package runner

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/run/child"
)

// Placements knows the clusters that a Placement offers.
type Placements interface {
	Candidates(namespace, placement string, run types.UID) map[string]int
	// Awaited says why there are none.
	Awaited(namespace, placement string) string
}

// clusterSelector is one run's view of the Places.
type clusterSelector struct {
	placements Placements
	namespace  string
	run        types.UID
}

func (a clusterSelector) Candidates(placement string) map[string]int {
	return a.placements.Candidates(a.namespace, placement, a.run)
}

// tendRemote polls for what no event tells: a Placement's first cluster, and the end of an abandoned child.
func (p *pass) tendRemote() {
	const pollEvery = time.Second
	s := p.state
	if placement := s.engine.AwaitedPlacement(); placement != "" {
		p.notes = append(p.notes, p.cluster.Placements.Awaited(p.run.Namespace, placement))
		p.wakeAt(p.now.Add(pollEvery))
	}
	for _, given := range s.engine.Abandoned() {
		kind := p.cluster.Children[given.Kind]
		if p.wakeAt(p.now.Add(pollEvery)); isGone(p, kind, given.Cluster, given.Child) {
			p.queueEvent(engine.Gone{Child: given.Child})
		}
	}
}

// isGone trusts the cache that a child exists, and only the API server that it does not.
func isGone(p *pass, kind child.Kind, place, name string) bool {
	if _, cached := kind.Cached(place, name); cached {
		return false
	}
	_, err := kind.Get(p.ctx, place, name)
	return apierrors.IsNotFound(err)
}
