package runner

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/child"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/controls"
	"weft.dev/weft/internal/engine"
	"weft.dev/weft/internal/journal"
	"weft.dev/weft/internal/lock"
	"weft.dev/weft/internal/plan"
	"weft.dev/weft/internal/reuse"
	"weft.dev/weft/internal/status"
)

// state is what the journal and the cluster can always give back.
type state struct {
	source  *compile.Source
	journal *journal.Journal
	fence   fence
	// doubtedAt is the highest ticket number that has made this replica test the fence.
	doubtedAt int
	engine    *engine.Run
	memory    *reuse.Memory
	locks     *lock.Holder
	summary   engine.Summary
	// resuming is set until the first step, whose launches may exist already.
	resuming bool

	events []engine.Event
	// records, and for a new run its source, are not yet in the journal.
	records        []engine.Record
	unstoredSource *compile.Source

	successes []engine.Success
	untold    untold
	questions []*openQuestion
	live      map[string]*tracked
	toCreate  []*tracked
	toCheck   []*tracked
	settling  []*tracked
	ensured   map[string]bool
	// succeeded holds the children that may be pruned, oldest first.
	succeeded []child.Status
	// ending holds those that join them once the engine has heard of their end.
	ending []child.Status
	// closed has each child that has ended. A Create that lands late makes another of that name.
	closed    map[string]closure
	nextAudit time.Time
	// unexplained have failed, and their pods are read again at explainAt.
	unexplained []*tracked
	explainAt   time.Time

	// Of the children on other clusters, unanswered have been told to stop.
	unanswered []*tracked
	// spent are to be deleted, and spending join them once the engine has heard of their end.
	spent, spending []child.Status

	deleting, creating, checking, listing, pruning, locking, caching setback
}

// closure is what is kept of a child that has ended.
type closure struct {
	// uid is empty if it was never seen.
	uid types.UID
	// spent is set once one on another cluster is to be deleted.
	spent bool
}

func (p *pass) load() error {
	atLeast := max(p.journalBytes, status.Details(p.run).JournalBytes)
	stored, past, err := journal.Open(p.ctx, p.cluster.Journals(p.run.Namespace), p.run, atLeast)
	if err != nil {
		return err
	}
	s := &state{source: past.Source, journal: stored, resuming: past.Source != nil}
	// A read fences nobody, so another leader may store a child's UID just after it. It vouches only
	// after a write that went unanswered, or a run whose writes all do would never create anything.
	if p.writeUnanswered {
		s.fence.passed, p.writeUnanswered = p.now, false
	}
	s.live, s.ensured, s.closed = map[string]*tracked{}, map[string]bool{}, map[string]closure{}
	if s.source == nil {
		if s.source, err = p.freeze(); err != nil {
			return err
		}
		s.unstoredSource, s.untold.started = s.source, true
	}
	p.parentTrace = s.source.ParentTrace
	noted := replayNotes{closed: s.closed, open: map[string]*openChild{}}
	s.engine, err = replay(s.source, p.cluster.CompilerFor(&s.source.Spec), noted.from(past.Batches))
	if err := cmp.Or(past.Err(), err); err != nil {
		return err
	}
	if err := p.share(s, noted.learned); err != nil {
		return err
	}
	dialect := p.cluster.DialectFor(&p.run.Spec)
	s.engine.OmitLatest = dialect.Reason == nil && dialect.Details == nil
	s.summary = s.engine.Summary()
	p.state, p.journalBytes = s, stored.Stored()
	p.recallClosed()
	return nil
}

// freeze gives a new run's source as a restart would read it back, so that both compile the same plan.
func (p *pass) freeze() (*compile.Source, error) {
	source, err := p.cluster.Resolver.Source(p.ctx, p.run, p.now)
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

// Restore compiles a source and replays its records.
func Restore(source *compile.Source, compiler compile.Compiler, records []engine.Record) (*engine.Run, error) {
	return replay(source, compiler, engine.Whole(records))
}

func replay(source *compile.Source, compiler compile.Compiler, past iter.Seq[[]engine.Record]) (*engine.Run, error) {
	if compiler == nil {
		return nil, &journal.NewerError{Detail: "kind " + compile.TypeOf(&source.Spec).Kind}
	}
	run, err := engine.Replay(compile.Root(source, compiler), source.EngineConfig(), past)
	if err != nil {
		return nil, &journal.DamagedError{Detail: err.Error()}
	}
	return run, nil
}

// recallClosed finds the children of closed attempts: those that may be pruned, and those that came late.
func (p *pass) recallClosed() {
	s := p.state
	for _, seen := range p.cluster.Owned(p.run) {
		if own, closed := s.closed[seen.Name]; closed && !own.spent && seen.Outcome.State == plan.Succeeded {
			seen.Outcome = plan.Outcome{}
			s.succeeded = append(s.succeeded, seen)
		} else {
			p.cancelIfStray(seen)
		}
	}
	slices.SortFunc(s.succeeded, func(a, b child.Status) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name)) })
}

// Owned lists a run's children from the informers, kind by kind in a fixed order.
func (c *Cluster) Owned(run *v1beta1.CustomRun) []child.Status {
	var owned []child.Status
	for _, kind := range slices.Sorted(maps.Keys(c.Children)) {
		owned = append(owned, c.Children[kind].OwnedBy(run.Namespace, run.UID)...)
	}
	return owned
}

// fenced tells another writer, who makes the journal grow, from a segment that holds its name and has lost its label.
func (p *pass) fenced() error {
	const mostAtOneLength = 5
	if p.fencedAt != p.journalBytes {
		p.fences, p.fencedAt = 0, p.journalBytes
	}
	if p.fences++; p.fences > mostAtOneLength {
		return p.cannotLoad(&journal.DamagedError{Detail: "a Journal that is not labelled as this run's holds the name of its next segment"})
	}
	return journal.ErrFenced
}

func (p *pass) cannotLoad(err error) error {
	if _, damaged := errors.AsType[*journal.DamagedError](err); damaged {
		p.doom = new(plan.Fail(plan.ReasonJournalDamaged, "%v; start the run again", err))
		return p.abandon()
	}
	if controls.Of(p.run).Aborted() {
		return p.abortWithoutJournal(err)
	}
	if _, newer := errors.AsType[*journal.NewerError](err); newer {
		report := p.lastReport()
		report.Reason, report.Notes = status.ReasonNewerJournal, []string{err.Error()}
		return p.write(report)
	}
	if apierrors.IsBadRequest(err) {
		p.doom = new(plan.Fail(plan.ReasonInvalid, "%v", err))
		return p.abandon()
	}
	report := p.lastReport()
	report.Notes = []string{"waiting to load the run: " + err.Error()}
	return errors.Join(err, p.write(report))
}

// lastReport carries over what the status already says, for a run whose journal cannot tell.
func (p *pass) lastReport() status.Report {
	details := status.Details(p.run)
	report := status.Report{Started: p.now, JournalBytes: max(details.JournalBytes, p.journalBytes)}
	report.Counts = engine.Counts(details.Counts)
	if started := p.run.Status.StartTime; started != nil {
		report.Started = started.Time
	}
	return report
}
