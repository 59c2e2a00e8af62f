package simulation

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

type invariant string

const (
	once        invariant = "1. an attempt starts at most one child, and attempts never overlap"
	order       invariant = "2. a child starts after its dependencies, and not after a stop"
	bounds      invariant = "3. parallelism and locks are never exceeded"
	progress    invariant = "3. every waiter proceeds in the end"
	loss        invariant = "4. only a child that was deleted unfinished is lost"
	handOver    invariant = "4. a large result is in the journal before its step ends"
	inTime      invariant = "4. work that ended in time is not TimedOut"
	finallyOnce invariant = "5. finally runs once, after the other pods have stopped"
	finality    invariant = "6. a final status never changes, and leaves no child running"
	noLivePod   invariant = "6. no pod is left live"
	sameOutcome invariant = "6. a final status equals that of an undisturbed run"
	deletion    invariant = "7. deleted runs and namespaces disappear, and leave no locks"
	noFinalizer invariant = "7. no finalizer is left"
	// wellFormed keeps a generator that makes invalid Graphs from passing for thorough.
	wellFormed invariant = "a generated run is valid"
)

type violation struct {
	invariant invariant
	// format tells one check from another, so that shrinking does not drift to a different fault.
	format, detail string
}

func (v *violation) String() string { return fmt.Sprintf("%s: %s", v.invariant, v.detail) }

func violated(broken invariant, format string, args ...any) *violation {
	return &violation{broken, format, fmt.Sprintf(format, args...)}
}

func (w *world) violate(broken invariant, format string, args ...any) {
	if w.violation == nil {
		w.violation = violated(broken, format, args...)
		w.tracef("VIOLATION %s", w.violation)
	}
}

// launched checks a launch, as it is stored, against the definition.
func (l *ledger) launched(a *attempt, decided time.Time) {
	w := l.world
	if l.attempts[a.name] != nil {
		w.violate(once, "two attempts are named %s", a.name)
	}
	if l.stopOf(a.levels) >= plan.Cancel {
		w.violate(order, "%s was launched after a cancel", a.node)
	}
	if from := w.sender; !decided.Before(from.at.Truncate(time.Millisecond)) && l.node("").stop < l.stopFor(from.parent) && !a.inFinally() {
		w.violate(order, "%s was launched by a pass that knew of the parent's stop, and did not record it", a.node)
	}
	for i, at := range a.levels[1:] {
		group := a.levels[i].id
		lateStarter := at.final || at.siblings != nil && at.task.Join == "done" && len(at.siblings.after(at.task)) > 0
		if l.node(group).stop == plan.Drain && !l.node(at.id).begun && !lateStarter {
			w.violate(order, "%s began while its group drained", at.id)
		}
		if at.siblings != nil && !l.mayBegin(group, at) {
			w.violate(order, "%s was launched before what %s depends on allowed it", a.node, at.id)
		}
	}
}

func (l *ledger) mayBegin(group string, at level) bool {
	of := func(name string) *node { return l.node(partOf(group, name)) }
	after := at.siblings.after(at.task)
	if at.task.When == "false" {
		return false
	}
	if at.final {
		return !slices.ContainsFunc(at.siblings.Tasks, func(t *task) bool { return !of(t.Name).ended })
	}
	if at.task.Join == "any" && len(after) > 0 {
		return slices.ContainsFunc(after, func(name string) bool { return of(name).succeeded })
	}
	if producer := at.siblings.producer(at.task); producer != nil && at.task.Graph == nil && !at.task.isGate() {
		after = append(after, producer.Name)
	}
	return !slices.ContainsFunc(after, func(name string) bool {
		dependency, _ := at.siblings.named(name)
		n := of(name)
		allows := n.succeeded || n.passedOver || n.failed && dependency.IgnoresError || n.ended && at.task.Join == "done"
		return !allows
	})
}

func (a *attempt) inFinally() bool {
	return slices.ContainsFunc(a.levels, func(at level) bool { return at.final })
}

