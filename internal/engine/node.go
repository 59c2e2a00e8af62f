package engine

import (
	"time"

	"weft.dev/weft/internal/plan"
)

type phase uint8

const (
	waiting phase = iota // for its dependencies
	open                 // an attempt is under way
	resting              // between attempts
	ended
)

type node struct {
	plan.Node
	id     string
	parent *node
	index  int
	depth  int
	// final marks a part of the parent's Finally.
	final bool

	dependents []edge
	blockers   int
	// alternatives counts the AnyOf siblings still to end, and drops to zero at the first success.
	alternatives int

	phase    phase
	tries    plan.Tries
	body     plan.Body
	group    *group
	child    string
	uid      string
	stop     plan.Stop
	outcome  plan.Outcome
	opened   time.Time
	launched time.Time
	// firstLaunched is when the first attempt's child was launched.
	firstLaunched time.Time
	deadline      time.Time
	// begun is set once the node has done something that a drain lets it finish.
	begun bool

	recalled  *recalled
	ticket    *Ticket
	tookLocks bool

	// earlier is the node's success in a past attempt of its group.
	earlier *node
	// freshness numbers the newest end of a child that this node ran or depends on.
	freshness int

	scheduled bool
	// stalledOn is the outermost group whose loops must not expand while this node waits.
	stalledOn *node
	// discarded marks a node of an attempt that another replaced.
	discarded bool
}

type edge struct {
	to          *node
	alternative bool
}

func (n *node) runsChild() bool {
	_, isChild := n.body.(plan.Child)
	return isChild && n.child != ""
}

// ready reports whether a waiting node has nothing left to wait for.
func (n *node) ready() bool {
	if n.parent == nil {
		return true
	}
	g := n.parent.group
	return n.parent.phase == open && g.Item == nil && n.final == g.inFinally && n.blockers == 0 && n.alternatives == 0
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
		part.Outcome = n.outcome
	}
	if n.group != nil {
		part.Parts = scope{n}
	}
	return part
}

// scope shows a group's parts to the plan.
type scope struct{ of *node }

func (s scope) Stop() plan.Stop { return s.of.stop }

func (s scope) Len() int { return len(s.of.group.parts) + s.of.group.unexpanded() }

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
	if n := s.of.group.byName[name]; n != nil {
		return n.part()
	}
	return plan.Part{Name: name}
}
