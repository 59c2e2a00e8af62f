package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"weft.dev/weft/internal/core/plan"
)

// View is a node as its journal shows it.
type View struct {
	// Name is empty for the root and for an iteration, which has a Key.
	Name, Key string
	Index     int
	// Item is that of an iteration.
	Item plan.Value
	// Path names the node by keys, and ID by indexes. Find takes either.
	Path, ID string
	// After names the siblings that it depends on.
	After []string
	// Final marks a part of its group's Finally.
	Final bool
	// Service is that of plan.Node.
	Service bool

	// Outcome has a State once the node has ended.
	Outcome plan.Outcome
	// Running is set while the node has a child, or is an open group.
	Running bool
	// Waiting says in words what the node waits for, if anything.
	Waiting string
	// Approval is set while it waits for a person.
	Approval *OpenApproval
	// Attempts contains every attempt at this path, including those in earlier attempts of the enclosing groups.
	Attempts []AttemptView
	// NotReused says why no earlier success was reused, if one was looked for.
	NotReused string
	// ReusedFrom says where its outcome came from, if it did not run.
	ReusedFrom string
	// For a reused node, Origin is where the work was done, and Trusted lists what was assumed to be unchanged.
	Origin  Origin
	Trusted []string
	// Store is where the files are that its results name.
	Store string

	// IsLoop is set if Parts are iterations. Unexpanded counts those that have not started.
	IsLoop     bool
	Parts      []*View
	Unexpanded int
	// Counts are of the node itself or, for a group, of all inside it.
	Counts Counts
}

// AttemptView is one attempt. The time from Opened to Launched was spent queued.
type AttemptView struct {
	// Kind and Child are empty unless it launched a child.
	Kind, Child string
	// Cluster is the other cluster that it ran on, if any.
	Cluster string
	// Worker names the TaskRun that ran a call. Launched is when that took it.
	Worker                  string
	Opened, Launched, Ended time.Time
	Outcome                 plan.Outcome
	// Logs are what the journal keeps of an attempt that did not succeed.
	Logs []StepLog
}

// Inspection is a replayed run for display. Later records do not change its Root.
type Inspection struct {
	Root    *View
	Summary Summary
	run     *Run
}

// Inspect replays a journal for people to read.
func Inspect(root plan.Node, config Config, past []Record, controls Controls) (*Inspection, error) {
	inspector := NewInspector(root, config)
	if err := inspector.Apply(past); err != nil {
		return nil, err
	}
	return inspector.Inspect(controls), nil
}

// Find returns the node at a path, or nil. Call it before the Inspector gets more records.
func (i *Inspection) Find(path string) *View { return i.viewOf(i.run.find(path)) }

func (i *Inspection) viewOf(n *node) *View {
	switch {
	case n == nil:
		return nil
	case n.parent == nil:
		return i.Root
	default:
		return i.viewOf(n.parent).Parts[slices.Index(n.parent.group.parts, n)]
	}
}

// Inspector is Inspect for a journal that grows. Its run cannot be stepped.
type Inspector struct {
	run      *Run
	attempts map[string][]AttemptView
}

// NewInspector returns an Inspector that has no records yet.
func NewInspector(root plan.Node, config Config) *Inspector {
	return &Inspector{run: newRun(root, config), attempts: map[string][]AttemptView{}}
}

// Apply replays the records that follow those that it was given before.
func (i *Inspector) Apply(records []Record) error {
	return i.run.replay(records, func(r *Run, n *node, record *Record) {
		i.attempts[n.id] = addToAttempts(i.attempts[n.id], n, record)
		r.apply(n, record)
	})
}

// Inspect returns the run as it stands.
func (i *Inspector) Inspect(controls Controls) *Inspection {
	i.run.controls = controls
	defer func() { i.run.controls = Controls{} }()
	return &Inspection{Root: i.view(i.run.root), Summary: i.run.Summary(), run: i.run}
}

// addToAttempts adds a record, which is about to be applied, to its node's attempts.
func addToAttempts(attempts []AttemptView, n *node, record *Record) []AttemptView {
	at := record.At.Time()
	switch last := len(attempts) - 1; {
	// The attempt before was taken back, to wait for a service.
	case record.Type == Opened && last >= 0 && attempts[last].Launched.IsZero() && attempts[last].Ended.IsZero():
		return append(attempts[:last], AttemptView{Opened: at})
	case record.Type == Opened:
		return append(attempts, AttemptView{Opened: at})
	case n.phase != open, record.Type == ReuseChecked:
	case record.Type == Launched:
		attempts[last].Launched = at
		if child, ok := n.body.(plan.Child); ok {
			attempts[last].Kind, attempts[last].Child, attempts[last].Cluster = child.Kind, record.Name, record.Cluster
		}
	case record.Type == CallAssigned:
		attempts[last].Launched, attempts[last].Worker = at, record.Assignment.Worker
	case record.Outcome != nil && record.Outcome.State == plan.Skipped:
		return attempts[:last]
	case record.Outcome != nil:
		attempts[last].Ended, attempts[last].Outcome, attempts[last].Logs = at, *record.Outcome, record.Logs
	}
	return attempts
}

