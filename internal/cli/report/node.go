package report

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"weft.dev/weft/internal/core/engine"
)

// node is a View with its times.
type node struct {
	*engine.View
	parts []*node
	// start is when it first did more than queue. With end, it is zero for a node that never opened.
	start, end time.Time
	spans      []span
	critical   bool
	// tolerated is set if a group around it succeeded, so that a failure of this node did not fail that group.
	tolerated bool
	// cause is the sibling before it on the critical path.
	cause *node
}

// span is a stretch of one attempt: in the queue, or at work.
type span struct {
	from, to time.Time
	queued   bool
	state    state
}

func newNode(view *engine.View, parent *node, now time.Time) *node {
	n := &node{View: view, tolerated: parent != nil && (parent.tolerated || parent.state() == succeeded)}
	for _, part := range view.Parts {
		n.parts = append(n.parts, newNode(part, n, now))
	}
	for i, attempt := range view.Attempts {
		n.end = cmp.Or(attempt.Ended, now)
		ready, began := attempt.Opened, cmp.Or(attempt.Launched, n.end)
		if n.isGroup() {
			began = attempt.Opened
		}
		if i == 0 {
			n.start = began
			ready = readyAt(attempt.Opened, parent)
		}
		if began.After(ready) {
			n.spans = append(n.spans, span{from: ready, to: began, queued: true})
		}
		if !attempt.Launched.IsZero() || n.isGroup() || !attempt.Ended.IsZero() {
			n.spans = append(n.spans, span{from: began, to: n.end, state: stateOf(attempt.Outcome.State, view.Running)})
		}
	}
	return n
}

// readyAt counts an iteration as queued from the start of its loop, since it opens only when there is room.
func readyAt(opened time.Time, parent *node) time.Time {
	if parent != nil && parent.IsLoop {
		for _, attempt := range slices.Backward(parent.Attempts) {
			if !attempt.Opened.After(opened) {
				return attempt.Opened
			}
		}
	}
	return opened
}

func (n *node) isGroup() bool { return n.IsLoop || len(n.Parts) > 0 }

func (n *node) state() state { return stateOf(n.Outcome.State, n.Running) }

// hasFailure reports whether it, or anything in it, failed. A tolerated failure is still worth a look.
func (n *node) hasFailure() bool { return n.state() == failed || n.Counts.Failed > 0 }

func (n *node) label() string {
	if n.Name != "" {
		return text(n.Name)
	}
	return "[" + text(cmp.Or(n.Key, "#"+strconv.Itoa(n.Index))) + "]"
}

func (n *node) title() string { return text(cmp.Or(n.Path, "the run")) }

func (n *node) message() string {
	switch {
	case n.Waiting != "":
		return text("waits for " + n.Waiting)
	case n.ReusedFrom != "":
		return text("reused from " + n.ReusedFrom)
	default:
		return text(n.Outcome.Message)
	}
}

func (n *node) tooltip() string {
	if remark := n.message(); remark != "" {
		return n.title() + ": " + n.state().Word + "; " + remark
	}
	return n.title() + ": " + n.state().Word
}

func (n *node) took() time.Duration { return n.end.Sub(n.start) }

func (n *node) queued() time.Duration {
	var total time.Duration
	for _, s := range n.spans {
		if s.queued {
			total += s.to.Sub(s.from)
		}
	}
	return total
}

// partStates has one state for each part, those of a loop that never began too.
func (n *node) partStates() []state {
	rest := waiting
	if n.Outcome.State != "" {
		rest = skipped
	}
	return append(statesOf(n.parts), slices.Repeat([]state{rest}, n.Unexpanded)...)
}

func statesOf(nodes []*node) []state {
	states := make([]state, len(nodes))
	for i, n := range nodes {
		states[i] = n.state()
	}
	return states
}

func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, part := range n.parts {
		part.walk(visit)
	}
}

// mostRelevant picks at most limit nodes, in their order: first those that failed, then those that ran longest or still do.
func mostRelevant(nodes []*node, limit int) (kept, folded []*node) {
	if len(nodes) <= limit {
		return nodes, nil
	}
	chosen := map[*node]bool{}
	choose := func(from []*node, most int, wanted func(*node) bool) {
		for _, n := range from {
			if most > 0 && len(chosen) < limit-1 && !chosen[n] && wanted(n) {
				chosen[n] = true
				most--
			}
		}
	}
	longest := slices.SortedStableFunc(slices.Values(nodes), func(a, b *node) int { return cmp.Compare(b.took(), a.took()) })
	latest := slices.SortedStableFunc(slices.Values(nodes), func(a, b *node) int { return b.end.Compare(a.end) })
	choose(nodes, limit/2, (*node).hasFailure)
	choose(latest, limit/4, func(n *node) bool { return n.critical })
	choose(longest, limit/4, func(n *node) bool { return n.Running })
	choose(longest, limit, func(*node) bool { return true })
	for _, n := range nodes {
		if chosen[n] {
			kept = append(kept, n)
		} else {
			folded = append(folded, n)
		}
	}
	return kept, folded
}
