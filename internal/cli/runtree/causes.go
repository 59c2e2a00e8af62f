package runtree

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// LoadCauses finds the pending pods that block a node, which are in no journal.
func (r *Reader) LoadCauses(ctx context.Context, n *Node) error {
	found := Causes(n)
	if len(found) == 0 {
		found = []*Node{n}
	}
	if err := r.loadPending(ctx, found); err != nil {
		return err
	}
	return r.LoadUnlistedWaits(ctx, &Node{View: &engine.View{}, Run: n.TopRun(), Subnodes: found}, MaxTaskRunsRead)
}

// Causes returns the root causes of a node's failing, being skipped or waiting: the nodes at the end of each chain of causes.
// For a node that succeeded, it returns the failures that the node tolerated.
func Causes(n *Node) []*Node {
	if n.State() == plan.Succeeded {
		return n.Select((*Node).IsRootFailure)
	}
	var found []*Node
	seen := map[*Node]bool{}
	var trace func(*Node)
	trace = func(from *Node) {
		if seen[from] {
			return
		}
		seen[from] = true
		nearer := directCauses(from)
		if len(nearer) == 0 && from != n {
			found = append(found, from)
		}
		for _, cause := range nearer {
			trace(cause)
		}
	}
	trace(n)
	// A cancel needs no explaining, but a finally task that failed after it may have left something to clean up.
	if n.State() == plan.Cancelled {
		found = append(found, n.Select((*Node).IsRootFailure)...)
	}
	// Nodes with a pending pod come before those that are simply still running.
	return slices.Concat(Filter(found, (*Node).containsPending), Filter(found, func(cause *Node) bool { return !cause.containsPending() }))
}

func directCauses(n *Node) []*Node {
	var siblings []*Node
	if n.Parent != nil {
		siblings = n.Parent.Subnodes
	}
	needs := func(sibling *Node) bool { return slices.Contains(n.After, sibling.Name) }
	switch n.State() {
	case plan.Failed:
		return Filter(n.Subnodes, (*Node).Failed)
	case StateRunning:
		return Filter(n.Subnodes, (*Node).inProgress)
	case StateWaiting:
		if len(n.Attempts) > 0 {
			return nil
		}
		return Filter(siblings, func(s *Node) bool { return !s.Ended() && (needs(s) || n.Final && !s.Final) })
	case plan.Skipped, plan.Cancelled:
		// The message of a node that was stopped names the failure that stopped it, which need not be a dependency.
		return Filter(siblings, func(s *Node) bool {
			named := strings.Contains(n.Outcome.Message, fmt.Sprintf("%q", cmp.Or(s.Name, s.Key)))
			return s != n && named && (s.Failed() || s.Outcome.State == plan.Skipped && needs(s))
		})
	default:
		return nil
	}
}
