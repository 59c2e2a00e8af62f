package engine

import (
	"time"

	"weft.dev/weft/internal/core/plan"
)

type phase uint8

const (
	waiting         phase = iota // for its dependencies
	open                         // an attempt is under way
	betweenAttempts              // between attempts
	ended
)

// node is kept for every task and iteration until the run ends, so it is kept small.
type node struct {
	plan.Node
	id     string
	parent *node
	index  int
	depth  int

	// dependencies are the siblings in After, then those in AnyOf.
	dependencies []sibling
	dependents   []edge
	pendingAfter int32
	// pendingAnyOf counts the AnyOf siblings still to end, and drops to zero at the first success.
	pendingAnyOf int32

	phase phase
	// isFinally marks a part of the parent's Finally.
	isFinally bool
	iteration bool
	// adopted marks a node that only an earlier release's plan had.
	adopted bool
	// deferred is set once the node has let its other alternatives be looked up.
	deferred bool
	// started is set once the node has done something that a drain lets it finish.
	started   bool
	tookLocks bool
	scheduled bool
	// discarded marks a node of an attempt that another replaced.
	discarded bool

	tries    plan.Tries
	body     plan.Body
	group    *group
	child    string
	launches *launchHistory
	stop     plan.Stop
	// outcome is the last attempt's. It is shared with a record, so never change it.
	outcome *plan.Outcome

	// launched is zero unless the attempt has a child, and firstLaunched until an attempt has had one.
	opened, launched, firstLaunched Millis
	deadline                        time.Time

	reuse  *reuseState
	ticket *Ticket

	// keptSuccess is the node's success in a past attempt of its group.
	keptSuccess *node
	// inputs stands for the work that the node depends on. lineage is that work, with the node's own once it has ended.
	inputs  Digest
	lineage lineage
	// execution is the child or gate that gave the node its outcome, in this run or another.
	execution Execution

	// blockedIn is the outermost group whose loops must not expand while this node waits.
	blockedIn *node
}

// noOutcome is that of a node with no attempt behind it.
var noOutcome = &plan.Outcome{}

// sibling is an index into a group's parts. A dense graph has millions, which the collector need not follow.
type sibling int32

type edge struct {
	to    sibling
	anyOf bool
}

func (n *node) sibling(at sibling) *node { return n.parent.group.parts[at] }

func (n *node) runsChild() bool {
	_, isChild := n.body.(plan.Child)
	return isChild && n.child != ""
}

// inFinally reports whether the node is a Cleanup or a part of a Finally, or beneath one.
func (n *node) inFinally() bool {
	return n.isFinally || n.Cleanup || n.parent != nil && n.parent.inFinally()
}

// ready reports whether a waiting node has nothing left to wait for.
func (n *node) ready() bool {
	if n.parent == nil {
		return true
	}
	g := n.parent.group
	return n.parent.phase == open && g.Item == nil && n.isFinally == g.inFinally && n.pendingAfter == 0 && n.pendingAnyOf == 0
}

// walk visits n and everything beneath it, parents last.
func (n *node) walk(visit func(*node)) {
	if n.group != nil {
		for _, part := range n.group.parts {
			part.walk(visit)
		}
	}
	visit(n)
}

func (n *node) part() plan.Part {
	part := plan.Part{Name: n.Name, Key: n.Key, Item: n.Item, Index: n.index, Attempts: n.tries.Total}
	if n.phase == ended {
		part.Outcome = *n.outcome
	}
	if n.group != nil {
		part.Parts = scope{n}
	}
	return part
}

// scope shows a group's parts to the plan.
type scope struct{ of *node }

func (s scope) Stop() plan.Stop { return s.of.stop }

func (s scope) Len() int { return s.of.group.planned }

func (s scope) At(index int) plan.Part {
	g := s.of.group
	if index < len(g.parts) {
		return g.parts[index].part()
	}
	item := g.Item(index)
	part := plan.Part{Key: item.Key, Item: item.Item, Index: index}
	if s.of.stop.Mode != plan.Continue {
		part.Outcome = skippedBy(s.of.stop)
	}
	return part
}

func (s scope) Named(name string) plan.Part {
	if n := s.of.group.byName[name]; n != nil && !n.adopted {
		return n.part()
	}
	return plan.Part{Name: name}
}
