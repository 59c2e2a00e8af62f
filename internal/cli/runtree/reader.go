// Package runtree reads a run from the cluster into a tree of Nodes.
//
// It replays the run's journal, and those of the runs that it started. The tasks of a PipelineRun and the reasons of pending
// pods are in no journal and cost requests, so the Load methods read them only for the nodes that a command needs.
package runtree

import (
	"context"
	"fmt"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"golang.org/x/sync/errgroup"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/pkg/apis/weft"
)

// maxConcurrentReads is how many children are read at a time.
const maxConcurrentReads = 8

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
