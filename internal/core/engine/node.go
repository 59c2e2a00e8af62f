package engine

import (
	"cmp"
	"time"

	"weft.dev/weft/internal/core/plan"
)

// phase is where a node is in its lifecycle. It goes from waiting to open to ended. A retry or a repeat goes from open to
// betweenAttempts, and then to open again.
type phase uint8

const (
	waiting         phase = iota // for its dependencies
	open                         // an attempt is under way
	betweenAttempts              // between attempts
	ended
)

// node is the state of a task or an iteration. A run keeps all of them until it ends, so keep the struct small.
type node struct {
	plan.Node
	// id is the node's path with indexes for keys, as in Record.Node.
	id     string
	parent *node
	index  int
	depth  int

	// dependencies are the siblings in After, then those in AnyOf.
	dependencies []sibling
	dependents   []edge
	// pendingAfter counts the siblings in After that have not ended.
	pendingAfter int32
	// pendingAnyOf counts the siblings in AnyOf that have not ended. It drops to zero when the first of them succeeds.
	pendingAnyOf int32

	phase phase
	// isFinally marks a part of the parent's Finally.
	isFinally bool
	iteration bool
	// adopted marks a node that only an earlier release's plan had.
	adopted bool
	// deferred is set once deferJoin has moved the node.
	deferred bool
	// started is set once the node has done real work, such as launching a child. A drain lets such a node finish.
	started   bool
	tookLocks bool
	scheduled bool
	service   servicePhase
	// restarted marks a service whose success was of no use, since one of its users had to run.
	restarted bool
	// discarded marks a node from an earlier attempt of its group.
	discarded bool

	tries    plan.Tries
	body     plan.Body
	group    *group
	child    string
	launches *launchHistory
	stop     plan.Stop
	// outcome is that of the last attempt. It is shared with a record, so never change it.
	outcome *plan.Outcome

	// launched is zero unless the current attempt has a child. firstLaunched is zero until any attempt has had one.
	opened, launched, firstLaunched, closed Millis
	deadline                                time.Time

	reuse  *reuseState
	ticket *Ticket

	// keptSuccess is the same node in an earlier attempt of its group, if it succeeded there.
	keptSuccess *node
	// inputs is a hash of the work that the node depends on. lineage describes that work, plus the node's own once it has ended.
	inputs  Digest
	lineage lineage
	// execution is the child or gate that gave the node its outcome, in this run or another.
	execution Execution

	// blockedIn is set while the node is blocked. It is the outermost group that must not expand meanwhile. See markBlocked.
	blockedIn *node
}

// noOutcome is the outcome of a node that has not finished an attempt yet.
var noOutcome = &plan.Outcome{}

// sibling is an index into a group's parts. A dense graph has millions of edges, and the garbage collector would have to
// follow pointers.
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

// inFinally reports whether the node is a Cleanup or a part of a Finally, or inside one.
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

// walk visits n and everything inside it, parents last.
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
	if n.phase == ended || n.service == serving {
		part.Outcome = *n.outcome
		part.Began, part.Ended = n.times()
	}
	if n.group != nil {
		part.Parts = scope{n}
	}
	return part
}

// times prefers those of the execution, which stay the same when a success is reused.
func (n *node) times() (began, ended time.Time) {
	switch own := n.execution; {
	case n.service == serving:
		return own.Began.Time(), time.Time{}
	case n.outcome.State == plan.Skipped:
		return time.Time{}, time.Time{}
	case own.Ended != 0:
		return cmp.Or(own.Began, own.Ended).Time(), own.Ended.Time()
	default:
		return n.opened.timeIfSet(), n.closed.timeIfSet()
	}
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
