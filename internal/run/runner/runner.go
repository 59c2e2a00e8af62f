// Package runner drives one run. It feeds events to the engine, stores the engine's records in the journal, and then
// carries out what they say. It makes no decisions of its own.
//
// The work is done in passes, one for each reconcile. This is how the end of one TaskRun leads to the next:
//
//  1. The informer's handler (childEvents in pkg/reconciler/customrun) calls Runner.Notify, which puts
//     the TaskRun's status in the inbox. The handler queues the run, and a worker calls Runner.Pass.
//  2. pass.observeChildren hands that status to the tracker, which turns it into an engine.Finished event.
//  3. pass.step gives the event to the engine, which returns records and the launch of the next child.
//  4. pass.storeRecords writes the records to the journal. Nothing is created unless that succeeds.
//  5. pass.syncChildren calls Tracker.Sync, which creates the next TaskRun.
//  6. pass.reportProgress writes the CustomRun's status.
package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/lock"
	"weft.dev/weft/internal/run/podwrites"
	"weft.dev/weft/internal/run/pool"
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
	// ParentOf returns the state of the PipelineRun above a run, which may be stopping or have ended.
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
	// WakeAfter asks for a pass of a run. Any goroutine may call it.
	WakeAfter func(types.NamespacedName, time.Duration)
	// Tekton reads the runs and pipelines that may have written to a PersistentVolumeClaim.
	Tekton          versioned.Interface
	Settings        func() config.Settings
	Placements      Placements
	Cache           *reuse.Cache
	PodWrites       *podwrites.Watcher
	Locks           *lock.Manager
	Telemetry       *telemetry.Telemetry
	CompilerFor     func(*v1beta1.CustomRunSpec) compile.Compiler
	StatusFormatFor func(*v1beta1.CustomRunSpec) status.Format
}

// Runner keeps the state of one run between passes. Notify may be called at any time, and Pass by one goroutine at a time.
type Runner struct {
	cluster *Cluster
	uid     types.UID
	inbox   inbox
	links   pool.Links
	writer  status.Writer
	// state is nil until the journal is loaded, and again after another replica has written to the journal.
	state *state
	// journalBytes is a length that the journal is known to have reached.
	journalBytes int
	// revision counts the steps that recorded a decision. The status is written again whenever it changes.
	revision int
	// identity marks this runner's writes of the journal.
	identity string
	// firstVersion is the run's resourceVersion before this runner wrote to it.
	firstVersion string
	// conflicts counts the writes that failed with a conflict while the journal's length was conflictsAtBytes.
	conflicts, conflictsAtBytes int
	parentTrace                 map[string]string
	// terminalFailure is set once the run cannot go on, as when its journal is damaged. See endWithoutState.
	terminalFailure *plan.Outcome
	terminalSince   time.Time
	// createsInFlightUntil is the latest time at which a Create sent under a dropped state may still be stored.
	createsInFlightUntil time.Time

	awaitsDefinition, definitionAdded atomic.Bool
	// followsTasks is set once the run has launched a PipelineRun whose tasks its plan reacts to.
	followsTasks atomic.Bool
}

// New makes the runner of one CustomRun.
func New(cluster *Cluster, run *v1beta1.CustomRun) *Runner {
	r := &Runner{cluster: cluster, uid: run.UID, identity: rand.Text(), firstVersion: run.ResourceVersion, writer: status.Writer{Client: cluster.Runs(run.Namespace)}}
	key := types.NamespacedName{Namespace: run.Namespace, Name: run.Name}
	r.links.Wake = func(after time.Duration) { cluster.WakeAfter(key, after) }
	return r
}

// Journaled returns the children whose UIDs are known to be in the journal, which no later leader would create again. It
// also returns until when an earlier Create may still be stored. Do not call it during a Pass.
func (r *Runner) Journaled() (children map[types.UID]bool, createsInFlightUntil time.Time) {
	if r.state == nil || r.state.journal.Unsent() {
		return nil, time.Time{}
	}
	children, createsInFlightUntil = r.state.children.Reported()
	for _, unstored := range r.state.records {
		delete(children, types.UID(unstored.UID))
	}
	return children, createsInFlightUntil
}

// dropState makes the next pass load the run again. It remembers the Creates in flight, because that pass may find the
// journal damaged and must then wait for them before it ends the run.
func (r *Runner) dropState() {
	if r.state != nil {
		_, inFlightUntil := r.state.children.Reported()
		r.createsInFlightUntil = later(r.createsInFlightUntil, inFlightUntil)
	}
	r.state = nil
	r.links.Reset()
}

// Close releases what the run has in this process beside its state. It may be called at any time.
func (r *Runner) Close() { r.links.Close() }

// Result is what a pass leaves for its caller.
type Result struct {
	// Done is set once the final status is stored.
	Done bool
	// Wake is when the next pass is due if nothing happens, or zero.
	Wake time.Time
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
		// Another replica wrote, or the answer to one of our own writes was lost. Load again after a delay, which lets the
		// real leader get ahead if that is another replica.
		const settle = 200 * time.Millisecond
		r.dropState()
		return Result{Wake: p.now.Add(settle)}, nil
	}
	return p.Result, err
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
