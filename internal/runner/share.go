package runner

import (
	"time"

	"go.uber.org/zap"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/child"
	"weft.dev/weft/internal/engine"
	"weft.dev/weft/internal/reuse"
	"weft.dev/weft/internal/tracker"
)

// share connects a loaded run to what it has in common with other runs: their successes, and the locks.
func (p *pass) share(s *state, learned []engine.Record) error {
	cluster, namespace := p.cluster, p.run.Namespace
	s.locks = cluster.Locks.Holder(s.source)
	s.memory = &reuse.Memory{Source: s.source, Journals: cluster.Journals(namespace), Cache: cluster.Cache, Now: cluster.Clock.Now}
	s.engine.Remember(s.memory)
	s.engine.Navigate(atlas{cluster.Places, namespace, p.run.UID})
	for _, record := range learned {
		if err := s.memory.Learn(p.ctx, record.Question, record.Answer); err != nil {
			return err
		}
	}
	return nil
}

// storeSuccesses fills the cache. Losing an entry costs only a later miss, so a run's end does not wait for a failing write.
func (p *pass) storeSuccesses() {
	s := p.state
	for calls := 0; len(s.successes) > 0; calls++ {
		if !s.engine.Done() && (calls >= tracker.CallsPerSync || p.hold(s.caching.Until)) {
			p.wakeAt(later(p.now, s.caching.Until))
			return
		}
		switch err := p.cluster.Cache.Store(p.ctx, p.run, s.successes[0], p.now); {
		case child.Refused(err):
			logging.FromContext(p.ctx).Warnw("The cache refused an entry", zap.String("node", s.successes[0].Path), zap.Error(err))
		case err != nil:
			p.suffer(&s.caching, "write the cache", err)
			return
		}
		s.successes, s.caching = s.successes[1:], setback{}
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