// created checks a child at the moment that it comes to exist.
func (l *ledger) created(c *child, name string) {
	w, from, run := l.world, l.world.sender, l.stored()
	w.tally["child in "+c.table.resource]++
	switch {
	case c.attempt == nil:
		w.violate(once, "%s was created before the journal named it", name)
		return
	case c.child != nil:
		w.violate(once, "%s was created again", name)
	case (from.run.IsCancelled() || l.stopFor(from.parent) == plan.Cancel) && !c.inFinally():
		w.violate(order, "%s was created by a pass that knew of the cancel", name)
	case l.aborted: // which waits for nothing, and so not for a Create that is under way
	case c.closed || run != nil && run.IsDone():
		w.violate(once, "%s was created after its attempt had ended", name)
	// A Create that was sent before the cancel may land after it, while its attempt still waits for it.
	case l.stopOf(c.levels) >= plan.Cancel && !from.gaveUp && l.known[from.replica] == l.writes:
		w.violate(order, "%s was created after its cancel was stored", name)
	}
	c.child = c
	l.checkCompany(c)
}

// checkCompany checks a new child against those that are at work.
func (l *ledger) checkCompany(c *child) {
	w := l.world
	working := append(slices.DeleteFunc(slices.Clone(w.children), func(other *child) bool { return other.isWorker || !other.atWork() }), c)
	for depth, at := range c.levels {
		beneath := slices.DeleteFunc(slices.Clone(working), func(other *child) bool { return other.ledger != l || !within(other.node, at.id) })
		if at.id == c.node && len(beneath) > 1 {
			w.violate(once, "%s overlaps %s", c.name, beneath[0].name)
		}
		if at.inner != nil && c.levels[depth+1].final && slices.ContainsFunc(beneath, func(other *child) bool { return !other.levels[depth+1].final }) {
			w.violate(finallyOnce, "%s started while another task of its graph ran", c.name)
		}
		count := len(beneath)
		if at.isLoop() {
			count = distinct(beneath, func(other *child) string { return other.levels[depth+1].id })
		}
		if bound := l.boundOf(at); bound > 0 && count > bound {
			w.violate(bounds, "with %s, %d run in %q, which allows %d", c.name, count, at.id, bound)
		}
	}
	for _, lock := range []string{"a", "b", concurrencyGroup} {
		limit := 1
		if lock != concurrencyGroup {
			limit += w.SpareSlots
		}
		if holders := distinct(working, func(other *child) string { return other.holderOf(lock) }); holders > limit {
			w.violate(bounds, "with %s, %d hold %s, which allows %d", c.name, holders, lock, limit)
		}
	}
}

func distinct(children []*child, key func(*child) string) int {
	keys := map[string]bool{"": true}
	for _, c := range children {
		keys[key(c)] = true
	}
	return len(keys) - 1
}

func (l *ledger) boundOf(at level) (bound int) {
	if at.inner != nil {
		bound = at.inner.Parallelism
	}
	if at.siblings != nil && (at.isLoop() || at.inner != nil) && at.task.Parallelism > 0 {
		bound = min(cmp.Or(bound, at.task.Parallelism), at.task.Parallelism)
	}
	if at.id == "" && bound > 0 {
		return max(bound, l.steeredTo)
	}
	return bound
}

const concurrencyGroup = "the concurrency group"

// holderOf names the node that must hold a lock while the child works, if one must.
func (c *child) holderOf(lock string) string {
	if lock == concurrencyGroup && c.ledger.spec.Concurrency != "" {
		return c.ledger.name
	}
	for _, at := range c.levels[1:] {
		if !at.isLoop() && slices.Contains(at.task.Locks, lock) {
			return c.ledger.name + "/" + at.id
		}
	}
	return ""
}

