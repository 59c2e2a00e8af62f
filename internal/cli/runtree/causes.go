package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// readCauses finds the pending pods that hold a node back, which a journal knows nothing of.
func (c *cluster) readCauses(ctx context.Context, n *node) error {
	found := causes(n)
	if len(found) == 0 {
		found = []*node{n}
	}
	if err := c.openPending(ctx, found); err != nil {
		return err
	}
	return c.readUnnamedWaits(ctx, &node{View: &engine.View{}, run: n.outermost(), parts: found}, mostTaskRunsRead)
}

// causes are the nodes at the far end of what made a node fail, be skipped or wait.
// Of one that succeeded, they are the failures that it tolerated.
func causes(n *node) []*node {
	if n.state() == plan.Succeeded {
		return n.where((*node).culprit)
	}
	var found []*node
	seen := map[*node]bool{}
	var trace func(*node)
	trace = func(from *node) {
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
	// A cancel is its own cause, but a finally that failed after it may have left something behind.
	if n.state() == plan.Cancelled {
		found = append(found, n.where((*node).culprit)...)
	}
	// What is stuck comes before what only takes its time.
	return slices.Concat(filter(found, (*node).holdsPending), filter(found, func(cause *node) bool { return !cause.holdsPending() }))
}

func directCauses(n *node) []*node {
	var siblings []*node
	if n.parent != nil {
		siblings = n.parent.parts
	}
	needs := func(sibling *node) bool { return slices.Contains(n.After, sibling.Name) }
	switch n.state() {
	case plan.Failed:
		return filter(n.parts, (*node).failed)
	case stateRunning:
		return filter(n.parts, (*node).underWay)
	case stateWaiting:
		if len(n.Attempts) > 0 {
			return nil
		}
		return filter(siblings, func(s *node) bool { return !s.ended() && (needs(s) || n.Final && !s.Final) })
	case plan.Skipped, plan.Cancelled:
		// A stop names the failure behind it, which need not be a dependency.
		return filter(siblings, func(s *node) bool {
			named := strings.Contains(n.Outcome.Message, fmt.Sprintf("%q", cmp.Or(s.Name, s.Key)))
			return s != n && named && (s.failed() || s.Outcome.State == plan.Skipped && needs(s))
		})
	default:
		return nil
	}
}
