package runner

import (
	"errors"
	"time"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/status"
)

// abortWithoutJournal lets a user abort a run whose journal cannot be read or written.
func (p *pass) abortWithoutJournal(cause error) error {
	p.terminalFailure = &plan.Outcome{State: plan.Cancelled, Reason: plan.ReasonCancelled, Message: "the run was aborted without its journal: " + cause.Error()}
	return p.endWithoutState()
}

// endWithoutState ends a run with its terminalFailure, using neither the engine nor the journal. It cancels the children
// that the run owns, and writes the final status once they have stopped.
func (p *pass) endWithoutState() error {
	p.dropState()
	owned := p.cluster.Owned(p.run.Namespace, p.run.UID)
	running, err := p.cluster.StopOrphans(p.ctx, owned)
	if p.terminalSince.IsZero() {
		p.terminalSince = p.now
	}
	aborted := controls.Of(p.run).Aborted()
	err = errors.Join(err, p.cluster.DeleteUnresponsive(p.ctx, owned, p.now.Sub(p.terminalSince), aborted))
	var countErr error
	if running == 0 {
		// The cache may lack a child that was just created, and there is no journal to name it. Ask the API server.
		running, countErr = p.cluster.Core.CountUnfinished(p.ctx, p.run.Namespace, p.run.UID)
	}
	report := p.lastReport()
	p.inbox.take(p.now, 0) // discard it: the informers' caches were read above
	createInFlight := p.now.Before(p.createsInFlightUntil) && !aborted
	report.Counts.Running = running
	if running > 0 || countErr != nil || createInFlight {
		report.Reason, report.Notes = status.ReasonStopping, []string{p.terminalFailure.Message}
		p.wakeAt(p.now.Add(2 * time.Second))
	} else {
		report.Outcome = *p.terminalFailure
	}
	return errors.Join(err, countErr, p.writeStatus(report))
}
