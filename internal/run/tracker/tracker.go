package tracker

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/podio"
)

// CallsPerSync bounds each kind of API call, so that a pass soon sees a cancel and frees its worker.
const CallsPerSync = 16

// Tracker follows the children of one run. It is not safe for concurrent use.
type Tracker struct {
	*scope
	mode Mode

	live     map[string]*entry
	launches int
	// creates is a queue of its own, because a pause or a fence check delays all Creates and no other calls.
	creates, calls queue[*entry]
	// waiting has the children with something to say in the run's status.
	waiting map[string]*entry
	// ensured names the needs that children share and that are known to be met.
	ensured map[string]bool

	pods      podPoller
	resync    resync
	received  receivedResults
	collector *collector
	events    []engine.Event
}

// scope is what a Tracker shares with its collector.
type scope struct {
	*Cluster
	run       child.Owner
	namespace string
	settings  config.Settings
	// createsInFlightUntil is the latest CreateInFlightUntil of any child. No finalizer is removed before it: if a child
	// vanished, a late Create could take its name and run the work again.
	createsInFlightUntil time.Time
}

func (s *scope) keyOf(cluster, name string) child.Key {
	return child.Key{RunNamespace: s.namespace, Cluster: cluster, Name: name}
}

// entry is a child that has been launched and is not Finished.
type entry struct {
	State
	launch    engine.Launch
	kind      child.Kind
	queueItem item[*entry]

	// tasks are the ended tasks inside the child that the engine has been told of.
	tasks []plan.Task
	// pending is why the child's pod has not started, once that has lasted long enough to show.
	pending pending
	// lastPending is that cause as it stood when the child stopped running. A timeout deletes the pod that showed it.
	lastPending string
	// prunedAt is when a finished child was last deleted to make room for this one.
	prunedAt time.Time

	dial    background[podio.Answer]
	logRead logRead
}

// New makes the Tracker of a run that is starting.
func New(cluster *Cluster, run *v1beta1.CustomRun, settings config.Settings) *Tracker {
	shared := &scope{Cluster: cluster, run: child.Owner{Name: run.Name, UID: run.UID}, namespace: run.Namespace, settings: settings}
	return &Tracker{
		scope: shared, collector: &collector{scope: shared, finished: map[string]FinishedChild{}},
		live: map[string]*entry{}, waiting: map[string]*entry{}, ensured: map[string]bool{},
	}
}

// Recover takes over from an earlier leader, whose Creates may still be in flight. finished has the children that ended
// under it.
func (t *Tracker) Recover(finished map[string]FinishedChild) {
	t.createsInFlightUntil, t.collector.finished = t.Clock.Now().Add(child.MaxCreateInFlight), finished
	for _, seen := range t.Owned(t.namespace, t.run.UID) {
		t.collector.observe(seen)
	}
}

// Reported returns the UIDs of the children that the engine has been told of. It also returns until when a Create of this
// Tracker or an earlier leader may still be stored, which is zero if all were answered.
func (t *Tracker) Reported() (uids map[types.UID]bool, createsInFlightUntil time.Time) {
	uids = map[types.UID]bool{}
	for _, finished := range t.collector.finished {
		uids[finished.UID] = true
	}
	for _, e := range t.live {
		uids[e.UID] = true
	}
	for _, event := range t.events {
		if created, is := event.(engine.Created); is {
			delete(uids, types.UID(created.UID))
		}
	}
	return uids, t.createsInFlightUntil
}

