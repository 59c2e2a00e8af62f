package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/archivecheck"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/lock"
	"weft.dev/weft/internal/run/pool"
	"weft.dev/weft/internal/run/reuse"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/internal/run/tracker"
)

// state is the part of a Runner that can be dropped at any time, because load rebuilds it from the journal and the
// cluster.
type state struct {
	source  *compile.Source
	journal *journal.Journal
	fence   fence
	// fenceCheckedForTicket is the highest ticket number for which syncLocks has requested a fence check.
	fenceCheckedForTicket int
	engine                *engine.Run
	finder                *reuse.Finder
	archives              *archivecheck.Checker
	locks                 *lock.RunLocks
	// summary and latest are the run as its journal has it, for the status.
	summary engine.Summary
	latest  []engine.LatestChild
	// stepBegan is when the engine's current step began.
	stepBegan time.Time
	// recovering is set from the load of an existing journal until the first step, whose launches may exist already.
	recovering bool
	// earlierWorkers are those that the load found, for that step to take over.
	earlierWorkers []child.Status

	// events wait for the engine's next step.
	events []engine.Event
	// records, and for a new run its source, are not yet in the journal.
	records        []engine.Record
	unstoredSource *compile.Source

	backlog       reuse.Backlog
	pendingEvents pendingEvents
	lookups       []*pendingLookup
	children      *tracker.Tracker
	pools         *pool.Pools
	timeouts      timeouts
	// completionSeen is when a child was seen to end, for recordHandOff. It is cleared by the pass that could create the
	// next child.
	completionSeen time.Time

	lockBackoff, cacheBackoff callBackoff
	// cacheFailingSince is when the run's end began to wait for a cache request that keeps failing.
	cacheFailingSince time.Time
}

func (p *pass) load() error {
	atLeast := max(p.journalBytes, status.Details(p.run).JournalBytes)
	stored, past, err := journal.Open(p.ctx, p.cluster.Journals(p.run.Namespace), p.run, atLeast)
	if err != nil {
		return err
	}
	s := &state{source: past.Source, journal: stored, recovering: past.Source != nil}
	// Reading the journal does not show that this replica leads: another may write just afterwards. So the load counts as
	// a fence check only if the last write was this runner's own. Without that exception, a run whose writes are all
	// stored but never answered would never create anything.
	stored.Writer = p.identity
	if writer, _ := stored.LastWrite(); writer == p.identity {
		s.fence.checkedAt = p.now
	}
	if s.source == nil {
		if s.source, err = p.newSource(); err != nil {
			return err
		}
		s.unstoredSource, s.pendingEvents.started = s.source, true
	}
	if s.source.Compiler < compile.Version {
		s.source.Settings.Upgrade(p.cluster.Settings())
	}
	p.parentTrace = s.source.ParentTrace
	replayed := replayObserver{finished: map[string]tracker.FinishedChild{}, live: map[string]*liveChild{}}
	s.locks, s.finder = p.cluster.Locks.ForRun(s.source), p.newFinder(s.source)
	s.archives = &archivecheck.Checker{Source: s.source, Tekton: p.cluster.Tekton, Likely: s.finder.LikelyArchives}
	if s.engine, err = past.Replay(s.source, p.cluster.CompilerFor(&s.source.Spec), p.hooks(s), replayed.add); err != nil {
		return err
	}
	for _, record := range replayed.answers {
		if err := s.finder.OnAnswer(p.ctx, record.Request, record.Answer); err != nil {
			return err
		}
	}
	// The informer may not show a worker yet. The run could then end without closing it.
	if replayed.withoutUID > 0 {
		if s.earlierWorkers, err = child.LiveWorkers(p.ctx, p.cluster.Tekton, p.run.Namespace, p.run.UID); err != nil {
			return err
		}
	}
	p.summarize(s)
	s.children = tracker.New(&p.cluster.Cluster, p.run, s.source.Settings)
	s.pools = pool.New(pool.Config{Source: s.source, Children: s.children, Pods: p.cluster.Pods, Clock: p.cluster.Clock, Links: &p.links})
	if s.recovering {
		s.children.Recover(replayed.finished)
	}
	p.state, p.journalBytes = s, stored.Stored()
	return nil
}

// newSource builds the source of a new run. It passes it through JSON, so that a restart, which reads it from the journal,
// compiles the same plan.
func (p *pass) newSource() (*compile.Source, error) {
	// The resourceVersion orders runs that were created in the same second. Use the first one seen, or the status written
	// after a failed load would make this run look younger.
	run := *p.run
	run.ResourceVersion = p.firstVersion
	source, err := p.cluster.Resolver.Source(p.ctx, &run, p.now)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(source)
	if err != nil {
		return nil, fmt.Errorf("encoding the run's source: %w", err)
	}
	frozen := &compile.Source{}
	return frozen, json.Unmarshal(data, frozen)
}

// handleLoadError ends the run if no later load can succeed. Otherwise it says in the status what the run waits for.
func (p *pass) handleLoadError(err error) error {
	if _, damaged := errors.AsType[*journal.DamagedError](err); damaged {
		p.terminalFailure = new(plan.Fail(plan.ReasonJournalDamaged, "%v; start the run again", err))
		return p.endWithoutState()
	}
	if controls.Of(p.run).Aborted() {
		return p.abortWithoutJournal(err)
	}
	if _, newer := errors.AsType[*journal.NewerError](err); newer {
		report := p.lastReport()
		report.Reason, report.Notes = status.ReasonNewerJournal, []string{err.Error()}
		return p.writeStatus(report)
	}
	if apierrors.IsBadRequest(err) {
		p.terminalFailure = new(plan.Fail(plan.ReasonInvalid, "%v", err))
		return p.endWithoutState()
	}
	report := p.lastReport()
	report.Notes = []string{"waiting to load the run: " + err.Error()}
	return errors.Join(err, p.writeStatus(report))
}
