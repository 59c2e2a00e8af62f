package preview

import (
	"fmt"
	"slices"
	"strings"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/all"
)

// Excess is where a run exceeds max-nodes.
type Excess struct {
	// Task is the outermost task that it happens in, if any.
	Task    string
	Message string
}

// Oversize returns where a run, or a run beneath it, is sure to exceed max-nodes if every task succeeds. Otherwise it returns nil.
// It counts as the engine does, and leaves out whatever is known only at run time. The source must have Preview set.
func Oversize(source *compile.Source, answer func(plan.Request) []byte) *Excess {
	// Each child run has its own limit, so a recursion could go on for ever. Stop after a few runs' worth of nodes.
	const runsWorth = 3
	c := &counter{source: source, answer: answer, budget: runsWorth * source.Settings.MaxNodes}
	c.start(compile.Root(source, all.Kinds.CompilerFor(&source.Spec)), nil, position{nodes: new(0)})
	return c.excess
}

type counter struct {
	source *compile.Source
	answer func(plan.Request) []byte
	// budget is how many more nodes may be started.
	budget int
	excess *Excess
}

// position is where the counter is in a run, with that run's count of nodes.
type position struct {
	nodes *int
	depth int
	task  string
}

func (c *counter) stopped() bool { return c.excess != nil || c.budget <= 0 }

// start returns the node's outcome, which has no State if the node may be skipped.
func (c *counter) start(node plan.Node, siblings plan.Scope, at position) plan.Outcome {
	c.budget--
	if at.task == "" && at.depth > 0 {
		at.task = node.Name
	}
	return c.enter(node.Start(siblings, plan.Tries{}), at)
}

func (c *counter) enter(body plan.Body, at position) plan.Outcome {
	switch body := body.(type) {
	case plan.Outcome:
		// A compiler refuses, before it builds them, items that are too many on their own.
		if body.Reason == plan.ReasonLimitExceeded && strings.Contains(body.Message, "max-nodes") {
			c.excess = &Excess{at.task, body.Message}
		}
		return body
	case plan.Lookup:
		return c.enter(body.Then(answersTo(body, c.answer)), at)
	case plan.WithLocks:
		return c.enter(body.Then, at)
	case plan.Reusable:
		return c.enter(body.Then, at)
	case compile.Undecided:
		if len(body.If) > 0 {
			return plan.Outcome{}
		}
	case plan.Child:
		// A child that cannot be built is Walk's to report.
		if inner, _ := bodyOfRun(c.source, body); inner != nil {
			at.nodes = new(0)
			c.enter(inner, at)
		}
	case plan.Group:
		c.group(body, at)
	}
	return plan.Succeed(nil)
}

func (c *counter) group(group plan.Group, at position) {
	at.depth++
	if at.depth > c.source.Settings.MaxDepth {
		return
	}
	nodes, limit := slices.Concat(group.Nodes, group.Finally), c.source.Settings.MaxNodes
	*at.nodes += len(nodes) + group.Count
	if *at.nodes > limit {
		c.excess = &Excess{at.task, fmt.Sprintf("it takes the run to at least %d nodes, more than max-nodes (%d); give each task more of the work", *at.nodes, limit)}
	}
	for i := 0; i < group.Count && !c.stopped(); i++ {
		part := plan.Part{Index: i, Outcome: c.start(group.Item(i), &scope{}, at)}
		if part.State == "" {
			part.Outcome = plan.Succeed(nil)
		}
		if group.Decide != nil && group.Decide(part, 0).Mode != plan.Continue {
			break
		}
	}
	siblings, visited := scopeOf(nodes), make([]bool, len(nodes))
	// visit counts a node, after its dependencies. It leaves out one that follows a node which may be skipped.
	var visit func(i int)
	visit = func(i int) {
		if visited[i] {
			return
		}
		visited[i] = true
		for _, name := range slices.Concat(nodes[i].After, nodes[i].AnyOf) {
			dependency := siblings.index[name]
			visit(dependency)
			if siblings.parts[dependency].State == "" {
				return
			}
		}
		if !c.stopped() {
			siblings.parts[i].Outcome = c.start(nodes[i], siblings, at)
		}
	}
	for i := range nodes {
		visit(i)
	}
}
