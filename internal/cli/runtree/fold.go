package cli

import (
	"math"
	"strings"

	"weft.dev/weft/internal/core/plan"
)

const unlimited = math.MaxInt

// folding says how much of a tree is shown.
type folding struct {
	// loop and graph are the most parts that are shown without a choice among them.
	loop, graph int
	// notable is the most parts chosen for each of failing, asking, pending and running.
	notable int
	// closeQuiet shows only its own row for a group that has ended with no failure.
	closeQuiet bool
	depth      int
}

// foldings go from the fullest to the tightest. A tree takes the first that fits.
var foldings = []folding{
	{loop: 10, graph: unlimited, notable: 10, depth: unlimited},
	{loop: 10, graph: unlimited, notable: 10, closeQuiet: true, depth: unlimited},
	{loop: 5, graph: 15, notable: 5, closeQuiet: true, depth: unlimited},
	{loop: 2, graph: 5, notable: 2, closeQuiet: true, depth: unlimited},
	{notable: 1, closeQuiet: true, depth: 12},
	{notable: 1, closeQuiet: true, depth: 2},
}

// unfolded shows every node.
var unfolded = folding{loop: unlimited, graph: unlimited, depth: unlimited}

// treeOptions are describe's flags.
type treeOptions struct{ all, failed bool }

// choose gives the parts to show, and the others in words.
func (f folding) choose(n *node, options treeOptions) (shown []*node, rest string) {
	whole := f.graph
	if n.body().IsLoop {
		whole = f.loop
	}
	hidden := map[plan.State]int{}
	var failing, asking, pending, running int
	for _, part := range n.parts {
		if part.incidental && !options.all {
			continue
		}
		show := len(n.parts) <= whole
		switch {
		case options.failed:
			show = part.holds((*node).failed)
		case show:
		case part.holds((*node).failed):
			failing++
			show = failing <= f.notable
		case part.holds((*node).asks):
			asking++
			show = asking <= f.notable
		case part.holdsPending():
			pending++
			show = pending <= f.notable
		case part.underWay():
			running++
			show = running <= f.notable
		}
		if show {
			shown = append(shown, part)
		} else {
			hidden[part.state()]++
		}
	}
	if options.failed {
		return shown, ""
	}
	unbegun := n.body().Unexpanded
	if n.ended() {
		hidden[plan.Skipped], unbegun = hidden[plan.Skipped]+unbegun, 0
	}
	var words []string
	for _, state := range []plan.State{plan.Failed, stateRunning, stateWaiting, plan.Succeeded, plan.Cancelled, plan.Skipped} {
		words = append(words, counted(hidden[state], strings.ToLower(string(state))))
	}
	rest = phrases(", ", append(words, counted(unbegun, "not begun"))...)
	if len(shown) > 0 {
		rest = led("and ", rest)
	}
	return shown, rest
}
