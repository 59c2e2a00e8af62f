package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/tracker"
)

// pass is one bounded round of work.
type pass struct {
	*Runner
	ctx context.Context //nolint:containedctx // a pass lives for one call
	run *v1beta1.CustomRun
	now time.Time
	// deadline is the engine's next timer, such as a timeout. After it, nothing is created until the engine has stepped
	// again.
	deadline time.Time
	Result
	notes []string
}

// work is the body of a pass: load the run if need be, step the engine, store its records, act on them, and report.
func (p *pass) work() error {
	if p.state == nil && p.terminalFailure == nil {
		if err := p.load(); err != nil {
			return p.handleLoadError(err)
		}
	}
	if p.terminalFailure != nil {
		return p.endWithoutState()
	}

	p.step()
	err := p.storeRecords()
	switch {
	case errors.Is(err, journal.ErrFenced):
		return p.handleWriteConflict()
	case err != nil && controls.Of(p.run).Aborted():
		return p.abortWithoutJournal(err)
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		// Forbidden is not among these: a mistake in Weft's own role must not fail every run in the cluster.
		p.terminalFailure = new(plan.Fail(plan.ReasonInternalError, "the cluster refused the run's journal: %v", err))
		return p.endWithoutState()
	case err != nil:
		err = errors.Join(err, p.reportProgress(false, "waiting to write the journal: "+err.Error()))
		if p.state.timeouts.unstored {
			// The watches are probably down too, so the child may have ended in time unseen. Forget the timeout, and
			// decide again once the API server is back.
			p.dropState()
		}
		return err
	}
	p.runLookups()
	if p.state.engine.Done() {
		return p.finish()
	}
	p.syncLocks()
	// The cache goes first if a child must wait for it (it may offer files that the child replaces), or if it needs
	// TaskRuns that Sync could prune. Otherwise children go first, so that a cache write does not delay them.
	cacheFirst := p.state.backlog.BlocksLaunches() || p.state.backlog.NeedsTaskRuns(tracker.CallsPerSync)
	if cacheFirst {
		p.updateCache()
	}
	p.syncPools()
	p.syncChildren()
	p.pollPlacement()
	p.pollAbandoned()
	if !cacheFirst {
		p.updateCache()
	}
	return p.reportProgress(true)
}

// finish writes the final status once the cache is up to date and the children are pruned, which can take several passes.
// It does not release the run's locks. The Semaphore reconciler does, once the next holder can see that status.
func (p *pass) finish() error {
	p.updateCache()
	// The wait for the cache is limited from its first failure, so its start moves on while all goes well.
	if p.state.cacheBackoff.note == "" || p.state.cacheFailingSince.IsZero() {
		p.state.cacheFailingSince = p.now
	}
	if p.state.pools.Workers() > 0 {
		return p.closeWorkers()
	}
	pruning := p.state.children.Close(p.ctx)
	p.pollPlacement()
	p.pollAbandoned()
	switch cacheWaitEnds := p.cacheWaitEnds(); {
	case pruning && !controls.Of(p.run).Aborted():
		p.wakeAt(p.now)
		return nil
	case p.now.Before(cacheWaitEnds):
		p.wakeAt(cacheWaitEnds)
		return p.reportCacheWait()
	default:
		return p.reportProgress(true)
	}
}

// step gives the engine all that has happened since the last pass, and queues what it decides. It creates nothing.
func (p *pass) step() {
	s := p.state
	events, ignored := controls.Of(p.run).Events()
	p.notes = ignored
	p.observeChildren()
	events = slices.Concat(events, p.cluster.ParentOf(p.run).Events(), s.pools.TakeEvents(s.children.TakeEvents()), s.events, p.approvalEvents())
	s.events = nil
	if limit := s.source.Settings.MaxJournalBytes; s.journal.Stored() > limit {
		events = append(events, engine.StopRun{Stop: plan.Stop{
			Mode: plan.Abort, State: plan.Failed, Reason: plan.ReasonLimitExceeded,
			Message: fmt.Sprintf("the journal is larger than max-journal-bytes (%d); pass large data as files", limit),
		}})
	}

	p.stepWith(events)
	p.assignCalls()
	s.recovering = false
}

func (p *pass) stepWith(events []engine.Event) {
	s := p.state
	s.stepBegan, s.timeouts.deferred = p.cluster.Clock.Now(), false
	out := s.engine.Step(p.now, events...)
	p.wakeAt(out.Wake)
	if out.Wake.After(p.now) {
		p.deadline = out.Wake
	}
	s.records = append(s.records, out.Records...)
	s.backlog.Add(out, s.engine)
	s.pendingEvents.add(out)
	if slices.ContainsFunc(out.Records, isDecision) {
		p.revision++
	}
	p.forwardToTracker(out)
	for _, request := range out.Requests {
		s.lookups = append(s.lookups, &pendingLookup{Request: request, requestedAt: p.now})
	}
}

// isDecision is false for a record that only stores a child's UID.
func isDecision(record engine.Record) bool { return record.Type != engine.UIDStored }

// storeRecords writes the engine's new records to the journal. Records that only store a UID wait a little, so that they
// can share a write with a later decision.
func (p *pass) storeRecords() error {
	const maxDelay = 2 * time.Second
	s := p.state
	if len(s.records) == 0 {
		return p.flushJournal()
	}
	urgent := s.children.AwaitsJournal() || slices.ContainsFunc(s.records, isDecision)
	if due := s.records[0].At.Time().Add(maxDelay); !urgent && p.now.Before(due) {
		p.wakeAt(due)
		return p.flushJournal()
	}
	if err := s.journal.Append(journal.Batch{Source: s.unstoredSource, Records: s.records}); err != nil {
		return err
	}
	s.records, s.unstoredSource = nil, nil
	return p.flushJournal()
}

// queueEvent keeps an event for the next pass, and makes that pass due at once.
func (p *pass) queueEvent(event engine.Event) {
	p.state.events = append(p.state.events, event)
	p.wakeAt(p.now)
}

// wakeAt asks for the next pass no later than a time. It ignores the zero time.
func (p *pass) wakeAt(at time.Time) {
	if !at.IsZero() && (p.Wake.IsZero() || at.Before(p.Wake)) {
		p.Wake = at
	}
}
