package runner

import (
	"errors"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/journal"
)

// pendingEvents is the telemetry of records that are not stored yet. It waits for the write, so that a replica that has
// lost its lease reports nothing.
type pendingEvents struct {
	started  bool
	stop     plan.Stop
	attempts []engine.ClosedAttempt
}

func (u *pendingEvents) add(out engine.Output) {
	u.attempts = append(u.attempts, out.Attempts...)
	for _, record := range out.Records {
		if record.Type == engine.Stopped && record.Node == "" {
			u.stop = record.Stop
		}
	}
}

// recordJournalWrite records a write that began when the journal's length was before. If it succeeded, the pending events
// are sent.
func (p *pass) recordJournalWrite(began time.Time, before int, err error) {
	s, telemetry := p.state, p.cluster.Telemetry
	result := "ok"
	if errors.Is(err, journal.ErrFenced) {
		result = "fenced"
	} else if err != nil {
		result = "error"
	}
	if written := s.journal.Stored() - before; written > 0 || err != nil {
		telemetry.WroteJournal(p.ctx, result, written, p.cluster.Clock.Since(began))
	}
	if err != nil {
		return
	}
	if s.pendingEvents.started {
		telemetry.Started(p.ctx, p.run)
	}
	for _, attempt := range s.pendingEvents.attempts {
		telemetry.AttemptEnded(p.ctx, p.run, attempt)
	}
	if s.pendingEvents.stop.Mode != plan.Continue {
		telemetry.Stopping(p.ctx, p.run, s.pendingEvents.stop)
	}
	s.pendingEvents = pendingEvents{}
}

// recordHandOff records the time from the end of a child to the creation of the next.
func (p *pass) recordHandOff() {
	if !p.state.completionSeen.IsZero() {
		p.cluster.Telemetry.HandedOff(p.ctx, p.cluster.Clock.Since(p.state.completionSeen))
		p.state.completionSeen = time.Time{}
	}
}
