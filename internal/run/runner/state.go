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
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/lock"
	"weft.dev/weft/internal/run/reuse"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/internal/run/tracker"
)

// state is what the journal and the cluster can always give back.
type state struct {
	source  *compile.Source
	journal *journal.Journal
	fence   fence
	// fenceCheckedForTicket is the highest ticket number that has made this replica test the fence.
	fenceCheckedForTicket int
	engine                *engine.Run
	finder                *reuse.Finder
	locks                 *lock.Holder
	// summary and latest are the run as its journal has it, for the status.
	summary engine.Summary
	latest  []engine.LatestChild
	// stepBegan is when the engine's present step did.
	stepBegan time.Time
	// recovering is set until the first step, whose launches may exist already.
	recovering bool

	events []engine.Event
	// records, and for a new run its source, are not yet in the journal.
	records        []engine.Record
	unstoredSource *compile.Source

	backlog       reuse.Backlog
	pendingEvents pendingEvents
	lookups       []*pendingLookup
	children      *tracker.Tracker
	timeouts      timeouts
	// completionSeen is when a child was seen to end, until the pass that could create the next is over.
	completionSeen time.Time

	lockBackoff, cacheBackoff callBackoff
	// cacheFailingSince is since when the run's end has waited for a request that fails.
	cacheFailingSince time.Time
}

func (p *pass) load() error {
	atLeast := max(p.journalBytes, status.Details(p.run).JournalBytes)
	stored, past, err := journal.Open(p.ctx, p.cluster.Journals(p.run.Namespace), p.run, atLeast)
	if err != nil {
		return err
	}
	s := &state{source: past.Source, journal: stored, recovering: past.Source != nil}
	// A read fences nobody, so another leader may store a child's outcome just after it. It vouches only if the
	// last write was this runner's own, or a run whose writes all go unanswered would never create anything.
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
	s.locks, s.finder = p.cluster.Locks.Holder(s.source), p.newFinder(s.source)
	if s.engine, err = past.Replay(s.source, p.cluster.CompilerFor(&s.source.Spec), p.hooks(s), replayed.add); err != nil {
		return err
	}
	for _, record := range replayed.answers {
		if err := s.finder.OnAnswer(p.ctx, record.Request, record.Answer); err != nil {
			return err
		}
	}
	p.summarize(s)
	s.children = tracker.New(&p.cluster.Cluster, p.run, s.source.Settings)
	if s.recovering {
		s.children.Recover(replayed.finished)
	}
	p.state, p.journalBytes = s, stored.Stored()
	return nil
}

// newSource gives a new run's source as a restart would read it back, so that both compile the same plan.
func (p *pass) newSource() (*compile.Source, error) {
	// The version orders the runs of one second, and the status of a failed load must not make this one younger.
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
