package engine

import (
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
	// Migrate is set for a run that began under an earlier compiler, so its records may not match the current plan.
	Migrate bool

	MaxNodes      int
	MaxDepth      int
	MaxValueBytes int

	Hooks
}

// Hooks connect a live run to its caller. Any may be nil. Their decisions are journaled, so a replay calls none of them.
type Hooks struct {
	Successes SuccessFinder
	Clusters  ClusterSelector
	// Yield may end a step early. It limits work that takes long but emits few records.
	Yield func() bool
	// DeferTimeout is asked before a group or a child times out. It returns true while the caller is still checking
	// whether the work ended in time, as after a restart. The step then handles its events but starts nothing, and the
	// caller must step again.
	DeferTimeout func(path string, deadline, now time.Time) bool
}

// Run is the state of one run. It is not safe for concurrent use.
type Run struct {
	config Config
	root   *node
	now    time.Time
	out    Output
	// outReturned is set once Step has returned out. The next step then resets it.
	outReturned bool
	stepBytes   int

	// worklist contains the nodes that may be able to advance. It is a stack: going depth first starts nodes in their
	// written order, and finds endless recursion at once.
	worklist []*node
	// behindServices contains the nodes that wait to see whether a service upstream of them has to start again.
	behindServices []*node
	timers         timers
	// overdue is the deadline of a group while expireDue checks whether it really timed out. Nothing may start meanwhile.
	overdue time.Time
	// applied counts the records.
	applied int

	// live contains the nodes that have a child or a gate, by its name.
	live          map[string]*node
	approvals     []*node
	answers       map[plan.Request][]byte
	lookupWaiters map[plan.Request][]*node
	// received contains the results that live children have sent, by the child's name.
	received map[string]map[string]plan.Value
	// logBytes counts the logs in the journal.
	logBytes int

	// keptSuccesses contains the successes from earlier attempts of groups, by key.
	keptSuccesses map[string]*node
	// discardedLaunches contains the launch histories of discarded nodes, by id, for the nodes that replace them.
	discardedLaunches map[string]*launchHistory

	writes Writes
	// taskSets contains each distinct TaskSet once, so that groups can share it.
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

	controls  Controls
	suspended []*node
	retryIDs  map[string]bool

	size     int
	counts   Counts
	failures []*node
	latest   []*node
	retries  []PastAttempt
	// postponed contains the nodes whose child could not be created, and that will try again.
	postponed    []*node
	retryRefusal string
	// ignoredApproval says what is wrong with the params of an approval in the last step. It is in no record.
	ignoredApproval string
}

// Step handles events, then deadlines, and only then starts the nodes that are ready.
func (r *Run) Step(now time.Time, events ...Event) Output {
	r.now = millis(now).Time()
	out := &r.out
	if r.outReturned {
		out.reset()
	}
	r.outReturned, r.stepBytes, r.ignoredApproval = true, 0, ""
	for _, event := range events {
		event.handle(r)
	}
	deferred := r.expireDue()
	if !deferred && r.overdue.IsZero() {
		r.retryUnplaced()
		r.takeGrants()
		r.processWorklist()
	}
	r.withdrawTickets()

	// A launch that is repeated after a restart may have ended in this very step.
	out.Launches = slices.DeleteFunc(out.Launches, func(launch Launch) bool { return r.live[launch.Name] == nil })
	switch {
	case deferred:
		out.Wake = time.Time{}
	case len(r.worklist) > 0 || len(r.behindServices) > 0 && len(r.lookupWaiters) == 0 || !r.overdue.IsZero():
		out.Wake = r.now
	default:
		out.Wake = r.timers.next()
	}
	return *out
}

// processWorklist advances nodes until none is left, or the step has reached its limit.
func (r *Run) processWorklist() {
	for (len(r.worklist) > 0 || r.wakeBehindServices()) && len(r.out.Records) < recordsPerStep && r.stepBytes < bytesPerStep {
		n := r.worklist[len(r.worklist)-1]
		r.worklist = r.worklist[:len(r.worklist)-1]
		n.scheduled = false
		// Yield reads the clock, which is slow. Skip it after a node that emitted no record, since that takes little time.
		before := r.applied
		r.advance(n)
		if r.applied > before && r.config.Yield != nil && r.config.Yield() {
			return
		}
	}
}

// emit makes a decision: it adds a record to the step's output, and applies it.
func (r *Run) emit(n *node, record Record) {
	record.Node, record.At = n.id, millis(r.now)
	r.out.Records = append(r.out.Records, record)
	if record.Outcome != nil && len(record.Outcome.Results) > 0 {
		r.stepBytes += plan.MapOf(record.Outcome.Results).Size()
	}
	if (record.Type == Ended || record.Type == AttemptEnded && !record.Postpones()) && n.group == nil {
		r.out.Attempts = append(r.out.Attempts, ClosedAttempt{
			Path: n.path(), Outcome: *record.Outcome, Ready: n.opened.timeIfSet(), Launched: n.launched.timeIfSet(), Ended: r.now, Last: record.Type == Ended, Reused: n.reused(),
		})
	}
	r.apply(n, &record)
}

// schedule puts a node on the worklist.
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
