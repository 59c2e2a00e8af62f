package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"go.uber.org/zap"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/lock"
	"weft.dev/weft/internal/run/lock/deadlock"
)

// syncLocks takes and releases the run's slots in Semaphores. It comes after the journal write, so a slot is released only
// for an attempt whose end is stored.
func (p *pass) syncLocks() {
	const pollEvery = 2 * time.Second
	s := p.state
	// An aborted run does not wait for its pods, so it leaves its slots to the Semaphore reconciler, which does.
	if controls.Of(p.run).Aborted() {
		return
	}
	if p.inBackoff(&s.lockBackoff) {
		p.waitFor(&s.lockBackoff)
		return
	}
	open, issued := s.engine.Tickets()
	lockState, err := s.locks.Sync(p.ctx, p.run, open, issued, p.now)
	if err != nil {
		p.recordFailure(&s.lockBackoff, "update a Semaphore", err)
	} else {
		s.lockBackoff = callBackoff{}
	}
	// A ticket that this replica never issued means that the previous leader went on after our load. If we queued behind
	// it we would write nothing, never see the conflict, and wait for ever.
	if lockState.HighestTicket > max(issued, s.fenceCheckedForTicket) {
		s.fenceCheckedForTicket = lockState.HighestTicket
		p.requestFenceCheck()
	}
	for _, event := range lockState.Events {
		// Skip a stop that the run is already carrying out.
		if halt, ok := event.(engine.StopRun); !ok || !s.engine.Summary().Stop.Covers(halt.Stop) {
			p.queueEvent(event)
		}
	}
	if lockState.Waiting != "" {
		p.notes = append(p.notes, lockState.Waiting)
	}
	if lockState.Missing {
		p.awaitsDefinition.Store(true)
	}
	if lockState.Missing || lockState.Poll {
		p.wakeAt(p.now.Add(pollEvery))
	}
	p.checkDeadlock(lockState)
}

func (p *pass) checkDeadlock(lockState lock.SyncResult) {
	s := p.state
	events, again, err := s.locks.CheckDeadlock(p.ctx, deadlock.RunState{Run: p.run, Engine: s.engine, JournalBytes: p.journalBytes}, lockState, p.now)
	if err != nil {
		// Only log it. The next check is due within seconds, and a back-off would also delay the release of slots.
		logging.FromContext(p.ctx).Warnw("Looking for a deadlock", zap.Error(err))
	}
	for _, event := range events {
		p.queueEvent(event)
	}
	p.wakeAt(again)
}

// ReplayReadOnly rebuilds another run from its journal, for deadlock.Detector. It writes nothing.
func (c *Cluster) ReplayReadOnly(ctx context.Context, run *v1beta1.CustomRun) (deadlock.RunState, error) {
	state, compiler := deadlock.RunState{Run: run}, c.CompilerFor(&run.Spec)
	if compiler == nil {
		return state, nil
	}
	stored, past, err := journal.Open(ctx, c.Journals(run.Namespace), run, 0)
	if err != nil {
		return state, fmt.Errorf("reading run %s: %w", run.Name, err)
	}
	if past.Source == nil {
		return state, nil
	}
	replayed, err := past.Replay(past.Source, compiler, engine.Hooks{}, nil)
	if err != nil {
		return state, fmt.Errorf("replaying run %s: %w", run.Name, err)
	}
	// If a step records anything, the run has a cancel or a timeout that its leader has yet to act on. Its state is about
	// to change, so leave it out.
	events, _ := controls.Of(run).Events()
	if len(replayed.Step(c.Clock.Now(), events...).Records) == 0 {
		state.Engine, state.JournalBytes = replayed, stored.Stored()
	}
	return state, nil
}
