package runner

import (
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/run/reuse"
)

// share connects a loaded run to what it has in common with other runs: their successes, and the locks.
func (p *pass) share(s *state, learned []engine.Record) error {
	cluster := p.cluster
	s.locks = cluster.Locks.Holder(s.source)
	s.memory = &reuse.Memory{
		Run: p.run, Source: s.source, Cache: cluster.Cache, Now: cluster.Clock.Now,
		Cluster: reuse.Cluster{Tekton: cluster.Tekton, Journals: cluster.Journals, CompilerFor: cluster.CompilerFor, Answer: cluster.Resolver.Answer},
	}
	s.engine.Remember(s.memory)
	s.engine.Navigate(atlas{cluster.Places, p.run.Namespace, p.run.UID})
	for _, record := range learned {
		if err := s.memory.Learn(p.ctx, record.Question, record.Answer); err != nil {
			return err
		}
	}
	return nil
}
