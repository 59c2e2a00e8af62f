// Package runner drives one run: it feeds the engine, stores its records, and then does what they say.
// It decides nothing.
package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/lock"
	"weft.dev/weft/internal/run/reuse"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/internal/run/telemetry"
	"weft.dev/weft/internal/run/tracker"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Cluster is all that a runner touches outside itself.
type Cluster struct {
	tracker.Cluster
	Journals func(namespace string) journal.Store
	Runs     func(namespace string) status.Client
	// ParentOf says how the PipelineRun or run above a run stands.
	ParentOf func(*v1beta1.CustomRun) controls.Parent
	Resolver interface {
		Source(ctx context.Context, run *v1beta1.CustomRun, now time.Time) (*compile.Source, error)
		Answer(ctx context.Context, run *v1beta1.CustomRun, request plan.Request) ([]byte, error)
		Describe(plan.Request) string
	}
	Approvals interface {
		// For lists a run's Approvals, oldest first.
		For(run *v1beta1.CustomRun) []*v1alpha1.Approval
		Adopt(ctx context.Context, run *v1beta1.CustomRun, approval *v1alpha1.Approval) error
	}
	// Tekton reads the runs and pipelines that may have written to a claim.
	Tekton          versioned.Interface
	Settings        func() config.Settings
	Placements      Placements
	Cache           *reuse.Cache
	Locks           *lock.Manager
	Telemetry       *telemetry.Telemetry
	CompilerFor     func(*v1beta1.CustomRunSpec) compile.Compiler
	StatusFormatFor func(*v1beta1.CustomRunSpec) status.Format
}

// Runner holds one run between passes. Notify may be called at any time, and Pass by one goroutine at a time.
type Runner struct {
	cluster *Cluster
	inbox   inbox
	writer  status.Writer
	// state is nil until the journal is loaded, and again after another writer has fenced it.
	state *state
	// journalBytes is a length that the journal is known to have reached.
	journalBytes int
	// revision counts the steps that recorded more than UIDs.
	revision int
	// identity marks this runner's writes of the journal.
	identity string
	// firstVersion is the run's resourceVersion before this runner wrote to it.
	firstVersion string
	// conflicts counts the times that a write was fenced at the length conflictsAtBytes.
	conflicts, conflictsAtBytes int
	parentTrace                 map[string]string
	// terminalFailure is set once the run can only be ended.
	terminalFailure *plan.Outcome
	terminalSince   time.Time
	// createsInFlightUntil is that of the states that were dropped.
	createsInFlightUntil time.Time

	awaitsDefinition, definitionAdded atomic.Bool
	// followsTasks is set once a child has been launched whose own tasks matter.
	followsTasks atomic.Bool
}

// New makes the runner of one CustomRun.
func New(cluster *Cluster, run *v1beta1.CustomRun) *Runner {
	return &Runner{cluster: cluster, identity: rand.Text(), firstVersion: run.ResourceVersion, writer: status.Writer{Client: cluster.Runs(run.Namespace)}}
}

// Journaled gives the children whose UIDs are known to be in the journal, so that no later leader would create them,
// and the time by which any earlier Create of them has landed. Do not call it during a Pass.
func (r *Runner) Journaled() (children map[types.UID]bool, createsInFlightUntil time.Time) {
	if r.state == nil || r.state.journal.Unsent() {
		return nil, createsInFlightUntil
	}
	children, createsInFlightUntil = r.state.children.Reported()
	for _, unstored := range r.state.records {
		delete(children, types.UID(unstored.UID))
	}
	return children, createsInFlightUntil
}

// dropState has the next pass load the run again. If that finds the journal damaged, a Create may still be under way.
func (r *Runner) dropState() {
	if r.state != nil {
		_, inFlightUntil := r.state.children.Reported()
		r.createsInFlightUntil = later(r.createsInFlightUntil, inFlightUntil)
	}
	r.state = nil
}

// Result is what a pass leaves for its caller.
type Result struct {
	// Done is set once the final status is stored.
	Done bool
	// Wake is when the next pass is due if nothing happens, or zero.
	Wake time.Time
}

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

