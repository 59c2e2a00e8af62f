package runner

import (
	"time"

	"go.uber.org/zap"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/tracker"
)

// updateCache tells the cache of the run's successes and writes.
func (p *pass) updateCache() {
	s := p.state
	if s.backlog.Empty() || p.heldBy(&s.cacheBackoff) {
		return
	}
	switch err := s.backlog.Send(p.ctx, s.finder, tracker.CallsPerSync, p.now); {
	case kube.IsRefused(err):
		logging.FromContext(p.ctx).Warnw("The cache could not be brought up to date", zap.Error(err))
		s.backlog.Skip()
	case err != nil && (s.engine.Done() || s.backlog.HoldsChildren()) && s.backlog.DropSuccesses():
	case err != nil:
		p.recordFailure(&s.cacheBackoff, "write the cache", err)
		return
	}
	if s.cacheBackoff = (callBackoff{}); !s.backlog.Empty() {
		p.wakeAt(p.now)
	}
}

// awaitsCache reports whether the run's end must wait, as the cache may still offer files that were undone. Every run ends, so the wait has a limit.
func (p *pass) awaitsCache() bool {
	const patience = 2 * time.Minute
	s := p.state
	if s.backlog.Empty() || controls.Of(p.run).Aborted() {
		return false
	}
	if s.cacheBackoff.note == "" || s.cacheFailingSince.IsZero() {
		s.cacheFailingSince = p.now
	}
	return p.hold(s.cacheFailingSince.Add(patience))
}

// reportCacheWait says in the status why the end waits, unless that is only for the next pass.
func (p *pass) reportCacheWait() error {
	if p.state.cacheBackoff.note == "" {
		return nil
	}
	report := p.lastReport()
	report.Notes = p.notes
	return p.writeStatus(report)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
