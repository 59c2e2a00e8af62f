// Package runner drives one run: it feeds the engine, stores its records, and then does what they say.
// It decides nothing.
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

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
