package simulation

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/plan"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

type invariant string

const (
	once        invariant = "1. an attempt starts at most one child, and attempts never overlap"
	order       invariant = "2. a child starts after its dependencies, and not after a stop"
	bounds      invariant = "3. parallelism and locks are never exceeded"
	progress    invariant = "3. every waiter proceeds in the end"
	loss        invariant = "4. only a deleted child is lost"
	finallyOnce invariant = "5. finally runs once, after the other pods have stopped"
	finality    invariant = "6. a final status never changes, and leaves no child running"
	sameOutcome invariant = "6. a final status equals that of an undisturbed run"
	deletion    invariant = "7. deleted runs and namespaces disappear, and leave no locks"
	// wellFormed keeps a generator that makes invalid Graphs from passing for thorough.
	wellFormed invariant = "a generated run is valid"
)

// The two ways in which a child may be created that the rules would forbid. docs/reliability.md describes both.
const (
	windowUnknownChild = "window: deleted before its UID was stored"
	windowLateCreate   = "window: a Create landed late"
)

type violation struct {
	invariant invariant
	detail    string
}

func (v *violation) String() string { return fmt.Sprintf("%s: %s", v.invariant, v.detail) }

func violated(broken invariant, format string, args ...any) *violation {
	return &violation{broken, fmt.Sprintf(format, args...)}
}

func (w *world) violate(broken invariant, format string, args ...any) {
	if w.violation == nil {
		w.violation = violated(broken, format, args...)
		w.tracef("VIOLATION %s", w.violation)
	}
}

// launched checks a launch, as it is stored, against the definition.
func (l *ledger) launched(a *attempt) {
	w := l.world
	if l.attempts[a.name] != nil {
		w.violate(once, "two attempts are named %s", a.name)
	}
	if l.stopOf(a.levels) >= plan.Cancel {
		w.violate(order, "%s was launched after a cancel", a.node)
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

// created checks a child at the moment that it comes to exist.
func (l *ledger) created(c *child, name string) {
	w, from := l.world, l.world.sender
	if c.attempt == nil {
		if l.stored() != nil {
			w.violate(once, "%s was created before the journal named it", name)
		}
		c.attempt, c.stray = &attempt{ledger: l, name: name, levels: []level{{task: &task{}}}}, true
		return
	}
	w.tally["child in "+c.table.resource]++
	inFinally := slices.ContainsFunc(c.levels, func(at level) bool { return at.final })
	if from.run.IsCancelled() && !inFinally {
		w.violate(order, "%s was created by a pass that knew of the cancel", name)
	}
	earlier := c.children
	c.children = append(c.children, c)

	run := l.stored()
	ended := run == nil || run.IsDone() || run.DeletionTimestamp != nil
	unwanted := c.closed || c.boundTo != "" || l.stopOf(c.levels) >= plan.Cancel
	// Nothing can fence a Create. So one that was decided on before the journal moved on may land after.
	overtaken := from.gaveUp || l.known[from.replica] < l.writes
	switch {
	case ended || unwanted && overtaken:
		c.stray, w.altered = true, true
		w.tally[windowLateCreate]++
		return
	case len(earlier) > 0 && earlier[len(earlier)-1].unknownAtDeletion && earlier[len(earlier)-1].removed && !unwanted:
		earlier[len(earlier)-1].forgotten, w.altered = true, true
		w.tally[windowUnknownChild]++
	case len(earlier) > 0, c.closed:
		w.violate(once, "%s was created again, or after its attempt had ended", name)
	case unwanted:
		w.violate(order, "%s was created after its cancel was stored", name)
	}
	l.checkCompany(c)
}

// checkCompany checks a new child against those that are at work.
func (l *ledger) checkCompany(c *child) {
	w := l.world
	working := append(slices.DeleteFunc(slices.Clone(w.children), func(other *child) bool { return !other.counts() }), c)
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
	if n.open == nil || n.open.task().isGate() {
		return
	}
	some := func(match func(*child) bool) bool { return slices.ContainsFunc(n.open.children, match) }
	gave := func(c *child) bool {
		out, given := outcome.Results["out"]
		return c.succeeded && (!given || out.Text == c.out)
	}
	switch {
	case outcome.State == plan.Succeeded && !some(gave):
		w.violate(order, "%s counts as a success that its child did not have", id)
	case outcome.Reason == plan.ReasonChildLost && !some(func(c *child) bool { return c.removed }):
		w.violate(loss, "%s was not deleted", n.open.name)
	// An evicted pod that is gone, or a failed one that is, can tell less than it would have.
	case some(func(c *child) bool { return c.removed && (!c.succeeded || outcome.State != plan.Succeeded) }):
		w.altered = true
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
	w, aborted := l.world, run.Annotations[weft.AbortAnnotation] == "true"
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
		if c.ledger != l {
			continue
		}
		// An abort waits neither for pods nor for other clusters.
		if c.counts() && (c.unfinished() && c.table != w.works || !aborted) {
			w.violate(finality, "%s ended while %s ran", l.name, c.name)
		}
		if !c.task().Cached {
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