// Launch begins to follow a child. recovered is set if an earlier leader launched it, so that it may exist already.
func (t *Tracker) Launch(launch engine.Launch, recovered bool) {
	t.launches++
	if launch.Child.Kind == "" {
		launch.Child.Kind = t.kindOfAdopted(launch)
	}
	e := &entry{launch: launch, kind: t.Children[launch.Child.Kind]}
	e.State = State{Kind: launch.Child.Kind, Name: launch.Name, Cluster: launch.Cluster, UID: types.UID(launch.UID), Since: t.Clock.Now(), TimeoutFrom: launch.At}
	e.Drainable = e.Kind == children.PipelineRun && !launch.Finally
	e.Link = LinkState{Inputs: launch.Child.Link.Inputs != nil, Results: launch.Child.Link.Results, Timeout: launch.Child.Link.Timeout}
	if launch.Service {
		e.Service = Starting
	}
	e.Log.Wanted = e.Kind == children.TaskRun || e.Kind == children.PipelineRun
	e.queueItem = item[*entry]{value: e, order: t.launches}
	switch {
	case e.UID != "":
		e.Phase = Running
	case recovered:
		e.CreateInFlightUntil = t.createsInFlightUntil
	case launch.WasPostponed:
		e.Since = e.Since.Add(-postponeAfter) // if it fails again, it must not keep its locks for another wait
	}
	t.live[e.Name] = e
	t.schedule(e)
	if recovered {
		t.observeCached(e)
	}
	t.resync.soon(t.Clock.Now())
}

// kindOfAdopted finds the kind of a child for which a migrated journal has only the name.
func (t *Tracker) kindOfAdopted(launch engine.Launch) string {
	if launch.Cluster != "" {
		return children.ManifestWork
	}
	for _, kind := range []string{children.PipelineRun, children.CustomRun} {
		if _, cached := t.Children[kind].Cached(t.keyOf("", launch.Name)); cached {
			return kind
		}
	}
	return children.TaskRun
}

// Cancel stops a child.
func (t *Tracker) Cancel(name string) {
	if e := t.live[name]; e != nil {
		t.apply(e, CancelRequested{})
	}
}

// Knows reports whether a child of some name is live or has finished.
func (t *Tracker) Knows(name string) bool {
	_, finished := t.collector.finished[name]
	return finished || t.live[name] != nil
}

// Seen returns the latest status of a child that is running, or else the zero Status.
func (t *Tracker) Seen(name string) child.Status {
	if e := t.live[name]; e != nil && e.Phase == Running {
		return e.Seen
	}
	return child.Status{}
}

// Forget drops a child whose launch the engine has postponed.
func (t *Tracker) Forget(name string) {
	if e := t.live[name]; e != nil {
		t.remove(e)
	}
}

// Mode is the part of a run's state that changes how its children are treated. See Env.
type Mode struct{ Aborted, Draining, LogsFull bool }

// SetMode tells the tracker of the run's state.
func (t *Tracker) SetMode(mode Mode) {
	if mode == t.mode {
		return
	}
	t.mode = mode
	for _, e := range inOrder(t.live) {
		t.schedule(e)
	}
}

// Observe handles what an informer has shown of an object that the run owns.
func (t *Tracker) Observe(seen child.Status) {
	switch e := t.live[seen.Name]; {
	case e == nil:
		t.collector.observe(seen)
	case e.Kind == seen.Kind && e.Cluster == seen.Cluster:
		t.observe(e, seen, false)
	}
}

// ObserveProgress reads a child PipelineRun from the cache again, because a task has ended in it.
func (t *Tracker) ObserveProgress(name string) {
	if e := t.live[name]; e != nil {
		t.observeCached(e)
	}
}

func (t *Tracker) observeCached(e *entry) {
	if seen, cached := e.kind.Cached(t.keyOf(e.Cluster, e.Name)); cached {
		t.observe(e, seen, false)
	} else {
		t.apply(e, NotCached{})
	}
}

func (t *Tracker) observe(e *entry, seen child.Status, live bool) {
	inner := t.tasksOf(seen, e.launch.Child.OnTaskCompleted != nil)
	t.apply(e, Observed{Status: inner.addTo(seen), Live: live})
	if e.launch.Child.OnTaskCompleted != nil && e.Phase < Deleting && seen.UID == e.UID && !slices.Equal(inner.ended, e.tasks) {
		e.tasks = inner.ended
		t.events = append(t.events, engine.Progressed{Child: e.Name, Tasks: inner.ended})
	}
}

// TakeEvents returns the events for the engine's next step. That step's records must be stored before the next Sync.
func (t *Tracker) TakeEvents() []engine.Event {
	// NotCreated makes the engine release a child's locks. Drop it if another Create has been sent since, because the
	// child may then exist.
	events := slices.DeleteFunc(t.events, func(event engine.Event) bool {
		notCreated, is := event.(engine.NotCreated)
		e := t.live[notCreated.Child]
		return is && (e == nil || e.Phase != Creating || !e.CreateInFlightUntil.IsZero())
	})
	t.events = nil
	t.collector.markReported()
	t.received = receivedResults{storing: append(t.received.storing, t.received.unreported...)}
	return events
}

