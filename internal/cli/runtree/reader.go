// Package runtree reads a run from the cluster into a tree of Nodes.
//
// It replays the run's journal, and those of the runs that it started. The tasks of a PipelineRun and the reasons of pending
// pods are in no journal and cost requests, so the Load methods read them only for the nodes that a command needs.
package runtree

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// maxConcurrentReads is how many children are read at a time.
const maxConcurrentReads = 8

// ReplayedRun is a CustomRun with its journal replayed.
type ReplayedRun struct {
	*v1beta1.CustomRun
	// Source is nil until the controller has started the run.
	Source *compile.Source
	Root   *engine.View
	// RetryRequests maps the ID of each retry request that the controller has handled to why it refused, or to "".
	RetryRequests map[string]string
	// waits are the pending nodes that the status names, and uncreated is the result of pendingCreates. A finished run has neither.
	waits     []v1alpha1.NodeWait
	uncreated map[string]engine.RecordType
	// omitsWaits is set if there may be others.
	omitsWaits bool
}

// replayCache keeps a command that watches from reading a journal again while its run is unchanged.
type replayCache struct {
	sync.Mutex
	byUID map[types.UID]*ReplayedRun
}

// Reader reads runs into trees. It caches what cannot have changed, for the commands that read a run again and again.
type Reader struct {
	*cluster.Client
	replays      replayCache
	pipelineRuns pipelineRunCache
	reasons      reasonCache
}

// NewReader returns a Reader with empty caches.
func NewReader(c *cluster.Client) *Reader { return &Reader{Client: c} }

// Read returns a run as a tree, which includes the runs of Weft's that it started.
func (r *Reader) Read(ctx context.Context, run *v1beta1.CustomRun) (*Node, error) {
	return r.readAt(ctx, run, nil)
}

func (r *Reader) readAt(ctx context.Context, run *v1beta1.CustomRun, owner *Node) (*Node, error) {
	replayed, err := r.Replay(ctx, run)
	if err != nil {
		return nil, fmt.Errorf("run %q: %w", run.Name, err)
	}
	root := NewNode(replayed, replayed.Root, owner, owner.pathOrEmpty())
	if len(replayed.waits)+len(replayed.uncreated) > 0 {
		for n := range root.All {
			n.Wait = replayed.waitOf(n.View)
		}
	}
	if err := r.followChildren(ctx, root); err != nil {
		return nil, err
	}
	return root, nil
}

// followChildren reads the journals of the children that are runs of Weft's.
func (r *Reader) followChildren(ctx context.Context, root *Node) error {
	var owners []*Node
	for n := range root.All {
		if slices.ContainsFunc(n.Attempts, func(a engine.AttemptView) bool { return a.Kind == children.CustomRun }) {
			owners = append(owners, n)
		}
	}
	if len(owners) == 0 {
		return nil
	}
	owned, err := r.OwnedRuns(ctx, root.Run, weft.RunLabel)
	if err != nil {
		return err
	}
	byName := map[string]*v1beta1.CustomRun{}
	for _, run := range owned {
		byName[run.Name] = run
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentReads)
	for _, owner := range owners {
		group.Go(func() error {
			owner.ChildRoots = map[string]*Node{}
			for _, attempt := range owner.Attempts {
				if run := byName[attempt.Child]; run != nil {
					inner, err := r.readAt(ctx, run, owner)
					if journal.IsUnreadable(err) {
						continue // the owner's own outcome or status reports it, and the rest can still be shown
					}
					if err != nil {
						return err
					}
					owner.ChildRoots[run.Name] = inner
				}
			}
			owner.adoptParts()
			return nil
		})
	}
	return group.Wait()
}

// Replay loads and replays one run's journal, without those of the runs that it started.
func (r *Reader) Replay(ctx context.Context, run *v1beta1.CustomRun) (*ReplayedRun, error) {
	r.replays.Lock()
	known := r.replays.byUID[run.UID]
	r.replays.Unlock()
	// A child's UID reaches the journal with no change to the run, so a journal in which one is awaited is read again.
	if known != nil && known.ResourceVersion == run.ResourceVersion && (!known.omitsWaits || len(known.uncreated) == 0) {
		return known, nil
	}

	_, past, err := journal.Load(ctx, r.Weft.WeftV1alpha1().Journals(run.Namespace), run, status.Details(run).JournalBytes)
	if err != nil {
		return nil, err
	}
	replayed := &ReplayedRun{CustomRun: run, Source: past.Source, RetryRequests: map[string]string{}}
	if replayed.Root, err = Inspect(run, past); err != nil {
		return nil, err
	}
	// If the controller cannot write the journal, it ends the run in the status alone.
	if run.IsDone() && replayed.Root.Outcome.State == "" {
		replayed.Root.Outcome, replayed.Root.Running, replayed.Root.Waiting = OutcomeOf(run), false, ""
	}
	if !run.IsDone() {
		details := status.Details(run)
		replayed.waits, replayed.omitsWaits, replayed.uncreated = details.Waiting, mayOmitWaits(details), pendingCreates(past.Records)
	}
	for _, record := range past.Records {
		if record.Type == engine.RetryRequested {
			replayed.RetryRequests[record.Name] = record.Refusal
		}
	}

	r.replays.Lock()
	defer r.replays.Unlock()
	if r.replays.byUID == nil {
		r.replays.byUID = map[types.UID]*ReplayedRun{}
	}
	r.replays.byUID[run.UID] = replayed
	return replayed, nil
}

// Inspect replays a journal into a View, with the run's present pause and parallelism.
func Inspect(run *v1beta1.CustomRun, past journal.Batch) (*engine.View, error) {
	source := past.Source
	if source == nil {
		return &engine.View{Waiting: "Weft's controller to start it"}, nil
	}
	steer, _ := ControlOf[engine.Controls](run)
	inspection, err := past.Inspect(all.Kinds.CompilerFor(&source.Spec), steer)
	if err != nil {
		return nil, err
	}
	return inspection.Root, nil
}

// ControlOf returns the event of type E that the controller derives from a run's spec and annotations.
func ControlOf[E engine.Event](run *v1beta1.CustomRun) (event E, given bool) {
	events, _ := controls.Of(run).Events()
	for _, candidate := range events {
		if found, ok := candidate.(E); ok {
			return found, true
		}
	}
	return event, false
}
