package runner

import (
	"time"

	"go.uber.org/zap"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/tracker"
)

// updateCache sends the cache the run's backlog: its successes, and its writes to PersistentVolumeClaims.
func (p *pass) updateCache() {
	s := p.state
	if s.backlog.Empty() {
		return
	}
	if p.inBackoff(&s.cacheBackoff) {
		p.waitFor(&s.cacheBackoff)
		return
	}
	err := s.backlog.Send(p.ctx, s.finder, tracker.CallsPerSync, p.now)
	dropped := false
	switch {
	case kube.IsRefused(err):
		logging.FromContext(p.ctx).Warnw("The cache could not be brought up to date", zap.Error(err))
		s.backlog.Skip()
		dropped = true
	case err != nil && (s.engine.Done() || s.backlog.BlocksLaunches()):
		// A success that is not cached costs only a later miss, so it must not delay a child or the run's end.
		dropped = s.backlog.DropSuccesses()
	}
	if err != nil && !dropped {
		p.recordFailure(&s.cacheBackoff, "write the cache", err)
		return
	}
	s.cacheBackoff = callBackoff{}
	if !s.backlog.Empty() {
		p.wakeAt(p.now)
	}
}

// cacheWaitEnds returns until when the run's end waits for the backlog, or zero if it does not. Until the backlog
// is sent, the cache may offer files that this run has replaced. The limit counts from when sending began to fail.
func (p *pass) cacheWaitEnds() time.Time {
	const limit = 2 * time.Minute
	if p.state.backlog.Empty() || controls.Of(p.run).Aborted() {
		return time.Time{}
	}
	return p.state.cacheFailingSince.Add(limit)
}

// reportCacheWait says in the status that the run's end waits for the cache. It writes nothing unless a request has
// failed.
func (p *pass) reportCacheWait() error {
	if p.state.cacheBackoff.note == "" {
		return nil
	}
	report := p.lastReport()
	report.Notes = p.notes
	return p.writeStatus(report)
}