// AwaitsJournal reports whether the next Sync will clean up a child, so that even a record of only a UID must be stored
// first.
func (t *Tracker) AwaitsJournal() bool { return len(t.collector.storing) > 0 }

// HasEvents reports whether TakeEvents would return any.
func (t *Tracker) HasEvents() bool { return len(t.events) > 0 }

// Live counts the children that have not finished.
func (t *Tracker) Live() int { return len(t.live) }

// Wake is when the Tracker next has something to do, Creates aside. It is zero for never.
func (t *Tracker) Wake() time.Time {
	if t.HasEvents() {
		return t.Clock.Now()
	}
	wake := earliest(t.calls.next(), t.collector.next())
	if len(t.pods.terminating) > 0 {
		wake = earliest(wake, cmp.Or(t.pods.backoff.Until, t.Clock.Now()))
	}
	if len(t.live) > 0 {
		wake = earliest(wake, t.resync.due)
	}
	return wake
}

func (t *Tracker) env() Env {
	return Env{Now: t.Clock.Now(), Run: t.run.UID, Aborted: t.mode.Aborted, Draining: t.mode.Draining, LogsFull: t.mode.LogsFull, RemoteGrace: t.settings.RemoteGrace, FinallyTimeout: t.settings.FinallyTimeout}
}

// apply is the one place where a child's state changes.
func (t *Tracker) apply(e *entry, event Event) {
	phase, wasBlocked, agentStep := e.Phase, e.finalizerBlocksDeletion(), e.Seen.AgentStep()
	if phase == Finished {
		return
	}
	var events []engine.Event
	e.State, events = e.Apply(event, t.env())
	// A read that began before the child's end, or its cancel, may be of an earlier step.
	if e.Phase != phase {
		e.logRead = logRead{}
	}
	if e.Seen.AgentStep() != agentStep {
		e.dial = background[podio.Answer]{}
	}
	if e.Phase != Running && e.pending.message != "" {
		e.lastPending, e.pending = e.pending.String(), pending{}
	}
	for _, reported := range events {
		if finished, is := reported.(engine.Finished); is {
			finished.Pending = e.lastPending
			reported = finished
		}
		t.events = append(t.events, reported)
	}
	if e.CreateInFlightUntil.After(t.createsInFlightUntil) {
		t.createsInFlightUntil = e.CreateInFlightUntil
	}
	if e.finalizerBlocksDeletion() && !wasBlocked {
		t.collector.afterStore(removeFinalizer, e.Seen)
	}
	if e.Phase == Terminating && phase != Terminating && !e.isRemote() {
		t.pods.terminating = append(t.pods.terminating, e)
	}
	if e.Phase != Finished {
		t.schedule(e)
		return
	}
	t.remove(e)
	t.collector.add(e.State, engine.TaskOf(e.launch.Path))
	t.retryOneCreate()
}

func (t *Tracker) schedule(e *entry) {
	switch call, due := e.NextCall(t.env()); call {
	case NoCall:
		e.queueItem.moveTo(nil, due)
	case Create:
		e.queueItem.moveTo(&t.creates, due)
	default:
		e.queueItem.moveTo(&t.calls, due)
	}
	if e.Waiting != "" || e.pending.message != "" || e.Seen.Progress != "" {
		t.waiting[e.Name] = e
	} else {
		delete(t.waiting, e.Name)
	}
}

func (t *Tracker) remove(e *entry) {
	e.queueItem.moveTo(nil, time.Time{})
	delete(t.live, e.Name)
	delete(t.waiting, e.Name)
}

// inOrder lists children in the order of their launch.
func inOrder(entries map[string]*entry) []*entry {
	return slices.SortedFunc(maps.Values(entries), func(a, b *entry) int { return cmp.Compare(a.queueItem.order, b.queueItem.order) })
}

// earliest ignores the zero time, which stands for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
