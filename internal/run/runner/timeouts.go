package runner

import "time"

// refreshTimeout bounds how long a timeout waits for the children to be read.
const refreshTimeout = 15 * time.Second

// timeouts keeps a child that ended in time from being timed out. After a restart or an outage the informers are behind,
// so a timeout that is due is deferred until the children have been read from the API server.
type timeouts struct {
	// node and deadline are those of the last timeout for which children were read, which began at refreshedAt.
	node                  string
	deadline, refreshedAt time.Time
	// deferred is set if the last step had a timeout due that waits for the children to be read.
	deferred bool
	// unstored is set from when a timeout takes effect until the journal has it.
	unstored bool
}

// deferTimeout is the engine's DeferTimeout hook. It has the node's children read, and returns true until they have been.
func (s *state) deferTimeout(node string, deadline, now time.Time) bool {
	t := &s.timeouts
	if (node != t.node || !deadline.Equal(t.deadline)) && !s.recovering {
		t.node, t.deadline, t.refreshedAt = node, deadline, now
		s.children.Refresh(node)
		s.pools.Refresh(node)
	}
	// Before the first step after a load has ended, the tracker knows no child.
	t.deferred = s.recovering || now.Before(t.refreshedAt.Add(refreshTimeout)) && s.refreshing(node)
	t.unstored = t.unstored || !t.deferred
	return t.deferred
}

func (s *state) refreshing(node string) bool {
	return s.children.Refreshing(node) || s.pools.Refreshing(node)
}

// wakeForTimeout schedules the step in which a deferred timeout is decided. The engine sets no timer for that.
func (p *pass) wakeForTimeout() {
	if p.state.refreshing(p.state.timeouts.node) {
		p.wakeAt(p.now.Add(time.Second))
	} else {
		p.wakeAt(p.now)
	}
}
