package show

import (
	"strconv"
	"time"

	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/core/table"
	"weft.dev/weft/internal/run/reuse"
)

const (
	// treeRows is the most rows that a tree takes, unless the user asks for all.
	treeRows  = 60
	maxLabel  = 48
	maxDetail = 100
)

type tree struct {
	table.Table
	runtree.Folding
	runtree.Options
	now time.Time
}

// drawTree lays out the subnodes of a node.
func drawTree(n *runtree.Node, options runtree.Options, now time.Time) *table.Table {
	choices := runtree.Foldings
	if options.All || options.Failed {
		choices = []runtree.Folding{runtree.Unfolded}
	}
	var t *tree
	for _, choice := range choices {
		t = &tree{Folding: choice, Options: options, now: now}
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

func (t *tree) addParts(n *runtree.Node, indent string, depth int) {
	shown, rest := t.Choose(n, t.Options)
	for i, part := range shown {
		branch, beneath := "├─ ", "│  "
		if i == len(shown)-1 && rest == "" {
			branch, beneath = "└─ ", "   "
		}
		if depth == 0 {
			branch, beneath = "", ""
		}
		t.addNode(part, indent+branch)
		quiet := t.CollapseEnded && part.Ended() && !part.Contains((*runtree.Node).Failed)
		if !quiet && depth < t.Depth {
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

func (t *tree) addNode(n *runtree.Node, indent string) {
	start, end := n.Span()
	attempts := ""
	if len(n.Attempts) > 0 {
		attempts = strconv.Itoa(len(n.Attempts))
	}
	t.Add(table.Cell{Text: indent + plain.Clip(plain.Text(n.Label()), maxLabel)}, StateCell(n.State(), ""),
		table.Cell{Text: Elapsed(start, end, t.now)}, table.Cell{Text: attempts}, table.Cell{Text: plain.Clip(plain.Text(Detail(n)), maxDetail)})
}

// Detail is the most useful thing to say of a node in a few words.
func Detail(n *runtree.Node) string {
	var parts, outcome string
	if n.IsGroup() {
		parts = runtree.Progress(n.PartCounts())
	}
	// A group's message only repeats that of the part that failed.
	if n.Ended() && n.Outcome.State != plan.Succeeded && (!n.Failed() || n.IsRootFailure() || n.Outcome.Reason != plan.ReasonFailed) {
		outcome = n.Outcome.Message
		if n.Outcome.Reason != string(n.Outcome.State) {
			outcome = output.Join(": ", n.Outcome.Reason, outcome)
		}
	}
	notReused := n.NotReused
	if notReused == reuse.NoEntry {
		notReused = ""
	}
	return output.Join("; ", output.Prefix("on ", n.Cluster()), parts, outcome, output.Prefix("waits for ", runtree.WaitsFor(n)), output.Prefix("reused from ", n.ReusedFrom), output.Prefix("not reused: ", notReused))
}
