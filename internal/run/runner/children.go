package runner

import (
	"cmp"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/tracker"
)

// observeChildren gives the tracker what the informers have seen.
func (p *pass) observeChildren() {
	s := p.state
	// After a load, the tracker knows no child until the first step repeats their launches. Leave the inbox until then.
	if s.recovering {
		p.wakeAt(p.now)
		return
	}
	observed, again := p.inbox.take(p.now, s.children.Live())
	s.completionSeen = cmp.Or(s.completionSeen, observed.firstCompletion)
	p.wakeAt(again)
	for _, seen := range observed.statuses {
		s.pools.Observe(seen)
		s.children.Observe(seen)
	}
	for _, name := range observed.progressed {
		s.children.ObserveProgress(name)
	}
	s.children.Resync(again)
}

// forwardToTracker gives the tracker the launches and cancels of a step. The tracker sends nothing until syncChildren, by
// when the records are stored.
func (p *pass) forwardToTracker(out engine.Output) {
	s := p.state
	for _, name := range out.Postponed {
		s.pools.Forget(name)
		s.children.Forget(name)
	}
	for _, launch := range out.Launches {
		if launch.Child.Pool != nil {
			s.pools.Launch(launch)
			continue
		}
		if launch.Child.OnTaskCompleted != nil {
			p.followsTasks.Store(true)
		}
		// The first step after a load repeats the launches of the previous leader, so those children may exist already.
		s.children.Launch(launch, s.recovering)
	}
	for _, name := range out.Cancels {
		s.pools.Cancel(name)
		s.children.Cancel(name)
	}
	s.children.SetMode(tracker.Mode{Aborted: controls.Of(p.run).Aborted(), Draining: s.engine.Stop().IsGraceful(), LogsFull: !s.engine.HasRoomForLogs()})
}

// pollAbandoned tells the engine when a child that it gave up waiting for is gone, so that its locks are released.
func (p *pass) pollAbandoned() {
	events, again := p.state.children.PollAbandoned(p.ctx, p.state.engine.Abandoned())
	for _, event := range events {
		p.queueEvent(event)
	}
	p.wakeAt(again)
}

// syncChildren has the tracker make the API calls that are due. This is where children are created.
func (p *pass) syncChildren() {
	s := p.state
	p.wakeAt(s.children.Sync(p.ctx, createPermits{p}))
	if !s.children.HasEvents() {
		s.completionSeen = time.Time{}
	}
	if p.state.timeouts.deferred {
		p.wakeForTimeout()
	}
}

// createPermits implements tracker.Permits and pool.Permits.
type createPermits struct{ *pass }

// MayStart refuses even a child that is launched already: while the run is paused, while a timeout is due, and until the
// cache knows of the child's write to a PersistentVolumeClaim.
func (p createPermits) MayStart() bool {
	if !p.deadline.IsZero() && !p.cluster.Clock.Now().Before(p.deadline) {
		p.wakeAt(p.now)
		return false
	}
	return !p.state.engine.Paused() && !p.state.timeouts.deferred && !p.state.backlog.BlocksLaunches()
}

func (p createPermits) LedSince(at time.Time) bool {
	if p.state.fence.checkedAt.Before(at) {
		p.requestFenceCheck()
		return false
	}
	return p.checkFence()
}

func (p createPermits) Permit() (createBy time.Time, ok bool) {
	_, written := p.state.journal.LastWrite()
	return written.Add(child.CreateWindow), p.MayStart() && p.checkFence()
}

func (p createPermits) Expired() { p.requestFenceCheck() }

func (p createPermits) Created() { p.recordHandOff() }
