package runner

import (
	"errors"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/journal"
)

// pendingEvents is news that waits for its records to be stored, so that a fenced leader tells none.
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

// recordJournalWrite follows a write of the journal that began at a time and a length.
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

// recordHandOff times the first child that a pass creates after it has heard of a completion.
func (p *pass) recordHandOff() {
	if !p.state.completionSeen.IsZero() {
		p.cluster.Telemetry.HandedOff(p.ctx, p.cluster.Clock.Since(p.state.completionSeen))
		p.state.completionSeen = time.Time{}
	}
}
