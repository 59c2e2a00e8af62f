package runner

import (
	"time"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/run/reuse"
)

// maxStepDuration keeps a run whose steps are slow to compute from occupying a worker for long.
const maxStepDuration = 250 * time.Millisecond

// hooks connects a run's engine to the successes of other runs, to the clusters that it may choose, and to the clock.
func (p *pass) hooks(s *state) engine.Hooks {
	clock := p.cluster.Clock
	return engine.Hooks{
		Successes:    s.finder,
		Clusters:     clusterSelector{p.cluster.Placements, p.run.Namespace, p.run.UID},
		Yield:        func() bool { return clock.Since(s.stepBegan) > maxStepDuration },
		DeferTimeout: s.deferTimeout,
	}
}

func (p *pass) newFinder(source *compile.Source) *reuse.Finder {
	cluster := p.cluster
	return &reuse.Finder{
		Run: p.run, Source: source, Cache: cluster.Cache, Pods: cluster.PodWrites, Now: cluster.Clock.Now,
		Cluster: reuse.Cluster{Tekton: cluster.Tekton, Journals: cluster.Journals, CompilerFor: cluster.CompilerFor, Answer: cluster.Resolver.Answer},
	}
}
