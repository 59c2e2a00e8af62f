package cli

import (
	"math"
	"strconv"
	"strings"
	"time"

	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/core/table"
)

const (
	// treeRows is the most rows that a tree takes, unless the user asks for all.
	treeRows  = 60
	maxLabel  = 48
	maxDetail = 100
	unlimited = math.MaxInt
)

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

var unfolded = folding{loop: unlimited, graph: unlimited, depth: unlimited}

// treeOptions are describe's flags.
type treeOptions struct{ all, failed bool }

type tree struct {
	table.Table
	folding
	treeOptions
	now time.Time
}

// drawTree lays out the parts of a node.
func drawTree(n *node, options treeOptions, now time.Time) *table.Table {
	choices := foldings
	if options.all || options.failed {
		choices = []folding{unfolded}
	}
	var t *tree
	for _, choice := range choices {
		t = &tree{folding: choice, treeOptions: options, now: now}
		t.AddText("NODE", "STATUS", "DURATION", "ATTEMPTS", "DETAIL")
		t.addParts(n, "", 0)
		if t.Len() <= treeRows {
			break
		}
	}
	if t.Len() == 1 {
		return &table.Table{}
	}
	return &t.Table
}

func (t *tree) addParts(n *node, indent string, depth int) {
	shown, rest := t.choose(n)
	for i, part := range shown {
		branch, beneath := "├─ ", "│  "
		if i == len(shown)-1 && rest == "" {
			branch, beneath = "└─ ", "   "
		}
		if depth == 0 {
			branch, beneath = "", ""
		}
		t.addNode(part, indent+branch)
		quiet := t.closeQuiet && part.ended() && !part.holds((*node).failed)
		if !quiet && depth < t.depth {
			t.addParts(part, indent+beneath, depth+1)
		}
	}
	if rest != "" {
		if depth > 0 {
			indent += "└─ "
		}
		t.AddText(indent+"…", "", "", "", rest)
	}
}

func (t *tree) addNode(n *node, indent string) {
	start, end := n.span()
	attempts := ""
	if len(n.Attempts) > 0 {
		attempts = strconv.Itoa(len(n.Attempts))
	}
	t.Add(table.Cell{Text: indent + plain.Clip(plain.Text(n.label()), maxLabel)}, stateCell(n.state(), ""),
		table.Cell{Text: elapsed(start, end, t.now)}, table.Cell{Text: attempts}, table.Cell{Text: plain.Clip(plain.Text(detail(n)), maxDetail)})
}

// choose gives the parts to show, and the others in words.
func (t *tree) choose(n *node) (shown []*node, rest string) {
	whole := t.graph
	if n.body().IsLoop {
		whole = t.loop
	}
	hidden := map[plan.State]int{}
	var failing, asking, pending, running int
	for _, part := range n.parts {
		if part.incidental && !t.all {
			continue
		}
		show := len(n.parts) <= whole
		switch {
		case t.failed:
			show = part.holds((*node).failed)
		case show:
		case part.holds((*node).failed):
			failing++
			show = failing <= t.notable
		case part.holds((*node).asks):
			asking++
			show = asking <= t.notable
		case part.holdsPending():
			pending++
			show = pending <= t.notable
		case part.underWay():
			running++
			show = running <= t.notable
		}
		if show {
			shown = append(shown, part)
		} else {
			hidden[part.state()]++
		}
	}
	if t.failed {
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

// detail is the most useful thing to say of a node in a few words.
func detail(n *node) string {
	var parts, outcome string
	if n.isGroup() {
		parts = progress(n.counts())
	}
	// A group's message only repeats that of the part that failed.
	if n.ended() && n.Outcome.State != plan.Succeeded && (!n.failed() || n.culprit() || n.Outcome.Reason != plan.ReasonFailed) {
		outcome = n.Outcome.Message
		if n.Outcome.Reason != string(n.Outcome.State) {
			outcome = phrases(": ", n.Outcome.Reason, outcome)
		}
	}
	return phrases("; ", led("on ", n.cluster()), parts, outcome, led("waits for ", waitsFor(n)), led("reused from ", n.ReusedFrom), led("not reused: ", n.NotReused))
}
