// Package engine decides what a run does next. It does no I/O, and time is an argument.
//
// Every decision is a Record, and only applying a record changes what the run
// remembers. Restore applies the same records again and decides nothing, so a
// journal stays valid when the scheduler changes.
package engine

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"weft.dev/weft/internal/core/plan"
)

// These bound a step's work, so that a huge run cannot starve small ones.
const recordsPerStep, bytesPerStep = 2000, 4 << 20

// Config is what stays fixed for a run.
type Config struct {
	// Name and UID go into the children's names.
	Name string
	UID  string
	// Cleanup is set for a run that is itself a finally task.
	Cleanup bool
	// Migrate is set for a run that began under an earlier compiler, whose records today's plan may not fit.
	Migrate bool

	MaxNodes      int
	MaxDepth      int
	MaxValueBytes int

	Hooks
}

// Hooks connect a live run to its caller. Any may be nil. What they decide is journaled, so a replay calls none.
type Hooks struct {
	Successes SuccessFinder
	Clusters  ClusterSelector
	// Yield may end a step early, for work that takes long and records little.
	Yield func() bool
	// HoldTimeout may hold back a group's or a child's timeout that is due, while the caller finds out whether the work
	// ended in time. Such a step takes in its events and starts nothing, and the caller must step again.
	HoldTimeout func(path string, deadline, now time.Time) bool
}

// Run is the state of one run. It is not safe for concurrent use.
type Run struct {
	config Config
	root   *node
	now    time.Time
	out    Output
	// outReturned is set once a step has given out to its caller.
	outReturned bool
	stepBytes   int

	// worklist is a stack: depth first starts nodes in their written order, and finds endless recursion at once.
	worklist []*node
	timers   timers
	// overdue is the deadline of a group that is about to time out. Until it has, nothing may start.
	overdue time.Time
	// applied counts the records.
	applied int

	live          map[string]*node
	approvals     []*node
	answers       map[plan.Request][]byte
	lookupWaiters map[plan.Request][]*node
	// keptSuccesses holds the successes of groups' past attempts, by key.
	keptSuccesses map[string]*node
	// discardedLaunches holds the launches of discarded nodes, by id, for their successors.
	discardedLaunches map[string]*launchHistory

	writes Writes
	// taskSets holds each distinct one once.
	taskSets map[taskSetKey]*TaskSet
	// lastEnd is when the newest execution ended.
	lastEnd Micros

	childrenByCluster map[string]int
	unplaced          []*node
	abandoned         []Abandoned

	tickets       map[int]*node
	lastTicket    int
	awaitingLocks int
	granted       []*node

	controls  Steer
	suspended []*node
	retryIDs  map[string]bool

	size     int
	counts   Counts
	failures []*node
	latest   []*node
	retries  []PastAttempt
	// postponed wait to launch again a child that could not be created.
	postponed    []*node
	retryRefusal string
}

// Output is what one step decided. Records must be stored before anything else in it is done.
// The next step writes over its Records, Launches and Attempts, so copy those that must last.
type Output struct {
	Records  []Record
	Launches []Launch
	Cancels  []string
	// Postponed names the children that are no longer to be created.
	Postponed []string
	Requests  []plan.Request
	// Successes are for the cache to keep. Writes have begun or ended, and may undo some that it has.
	Successes []Success
	Writes    []Write
	Attempts  []ClosedAttempt
	// Wake is when to step again if nothing happens, or zero.
	Wake time.Time
}

// ClosedAttempt is an attempt of a node that is no group. Launched is zero if it launched nothing.
type ClosedAttempt struct {
	Path                   string
	Outcome                plan.Outcome
	Ready, Launched, Ended time.Time
	// Last is set if no attempt follows.
	Last, Reused bool
}

// Launch is a child that must exist. UID is set if it is known to have been created.
type Launch struct {
	plan.Attempt
	Child plan.Child
	UID   string
	// Previous names the child of the node's previous attempt, if it had one.
	Previous string
	// At is when it was launched.
	At time.Time
	// Finally is set at any depth beneath a group's Finally.
	Finally bool
	// WasPostponed is set if the node's last launch could not be created.
	WasPostponed bool
}

// Restore rebuilds a run from its records, or begins one from none. The first
// step repeats the launches, cancels and questions that are still open.
func Restore(root plan.Node, config Config, past []Record) (*Run, error) {
	return Replay(root, config, Whole(past))
}

// Replay is Restore from batches of records, none of which it keeps.
func Replay(root plan.Node, config Config, past iter.Seq[[]Record]) (*Run, error) {
	return restore(root, config, past, (*Run).apply)
}

// Whole gives records as one batch.
func Whole(past []Record) iter.Seq[[]Record] { return slices.Values([][]Record{past}) }

// applier is Run.apply, or a function that looks at the node before or after calling it.
type applier func(*Run, *node, *Record)