func (i *Inspector) view(n *node) *View {
	v := &View{
		Name: n.Name, Key: n.Key, Item: n.Item, Index: n.index, Path: n.path(), ID: n.id, Final: n.isFinally, Service: n.Service,
		After:    append(n.After[:len(n.After):len(n.After)], n.AnyOf...),
		Running:  n.runsChild() && !n.awaitsWorker() || n.phase == open && n.group != nil,
		Waiting:  i.run.describeWait(n),
		Attempts: slices.Clone(i.attempts[n.id]),
	}
	if n.phase == ended {
		v.Outcome = *n.outcome
	}
	if gate, ok := n.body.(plan.Gate); ok && gate.Approval != nil && n.child != "" {
		v.Approval = &OpenApproval{v.Path, n.child, *gate.Approval}
	}
	if n.reused() {
		v.ReusedFrom, v.Origin, v.Trusted = n.reuse.why, *n.reuse.origin, n.reuse.trusted
	} else if n.reuse != nil {
		v.NotReused = n.reuse.why
	}
	if n.reuse != nil {
		v.Store = n.reuse.store
	}
	v.Counts.add(n, +1)
	if n.runsChild() && !n.awaitsWorker() {
		v.Counts.Running++
	}
	if g := n.group; g != nil {
		v.IsLoop, v.Unexpanded = g.Item != nil, g.unexpanded()
		for _, part := range g.parts {
			inner := i.view(part)
			v.Parts = append(v.Parts, inner)
			v.Counts.merge(inner.Counts)
		}
	}
	return v
}

func (c *Counts) merge(other Counts) {
	*c = Counts{
		c.Total + other.Total, c.Running + other.Running, c.Succeeded + other.Succeeded,
		c.Failed + other.Failed, c.Skipped + other.Skipped, c.Cancelled + other.Cancelled,
	}
}

func (r *Run) describeWait(n *node) string {
	gate, isGate := n.body.(plan.Gate)
	lookup, isLookup := n.body.(plan.Lookup)
	// No record says that a reuse check waits for answers.
	if body, reusable := n.body.(plan.Reusable); reusable && n.phase == open {
		_, lookup.Requests, _ = r.describe(n, body) // checkReuse reports any error
		isLookup = len(lookup.Requests) > 0
	}
	switch {
	case n.awaitsWorker():
		return WaitsForWorker
	case n.phase == ended, n.phase == open && n.group != nil, n.runsChild():
		return ""
	case n.phase == betweenAttempts && n.outcome.Reason == plan.ReasonPostponed:
		return "its next try, at " + n.deadline.Format(time.RFC3339) + ", after " + n.outcome.Message
	case n.phase == betweenAttempts:
		return "its next attempt, at " + n.deadline.Format(time.RFC3339)
	case isGate && n.child != "" && gate.Approval != nil:
		return "an approval"
	case isGate && n.child != "":
		return n.endOfWait(gate).UTC().Format(time.RFC3339)
	case n.ticket != nil && !n.ticket.Granted:
		names := make([]string, len(n.ticket.Locks))
		for i, lock := range n.ticket.Locks {
			names[i] = lock.String()
		}
		return strings.Join(names, " and ")
	case isLookup:
		for _, request := range lookup.Requests {
			if r.answers[request] == nil {
				return request.String() + " to be read"
			}
		}
	case n.phase == waiting && n.isFinally && !n.parent.group.inFinally:
		return "the other tasks to end, as it is part of finally"
	case n.phase == waiting && !n.ready() && n.awaitedService() != "":
		return "service " + n.awaitedService() + " to be ready"
	case n.phase == waiting && n.pendingAfter > 0:
		return n.unfinished(n.After) + " to end"
	case n.phase == waiting && n.pendingAnyOf > 0:
		return "one of " + n.unfinished(n.AnyOf) + " to succeed"
	case r.Paused():
		return "the run to be unpaused"
	}
	for ancestor := n.parent; ancestor != nil && n.phase == open; ancestor = ancestor.parent {
		if r.isFull(ancestor) {
			return fmt.Sprintf("a slot: the parallelism of %s allows no more than the %d running", cmp.Or(ancestor.path(), "the run"), ancestor.group.running)
		}
	}
	if child, ok := n.body.(plan.Child); ok && child.Target.Placement != "" {
		return fmt.Sprintf("a cluster of Placement %q", child.Target.Placement)
	}
	return "its turn"
}

func (n *node) unfinished(siblings []string) string {
	var names []string
	for _, name := range siblings {
		if other := n.parent.group.byName[name]; other.phase != ended && other.service != serving {
			names = append(names, name)
		}
	}
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}