// closing checks the end of an attempt, as it is stored, against what became of its child or its finally.
func (l *ledger) closing(id string, outcome plan.Outcome) {
	w, n, levels := l.world, l.node(id), l.spec.levels(id)
	if outcome.Reason == plan.ReasonInvalid {
		w.violate(wellFormed, "%q: %s", id, outcome.Message)
	}
	if inner := levels[len(levels)-1].inner; inner != nil && !l.reopened {
		for _, t := range inner.Finally {
			due := l.anyPartBegun(id, inner) && l.stopOf(levels) < plan.Abort
			if times := l.node(partOf(id, t.Name)).endings; times > 1 || times == 0 && due {
				w.violate(finallyOnce, "%s ran %d times", partOf(id, t.Name), times)
			}
		}
	}
	if outcome.Reason == plan.ReasonTimedOut {
		l.checkTimeout(id, levels)
	}
	if n.open == nil || n.open.task().isGate() {
		return
	}
	out, given := outcome.Results["out"]
	switch c := n.open.child; {
	case outcome.State == plan.Succeeded && (c == nil || !c.succeeded || given && out.Text != c.out):
		w.violate(order, "%s counts as a success that its child did not have", id)
	case outcome.State == plan.Succeeded && c.task().handsOver() && !given:
		w.violate(handOver, "%s succeeded without its large result", id)
	case outcome.Reason == plan.ReasonChildLost && l.lostWorker:
	case outcome.Reason == plan.ReasonChildLost && (c == nil || !c.removed):
		w.violate(loss, "%s was not deleted", n.open.name)
	case c == nil:
	case outcome.Reason == plan.ReasonChildLost && c.done():
		w.violate(loss, "%s had finished", c.name)
	case outcome.Reason == plan.ReasonPostponed:
		w.violate(once, "%s was put off although %s had been created", id, c.name)
	case c.removed && !c.done():
		w.altered = true
	}
}

// checkTimeout checks a node that is said to have timed out, against the earliest deadline that could apply to it.
func (l *ledger) checkTimeout(id string, levels []level) {
	w, n, deadline := l.world, l.node(id), l.world.began.Add(patience)
	bound := func(from time.Time, timeouts ...millis) {
		for _, timeout := range timeouts {
			if due := from.Add(timeout.duration()); timeout > 0 && due.Before(deadline) {
				deadline = due
			}
		}
	}
	bound(w.began.Add(l.spec.At.duration()), l.spec.Timeout)
	for _, at := range levels {
		if at.task != nil {
			bound(l.node(at.id).opened, at.task.timeout())
		}
		if at.inner != nil {
			bound(l.node(at.id).opened, at.inner.Timeout, at.inner.FinallyTimeout)
		}
	}
	late := func(c *child) bool { return !c.done() || c.timedOut || !c.endedAt.Before(deadline) }
	if n.open != nil && n.open.child != nil {
		// The timeout may rightly cut off the retry or repeat that was to follow.
		if c := n.open.child; !late(c) && !c.task().Repeats && (c.succeeded || c.task().Retries == 0) {
			w.violate(inTime, "%s ended %s before its deadline", c.name, deadline.Sub(c.endedAt))
		} else if !c.timedOut && w.now.Before(deadline) {
			w.violate(inTime, "%s had %s left", c.name, deadline.Sub(w.now))
		}
		return
	}
	// A graph's work has ended when its last child has, if it has no gates and nothing that takes no child to end.
	inner := levels[len(levels)-1].inner
	unfinished := func(t *task) bool { return !l.node(partOf(id, t.Name)).succeeded }
	if inner == nil || slices.ContainsFunc(slices.Concat(inner.Tasks, inner.Finally), unfinished) ||
		inner.has(func(t *task) bool { return t.isGate() || t.Cached || t.When == "false" }) || l.spec.Resume != "" {
		return
	}
	own := slices.DeleteFunc(slices.Clone(w.children), func(c *child) bool { return c.ledger != l || c.isWorker || !within(c.node, id) })
	if len(own) > 0 && !slices.ContainsFunc(own, late) {
		w.violate(inTime, "every task of %q succeeded in time", id)
	}
}