func restore(root plan.Node, config Config, past iter.Seq[[]Record], apply applier) (*Run, error) {
	r := &Run{
		config:            config,
		root:              &node{Node: root, outcome: noOutcome},
		live:              map[string]*node{},
		discardedLaunches: map[string]*launchHistory{},
		answers:           map[plan.Request][]byte{},
		lookupWaiters:     map[plan.Request][]*node{},
		childrenByCluster: map[string]int{},
		keptSuccesses:     map[string]*node{},
		tickets:           map[int]*node{},
		retryIDs:          map[string]bool{},
		taskSets:          map[taskSetKey]*TaskSet{},
	}
	r.count(r.root, +1)
	for batch := range past {
		for i := range batch {
			record := &batch[i]
			r.now = record.At.Time()
			if config.Migrate {
				r.migrate(record, apply)
			} else if n := r.findOrExpand(record.Node); n != nil && r.canApply(n, record) {
				apply(r, n, record)
			} else {
				return nil, fmt.Errorf("record %d (%s %q) does not fit the run's definition", r.applied, record.Type, record.Node)
			}
			r.out.Launches, r.out.Writes = recycle(r.out.Launches), recycle(r.out.Writes)
		}
	}
	r.reissueActions()
	return r, nil
}

// reissueActions replaces the actions and agenda that replay left with those still due.
func (r *Run) reissueActions() {
	// No record says that a node lacks facts, and an answer may be on its way.
	r.root.walk(func(n *node) {
		if body, reusable := n.body.(plan.Reusable); reusable && n.phase == open {
			_, missing, _ := r.describe(n, body) // its look-up reports an error
			r.awaitAnswers(n, body, missing)
		}
	})
	for _, n := range r.worklist {
		n.scheduled = false
	}
	r.worklist, r.out = nil, Output{}
	r.out.Requests = slices.SortedFunc(maps.Keys(r.lookupWaiters), func(a, b plan.Request) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.After, b.After))
	})
	var unfinished []*node
	r.root.walk(func(n *node) {
		if n.phase == ended {
			return
		}
		unfinished = append(unfinished, n)
		if n.runsChild() {
			r.out.Launches = append(r.out.Launches, r.launchOf(n))
			r.reportWrites(n)
			if n.stop.Mode >= plan.Cancel {
				r.out.Cancels = append(r.out.Cancels, n.child)
			}
		}
	})
	// Parts come before their groups, so that what waited for a slot queues again before a loop expands.
	r.scheduleInOrder(unfinished)
}

// Step takes in events, then deadlines, and only then starts what is ready.
func (r *Run) Step(now time.Time, events ...Event) Output {
	r.now = millis(now).Time()
	out := &r.out
	if r.outReturned {
		out.reset()
	}
	r.outReturned, r.stepBytes = true, 0
	for _, event := range events {
		event.handle(r)
	}
	held := r.expireDue()
	if !held && r.overdue.IsZero() {
		r.retryUnplaced()
		r.takeGrants()
		r.processWorklist()
	}
	r.withdrawTickets()

	// A launch that is repeated after a restart may have ended in this very step.
	out.Launches = slices.DeleteFunc(out.Launches, func(launch Launch) bool { return r.live[launch.Name] == nil })
	switch {
	case held:
		out.Wake = time.Time{}
	case len(r.worklist) > 0 || !r.overdue.IsZero():
		out.Wake = r.now
	default:
		out.Wake = r.timers.next()
	}
	return *out
}

// processWorklist advances nodes until none is due, or the step has done its share.
func (r *Run) processWorklist() {
	for len(r.worklist) > 0 && len(r.out.Records) < recordsPerStep && r.stepBytes < bytesPerStep {
		n := r.worklist[len(r.worklist)-1]
		r.worklist = r.worklist[:len(r.worklist)-1]
		n.scheduled = false
		// Work that records nothing at all is short, and the clock is slow to read.
		before := r.applied
		if r.advance(n); r.applied > before && r.config.Yield != nil && r.config.Yield() {
			return
		}
	}
}

func (o *Output) reset() {
	o.Records, o.Launches, o.Attempts = recycle(o.Records), recycle(o.Launches), recycle(o.Attempts)
	o.Cancels, o.Postponed, o.Requests, o.Successes, o.Writes = nil, nil, nil, nil, nil
}

// recycle gives a list's room to the next step, unless a burst made it too large for every run to keep.
func recycle[T any](list []T) []T {
	const mostKept = 256
	if cap(list) > mostKept {
		return nil
	}
	clear(list) // it can hold large values
	return list[:0]
}

func (r *Run) emit(n *node, record Record) {
	record.Node, record.At = n.id, millis(r.now)
	r.out.Records = append(r.out.Records, record)
	if record.Outcome != nil && len(record.Outcome.Results) > 0 {
		r.stepBytes += plan.MapOf(record.Outcome.Results).Size()
	}
	if (record.Type == Ended || record.Type == Rested && !record.Postpones()) && n.group == nil {
		r.out.Attempts = append(r.out.Attempts, ClosedAttempt{
			Path: n.path(), Outcome: *record.Outcome, Ready: n.opened.timeIfSet(), Launched: n.launched.timeIfSet(), Ended: r.now, Last: record.Type == Ended, Reused: n.reused(),
		})
	}
	r.apply(n, &record)
}

func (r *Run) schedule(n *node) {
	if !n.scheduled {
		n.scheduled = true
		r.worklist = append(r.worklist, n)
	}
}

func (r *Run) scheduleInOrder(nodes []*node) {
	for i := len(nodes) - 1; i >= 0; i-- {
		r.schedule(nodes[i])
	}
}
