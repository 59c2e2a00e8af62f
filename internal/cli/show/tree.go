package cli

import (
	"strconv"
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
)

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
	shown, rest := t.choose(n, t.treeOptions)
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
