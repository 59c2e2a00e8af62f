package runtree

import (
	"math"
	"strings"

	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/core/plan"
)

const unlimited = math.MaxInt

// Folding says how much of a tree is shown.
type Folding struct {
	// loop and graph are the largest loop and graph whose subnodes are all shown.
	loop, graph int
	// perCategory is how many of a larger group's subnodes are shown for each of: failed, awaiting approval, pending and running.
	perCategory int
	// CollapseEnded shows only its own row for a group that has ended with no failure.
	CollapseEnded bool
	Depth         int
}

// Foldings go from the fullest to the most compact. A tree takes the first that fits.
var Foldings = []Folding{
	{loop: 10, graph: unlimited, perCategory: 10, Depth: unlimited},
	{loop: 10, graph: unlimited, perCategory: 10, CollapseEnded: true, Depth: unlimited},
	{loop: 5, graph: 15, perCategory: 5, CollapseEnded: true, Depth: unlimited},
	{loop: 2, graph: 5, perCategory: 2, CollapseEnded: true, Depth: unlimited},
	{perCategory: 1, CollapseEnded: true, Depth: 12},
	{perCategory: 1, CollapseEnded: true, Depth: 2},
}

// Unfolded shows every node.
var Unfolded = Folding{loop: unlimited, graph: unlimited, Depth: unlimited}

// Options are describe's flags.
type Options struct{ All, Failed bool }

// Choose returns the subnodes to show, and a phrase that counts the others.
func (f Folding) Choose(n *Node, options Options) (shown []*Node, rest string) {
	whole := f.graph
	if n.Body().IsLoop {
		whole = f.loop
	}
	hidden := map[plan.State]int{}
	var failing, awaitingApproval, pending, running int
	for _, part := range n.Subnodes {
		if part.incidental && !options.All {
			continue
		}
		show := len(n.Subnodes) <= whole
		switch {
		case options.Failed:
			show = part.Contains((*Node).Failed)
		case show:
		case part.Contains((*Node).Failed):
			failing++
			show = failing <= f.perCategory
		case part.Contains((*Node).AwaitsApproval):
			awaitingApproval++
			show = awaitingApproval <= f.perCategory
		case part.containsPending():
			pending++
			show = pending <= f.perCategory
		case part.inProgress():
			running++
			show = running <= f.perCategory
		}
		if show {
			shown = append(shown, part)
		} else {
			hidden[part.State()]++
		}
	}
	if options.Failed {
		return shown, ""
	}
	unbegun := n.Body().Unexpanded
	if n.Ended() {
		hidden[plan.Skipped], unbegun = hidden[plan.Skipped]+unbegun, 0
	}
	var words []string
	for _, state := range []plan.State{plan.Failed, StateRunning, StateWaiting, plan.Succeeded, plan.Cancelled, plan.Skipped} {
		words = append(words, output.Count(hidden[state], strings.ToLower(string(state))))
	}
	rest = output.Join(", ", append(words, output.Count(unbegun, "not begun"))...)
	if len(shown) > 0 {
		rest = output.Prefix("and ", rest)
	}
	return shown, rest
}
