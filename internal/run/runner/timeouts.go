package runner

import "time"

// refreshTimeout bounds how long a timeout waits for news of the children.
const refreshTimeout = 15 * time.Second

// timeouts keeps work that ended in time from timing out because the controller was not there to see it end.
type timeouts struct {
	// node and deadline are those of the last timeout for which children were read, which began at refreshedAt.
	node                  string
	deadline, refreshedAt time.Time
	// deferred is set if the last step had a timeout due that waits for the children to be read.
	deferred bool
	// unstored is set from when a timeout is let through until the journal has it.
	unstored bool
}

// deferTimeout is the engine's HoldTimeout. It has the children read live first, since after a restart or an outage the caches are behind.
func (s *state) deferTimeout(node string, deadline, now time.Time) bool {
	t := &s.timeouts
	if (node != t.node || !deadline.Equal(t.deadline)) && !s.recovering {
		t.node, t.deadline, t.refreshedAt = node, deadline, now
		s.children.Refresh(node)
	}
	// Before the first step after a load has ended, the tracker knows no child.
	t.deferred = s.recovering || now.Before(t.refreshedAt.Add(refreshTimeout)) && s.children.Refreshing(node)
	t.unstored = t.unstored || !t.deferred
	return t.deferred
}

// wakeForTimeout sees to the step that lets a held timeout through, since the engine then asks for none.
func (p *pass) wakeForTimeout() {
	if p.state.children.Refreshing(p.state.timeouts.node) {
		p.wakeAt(p.now.Add(time.Second))
	} else {
		p.wakeAt(p.now)
	}
}
