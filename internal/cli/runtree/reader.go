package cli

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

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

// readers is how many children are read at a time.
const readers = 8

// replay is a CustomRun with its journal played back.
type replay struct {
	*v1beta1.CustomRun
	// source is nil until the controller has started the run.
	source *compile.Source
	root   *engine.View
	// requests holds each retry request that the controller took, with its refusal if it had one.
	requests map[string]string
	// waits are the pending nodes that the status names, and uncreated what creations gives. A finished run has neither.
	waits     []v1alpha1.NodeWait
	uncreated map[string]engine.RecordType
	// omitsWaits is set if there may be others.
	omitsWaits bool
}

// replays spares a command that watches from reading a journal again while its run is unchanged.
type replays struct {
	sync.Mutex
	byUID map[types.UID]*replay
}

// cluster reads runs into trees. It caches what cannot have changed, for the commands that read a run again and again.
type cluster struct {
	*client
	replays replays
	ended   endedPipelines
	reasons reasonsRead
}

// newReader returns a Reader with empty caches.
func newReader(c *client) *cluster { return &cluster{client: c} }

// read gives a run as a tree, with the runs that it started in their places.
func (c *cluster) read(ctx context.Context, run *v1beta1.CustomRun) (*node, error) {
	return c.readAt(ctx, run, nil)
}

func (c *cluster) readAt(ctx context.Context, run *v1beta1.CustomRun, holder *node) (*node, error) {
	replayed, err := c.replay(ctx, run)
	if err != nil {
		return nil, fmt.Errorf("run %q: %w", run.Name, err)
	}
	root := newNode(replayed, replayed.root, holder, holder.fullPath())
	if len(replayed.waits)+len(replayed.uncreated) > 0 {
		for n := range root.all {
			n.wait = replayed.waitOf(n.View)
		}
	}
	if err := c.followChildren(ctx, root); err != nil {
		return nil, err
	}
	return root, nil
}

// followChildren reads the journals of the children that are runs of Weft's.
func (c *cluster) followChildren(ctx context.Context, root *node) error {
	var holders []*node
	for n := range root.all {
		if slices.ContainsFunc(n.Attempts, func(a engine.AttemptView) bool { return a.Kind == children.CustomRun }) {
			holders = append(holders, n)
		}
	}
	if len(holders) == 0 {
		return nil
	}
	owned, err := c.ownedRuns(ctx, root.run, weft.RunLabel)
	if err != nil {
		return err
	}
	byName := map[string]*v1beta1.CustomRun{}
	for _, run := range owned {
		byName[run.Name] = run
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for _, holder := range holders {
		group.Go(func() error {
			holder.inner = map[string]*node{}
			for _, attempt := range holder.Attempts {
				if run := byName[attempt.Child]; run != nil {
					inner, err := c.readAt(ctx, run, holder)
					if journal.IsUnreadable(err) {
						continue // the holder's own outcome or status tells of it, and the rest can still be shown
					}
					if err != nil {
						return err
					}
					holder.inner[run.Name] = inner
				}
			}
			holder.adoptParts()
			return nil
		})
	}
	return group.Wait()
}

func (c *cluster) replay(ctx context.Context, run *v1beta1.CustomRun) (*replay, error) {
	c.replays.Lock()
	known := c.replays.byUID[run.UID]
	c.replays.Unlock()
	// A child's UID reaches the journal with no change to the status.
	if known != nil && known.ResourceVersion == run.ResourceVersion && (!known.omitsWaits || len(known.uncreated) == 0) {
		return known, nil
	}

	_, past, err := journal.Load(ctx, c.weft.WeftV1alpha1().Journals(run.Namespace), run, status.Details(run).JournalBytes)
	if err != nil {
		return nil, err
	}
	replayed := &replay{CustomRun: run, source: past.Source, requests: map[string]string{}}
	if replayed.root, err = inspect(run, past); err != nil {
		return nil, err
	}
	// The controller ends a run by its status alone when it cannot write the journal.
	if run.IsDone() && replayed.root.Outcome.State == "" {
		replayed.root.Outcome, replayed.root.Running, replayed.root.Waiting = outcomeOf(run), false, ""
	}
	if !run.IsDone() {
		details := status.Details(run)
		replayed.waits, replayed.omitsWaits, replayed.uncreated = details.Waiting, mayOmitWaits(details), creations(past.Records)
	}
	for _, record := range past.Records {
		if record.Type == engine.Requested {
			replayed.requests[record.Name] = record.Refusal
		}
	}

	c.replays.Lock()
	defer c.replays.Unlock()
	if c.replays.byUID == nil {
		c.replays.byUID = map[types.UID]*replay{}
	}
	c.replays.byUID[run.UID] = replayed
	return replayed, nil
}

func inspect(run *v1beta1.CustomRun, past journal.Batch) (*engine.View, error) {
	source := past.Source
	if source == nil {
		return &engine.View{Waiting: "Weft's controller to start it"}, nil
	}
	steer, _ := control[engine.Steer](run)
	inspection, err := past.Inspect(all.Kinds.CompilerFor(&source.Spec), steer)
	if err != nil {
		return nil, err
	}
	return inspection.Root, nil
}

// control gives one of a run's controls, as the controller reads it.
func control[E engine.Event](run *v1beta1.CustomRun) (event E, given bool) {
	events, _ := controls.Of(run).Events()
	for _, candidate := range events {
		if found, ok := candidate.(E); ok {
			return found, true
		}
	}
	return event, false
}
