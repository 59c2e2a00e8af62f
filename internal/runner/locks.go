package runner

import (
	"time"

	"weft.dev/weft/internal/controls"
	"weft.dev/weft/internal/engine"
)

// syncLocks follows the journal write, so a slot is freed only for an attempt whose end is stored.
func (p *pass) syncLocks() {
	const pollEvery = 2 * time.Second
	s := p.state
	// An abort does not wait for pods, so it leaves its slots to the sweeper, which does.
	if controls.Of(p.run).Aborted() || p.heldBy(&s.locking) {
		return
	}
	open, issued := s.engine.Tickets()
	standing, err := s.locks.Sync(p.ctx, open, issued, p.now)
	if err != nil {
		p.suffer(&s.locking, "update a Semaphore", err)
	} else {
		s.locking = setback{}
	}
	// The leader before may have gone on after this one loaded. Waiting behind its ticket would write nothing, and never end.
	if standing.Highest > max(issued, s.doubtedAt) {
		s.doubtedAt = standing.Highest
		p.testFence()
	}
	for _, event := range standing.Events {
		// A run that is already giving way has nothing new to hear.
		if halt, ok := event.(engine.Halt); !ok || s.engine.Summary().Stop.State != halt.Stop.State {
			p.send(event)
		}
	}
	if standing.Waiting != "" {
		p.notes = append(p.notes, standing.Waiting)
	}
	if standing.Missing {
		p.awaitsDefinition.Store(true)
		p.wakeAt(p.now.Add(pollEvery))
	}
}
