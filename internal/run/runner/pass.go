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
	// deadline is the engine's next, after which nothing is created until it has stepped again.
	deadline time.Time
	Result
	notes []string
}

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
		// Forbidden only waits: a slip in Weft's own role must not fail every run in the cluster.
		p.terminalFailure = new(plan.Fail(plan.ReasonInternalError, "the cluster refused the run's journal: %v", err))
		return p.endWithoutState()
	case err != nil:
		err = errors.Join(err, p.reportProgress(false, "waiting to write the journal: "+err.Error()))
		if p.state.timeouts.unstored {
			// The watches are likely down too, so the timeout is judged again once the API server is back.
			p.dropState()
		}
		return err
	}
	p.runLookups()
	if p.state.engine.Done() {
		return p.finish()
	}
	p.syncLocks()
	// A child that mounts a claim waits for the cache to be told. Any other goes first, so that it does not wait for the last one's entry.
	cacheFirst := p.state.backlog.HoldsChildren() || p.state.backlog.ReadsChildren(tracker.CallsPerSync)
	if cacheFirst {
		p.updateCache()
	}
	p.syncChildren()
	p.pollPlacement()
	p.pollAbandoned()
	if !cacheFirst {
		p.updateCache()
	}
	return p.reportProgress(true)
}

// finish writes the final status once the cache has been told all, and the children are pruned. A long loop takes several passes.
// It leaves the run's slots to the sweeper, which frees them once the next holder can see that status.
func (p *pass) finish() error {
	p.updateCache()
	if p.state.cacheBackoff.note == "" || p.state.cacheFailingSince.IsZero() {
		p.state.cacheFailingSince = p.now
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

func (p *pass) step() {
	s := p.state
	events, ignored := controls.Of(p.run).Events()
	p.notes = ignored
	p.observeChildren()
	events = slices.Concat(events, p.cluster.ParentOf(p.run).Events(), s.children.TakeEvents(), s.events, p.approvalEvents())
	s.events = nil
	if limit := s.source.Settings.MaxJournalBytes; s.journal.Stored() > limit {
		events = append(events, engine.Halt{Stop: plan.Stop{
			Mode: plan.Abort, State: plan.Failed, Reason: plan.ReasonLimitExceeded,
			Message: fmt.Sprintf("the journal is larger than max-journal-bytes (%d); pass large data through a workspace", limit),
		}})
	}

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
	s.recovering = false
}

func isDecision(record engine.Record) bool { return record.Type != engine.Bound }

// storeRecords stores the records. UIDs alone wait a little for a batch to ride with.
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

// queueEvent queues an event for the next pass, which it makes due at once.
func (p *pass) queueEvent(event engine.Event) {
	p.state.events = append(p.state.events, event)
	p.wakeAt(p.now)
}

func (p *pass) wakeAt(at time.Time) {
	if !at.IsZero() && (p.Wake.IsZero() || at.Before(p.Wake)) {
		p.Wake = at
	}
}