// Pass does what is due. After an error, call it again with a back-off, but no later than Wake.
func (r *Runner) Pass(ctx context.Context, run *v1beta1.CustomRun) (result Result, err error) {
	p := &pass{Runner: r, ctx: ctx, run: run, now: r.cluster.Clock.Now()}
	defer func() {
		if cause := recover(); cause != nil {
			logging.FromContext(ctx).Errorw("The run panicked", zap.Any("cause", cause), zap.ByteString("stack", debug.Stack()))
			if r.terminalFailure != nil {
				err = fmt.Errorf("ending the run panicked too: %v", cause)
				return
			}
			r.terminalFailure = new(plan.Fail(plan.ReasonInternalError, "Weft failed on this run: %v; the controller's log has the details", cause))
			result = Result{Wake: p.now}
		}
	}()

	err = p.work()
	if errors.Is(err, journal.ErrFenced) || errors.Is(err, status.ErrSuperseded) {
		// Someone else wrote, or a write of ours landed unheard. The delay lets a rightful leader get ahead.
		const settle = 200 * time.Millisecond
		r.dropState()
		return Result{Wake: p.now.Add(settle)}, nil
	}
	return p.Result, err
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
	p.tendRemote()
	if !cacheFirst {
		p.updateCache()
	}
	return p.reportProgress(true)
}

// finish writes the final status once the cache has been told all, and the children are pruned. A long loop takes several passes.
// It leaves the run's slots to the sweeper, which frees them once the next holder can see that status.
func (p *pass) finish() error {
	p.updateCache()
	pruning := p.state.children.Close(p.ctx)
	p.tendRemote()
	switch {
	case pruning && !controls.Of(p.run).Aborted():
		p.wakeAt(p.now)
		return nil
	case p.awaitsCache():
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
	if p.wakeAt(out.Wake); out.Wake.After(p.now) {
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
	const patience = 2 * time.Second
	s := p.state
	urgent := s.children.AwaitsJournal() || slices.ContainsFunc(s.records, isDecision)
	if len(s.records) > 0 && (urgent || !p.hold(s.records[0].At.Time().Add(patience))) {
		if err := s.journal.Append(journal.Batch{Source: s.unstoredSource, Records: s.records}); err != nil {
			return err
		}
		s.records, s.unstoredSource = nil, nil
	}
	return p.flushJournal()
}

func (p *pass) summarize(s *state) {
	if s.summary = s.engine.Summary(); p.cluster.StatusFormatFor(&p.run.Spec).ListsChildren {
		s.latest = s.engine.LatestChildren()
	}
}

// reportProgress writes the status. Unless the records are stored, it shows only what was known before them.
func (p *pass) reportProgress(stored bool, notes ...string) error {
	s := p.state
	if stored {
		p.summarize(s)
	}
	children := s.children.Report()
	report := status.Report{
		Summary: s.summary, Children: s.latest, Started: s.source.Started, JournalBytes: p.journalBytes, Revision: p.revision,
		Notes: slices.Concat(p.notes, children.Notes, notes), Waiting: children.Waiting,
	}
	report.Counts.Running = max(0, report.Counts.Running-children.NotCreated)
	err := p.writeStatus(report)
	if kube.IsTooLarge(err) && len(report.Outcome.Results) > 0 {
		report.Outcome = plan.Fail(plan.ReasonLimitExceeded, "the results do not fit in the CustomRun; pass large data through a workspace: %v", err)
		return p.writeStatus(report)
	}
	return err
}

func (p *pass) writeStatus(report status.Report) error {
	report.Format = p.cluster.StatusFormatFor(&p.run.Spec)
	again, err := p.writer.Write(p.ctx, p.run, report, p.now)
	p.wakeAt(again)
	p.Done = err == nil && report.Outcome.State != ""
	if p.Done {
		p.cluster.Telemetry.Ended(p.ctx, p.run, report, p.parentTrace, p.now)
	}
	return err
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

// hold reports whether a time is still to come, and if so wakes the run then.
func (p *pass) hold(until time.Time) bool {
	if !p.now.Before(until) {
		return false
	}
	p.wakeAt(until)
	return true
}