func (l *ledger) anyPartBegun(id string, g *graph) bool {
	return slices.ContainsFunc(g.Tasks, func(t *task) bool { return l.node(partOf(id, t.Name)).begun })
}

// runChanged checks each write of a run.
func (l *ledger) runChanged(old, run *v1beta1.CustomRun) {
	w, condition := l.world, run.Status.GetCondition(apis.ConditionSucceeded)
	if condition != nil && w.sender.replica != nil {
		w.tracef("  %s: %s", condition.Reason, condition.Message)
	}
	l.aborted = run.Annotations[weft.AbortAnnotation] == "true"
	switch {
	case old.IsDone():
		if !reflect.DeepEqual(old.Status, run.Status) {
			w.violate(finality, "the status of %s became %s", l.name, condition.Reason)
		}
	case run.IsDone():
		l.ended(run, condition)
	default:
		l.answerApprovals(run)
	}
}

func (l *ledger) ended(run *v1beta1.CustomRun, condition *apis.Condition) {
	w, aborted := l.world, l.aborted
	w.tally["run "+condition.Reason]++
	switch {
	case w.terminating: // its journal may have gone first
		return
	case condition.Reason == plan.ReasonInternalError, condition.Reason == plan.ReasonJournalDamaged:
		w.violate(sameOutcome, "%s ended as %s: %s", l.name, condition.Reason, condition.Message)
	case !l.node("").ended && !aborted:
		w.violate(finality, "%s ended before its journal did", l.name)
	}
	l.ending = ending{Succeeded: condition.IsTrue(), Reason: condition.Reason, Counts: detailsOf(run).Counts, Results: run.Status.Results}
	for _, c := range w.children {
		// No journal names a late worker that has had no call, so the run cannot wait for it. It must still not be left running.
		if c.ledger != l || c.isLateWorker && (c.taskRun.agent == nil || c.taskRun.agent.call == nil) {
			continue
		}
		// An abort waits neither for pods, and the calls in them, nor for other clusters.
		if c.atWork() && (c.unfinished() && c.table != w.works && c.table != w.callTable || !aborted) {
			w.violate(finality, "%s ended while %s ran", l.name, c.name)
		}
		if !c.task().Cached && !c.isWorker {
			l.ending.Children = append(l.ending.Children, fmt.Sprintf("%s, launch %d, with params %s", c.node, c.ordinal, c.out))
		}
	}
	slices.Sort(l.ending.Children)
}

// unsettled says what would be wrong if the world stayed as it is.
func (w *world) unsettled() *violation {
	for _, l := range w.ledgers {
		if run := l.stored(); run != nil && run.DeletionTimestamp != nil {
			return violated(deletion, "%s is still being deleted", l.name)
		} else if run != nil && !run.IsDone() {
			return violated(progress, "%s hangs at %v", l.name, run.Status.Conditions)
		}
	}
	for _, c := range w.children {
		if c.unfinished() {
			return violated(finality, "%s was left running", c.name)
		}
	}
	for _, pod := range w.pods.list("") {
		if isLive(pod.(*corev1.Pod)) {
			return violated(noLivePod, "%s is", pod.GetName())
		}
	}
	for _, c := range w.children {
		if stored := c.table.objects[c.name]; stored != nil && slices.Contains(stored.GetFinalizers(), weft.ChildFinalizer) {
			return violated(noFinalizer, "%s still has %s", c.name, weft.ChildFinalizer)
		}
	}
	if left := w.works.list(""); len(left) > 0 {
		return violated(deletion, "ManifestWork %s is left", left[0].GetName())
	}
	for _, stored := range w.semaphores.list("") {
		if status := stored.(*v1alpha1.Semaphore).Status; len(status.Holders)+len(status.Queue) > 0 || w.terminating {
			return violated(deletion, "Semaphore %s is left with %+v", stored.GetName(), status)
		}
	}
	return nil
}
