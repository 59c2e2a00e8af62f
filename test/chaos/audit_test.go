package chaos

import (
	"fmt"
	"slices"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// audit checks one run against the promises of docs/operate/reliability.md.
type audit struct {
	*workload
	top *object
	// calm is an undisturbed run of the same workload.
	calm *object
	// lockers are the children in the namespace that needed its Semaphore.
	lockers []*object
	// removed is set if the test deleted the run or its namespace.
	removed bool

	broken []string
}

func (a *audit) failf(format string, args ...any) {
	a.broken = append(a.broken, fmt.Sprintf(format, args...))
}

func (a *audit) check() {
	for _, child := range a.top.all((*object).isChild) {
		a.checkOnce(child)
		a.checkLimits(child)
		a.checkNotStopping(child)
	}
	for _, task := range a.top.all(ofKind(taskRun)) {
		a.checkOrder(task)
	}
	for _, run := range a.top.all(ofKind(customRun)) {
		a.checkLosses(run)
		a.checkFinal(run)
	}
	a.checkLeftovers()
	if a.removed {
		a.checkGone()
	} else {
		a.checkOutcome()
		a.checkWork()
	}
}

func (a *audit) checkOnce(child *object) {
	for _, earlier := range child.owner.owned {
		if !earlier.isChild() || earlier.step != child.step || earlier.created >= child.created {
			continue
		}
		switch {
		case earlier.name == child.name || earlier.attempt == child.attempt:
			a.failf("doubled: %s is a second child of attempt %s of %s", child, child.attempt, child.job())
		case earlier.busy(child.created):
			a.failf("doubled: %s began while %s was going", child, earlier)
		case earlier.outcome.succeeded && !earlier.deletedUnfinished():
			a.failf("doubled: %s began after %s had succeeded", child, earlier)
		}
	}
}

func (a *audit) checkLimits(child *object) {
	siblings := slices.DeleteFunc(slices.Clone(child.owner.owned), func(o *object) bool { return !o.isChild() })
	if going := countBusy(siblings, child.created); a.parallelism > 0 && going >= a.parallelism {
		a.failf("parallelism: %s began beside %d others", child, going)
	}
	if holders := countBusy(a.lockers, child.created); slices.Contains(a.lockers, child) && holders >= lockLimit {
		a.failf("lock: %s began beside %d other holders", child, holders)
	}
}

func countBusy(objects []*object, at revision) (count int) {
	for _, o := range objects {
		if o.busy(at) {
			count++
		}
	}
	return count
}

// checkNotStopping lets a drain, which cancels nothing, create what it had launched before.
func (a *audit) checkNotStopping(child *object) {
	if a.finally != "" && within(child.job(), a.finally) {
		return
	}
	run := child.owner
	launched := run.recorded(func(r record) bool { return r.Type == engine.Launched && r.Name == child.name })
	drained := run.recorded(func(r record) bool { return r.Type == engine.Stopped && r.Node == "" })
	cancelled := run.recorded(func(r record) bool { return r.Type == engine.Stopped && r.Node == "" && r.Stop.Mode >= plan.Cancel })
	if !launched.before(child.created) {
		a.failf("early: %s was created before its name was journaled", child)
	}
	if drained.before(launched) || cancelled.before(child.created) {
		a.failf("late: %s began after the run had begun to stop", child)
	}
}

func (a *audit) checkOrder(task *object) {
	job, tasks := task.job(), a.top.all(ofKind(taskRun))
	for needed := range successes(a.calm) {
		for later, earlier := range a.after {
			if within(job, later) && within(needed, earlier) && !slices.ContainsFunc(tasks, func(o *object) bool {
				return o.job() == needed && o.outcome.succeeded && o.finished.before(task.created)
			}) {
				a.failf("early: %s began before %s had succeeded", task, needed)
			}
		}
	}
	if a.finally != "" && within(job, a.finally) && countBusy(tasks, task.created) > 0 {
		a.failf("early: %s, of finally, began while other work was going", task)
	}
	if within(job, "never") {
		a.failf("late: %s should not have begun at all", task)
	}
	if task.edited {
		a.failf("edited: %s follows a later version of the definition", task)
	}
}

func (a *audit) checkLosses(run *object) {
	for name, at := range run.losses() {
		switch i := slices.IndexFunc(run.owned, func(o *object) bool { return o.name == name && o.deleted.before(at) }); {
		case i < 0:
			a.failf("lost: %s is ChildLost, but had not been deleted", name)
		case !run.owned[i].deletedUnfinished():
			a.failf("lost: %s is ChildLost, but had finished", name)
		}
	}
}

func (a *audit) checkLeftovers() {
	for _, left := range a.top.all((*object).isLeftOver) {
		if left.Kind == pod {
			a.failf("left: %s is still live", left)
		} else {
			a.failf("left: %s still has Weft's finalizer", left)
		}
	}
}

func (a *audit) checkFinal(run *object) {
	if run.rewritten != nil {
		a.failf("not final: %s ended as %v, and then became %v", run, run.outcome, *run.rewritten)
	}
	for _, child := range run.owned {
		if child.isChild() && run.finished != 0 && (child.busy(run.finished) || run.finished.before(child.created)) {
			a.failf("not final: %s was going after %s had ended", child, run)
		}
	}
}

func (a *audit) checkGone() {
	for _, left := range a.top.all(func(o *object) bool { return o.gone == 0 }) {
		a.failf("hung: %s outlived the deletion", left)
	}
}

func (a *audit) checkOutcome() {
	switch {
	case a.top.finished == 0:
		a.failf("hung: %s has not ended: %s", a.top, a.top.message)
	case a.top.outcome != a.calm.outcome:
		a.failf("outcome: %s ended as %v, and undisturbed as %v", a.top, a.top.outcome, a.calm.outcome)
	case a.top.rewritten != nil && a.top.Kind != customRun:
		a.failf("not final: %s ended as %v, and then became %v", a.top, a.top.outcome, *a.top.rewritten)
	}
}

// checkWork compares the jobs that succeeded with the undisturbed run's. That covers finally, and a second CustomRun.
func (a *audit) checkWork() {
	wanted, done := successes(a.calm), successes(a.top)
	for job := range wanted {
		if len(done[job]) == 0 {
			a.failf("lost: %s never succeeded", job)
		}
	}
	for job, tasks := range done {
		if counted := slices.DeleteFunc(tasks, mayRepeat); len(counted) > len(wanted[job]) {
			a.failf("doubled: %s succeeded %d times, and undisturbed %d", job, len(counted), len(wanted[job]))
		}
	}
}

func successes(top *object) map[string][]*object {
	byJob := map[string][]*object{}
	for _, task := range top.all(func(o *object) bool { return o.Kind == taskRun && o.outcome.succeeded }) {
		byJob[task.job()] = append(byJob[task.job()], task)
	}
	return byJob
}

// mayRepeat reports whether work is part of an attempt that failed, or that was deleted before it had finished. checkOnce judges those.
func mayRepeat(o *object) bool {
	return o != nil && (o.isChild() && (o.deletedUnfinished() || !o.outcome.succeeded) || mayRepeat(o.owner))
}
