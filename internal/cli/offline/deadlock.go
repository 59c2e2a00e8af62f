package offline

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// lockCheck finds the cycles of waits that one file shows. A run does not make
// this check: it goes ahead, and fails only if it does come to a deadlock.
//
// A cycle is an error if the files show all that it depends on. Otherwise they may well run, and it is a warning.
type lockCheck struct {
	// limits has the Semaphores of the files. Any other may have one slot.
	limits           map[string]int64
	called           map[*unstructured.Unstructured]bool
	errors, warnings []finding
}

// checkLocks looks for deadlocks. It reports none at a field that already has one of the known findings.
func checkLocks(documents []Document, l library, known []finding) (errors, warnings []finding) {
	c := &lockCheck{limits: map[string]int64{}, called: map[*unstructured.Unstructured]bool{}, errors: slices.Clone(known)}
	walks := map[string]*lockWalk{}
	for _, d := range documents {
		if d.Object.GroupVersionKind() == v1alpha1.SchemeGroupVersion.WithKind("Semaphore") {
			limit, _, _ := unstructured.NestedInt64(d.Object.Object, "spec", "limit") // the API server validates a Semaphore
			c.limits[d.name()] = max(c.limits[d.name()], limit)
		}
		if walks[d.File] == nil {
			walks[d.File] = &lockWalk{library: l, called: c.called}
		}
		walks[d.File].document(d)
	}
	for _, file := range slices.Sorted(maps.Keys(walks)) {
		c.checkRetaken(walks[file].found)
		reported := map[lockID]bool{}
		c.checkOrder(walks[file].found, true, reported)
		c.checkOrder(walks[file].found, false, reported)
	}
	return c.errors[len(known):], slices.DeleteFunc(c.warnings, func(f finding) bool { return hasFindingAt(c.errors, f) })
}

func (c *lockCheck) exclusive(lock lockID) bool { return lock.group || c.limits[lock.name] <= 1 }

func (c *lockCheck) knownExclusive(lock lockID) bool { return lock.group || c.limits[lock.name] == 1 }

func hasFindingAt(findings []finding, at finding) bool {
	return slices.ContainsFunc(findings, func(f finding) bool { return f.File == at.File && f.Line == at.Line && f.Field == at.Field })
}

func (c *lockCheck) report(a *acquisition, certain bool, format string, args ...any) {
	reporter := &checker{Document: a.in}
	reporter.report(a.at, format, args...)
	findings := &c.warnings
	if certain {
		findings = &c.errors
	}
	if found := reporter.findings[0]; !hasFindingAt(*findings, found) {
		*findings = append(*findings, found)
	}
}

// unknownLimitHint returns a hint if one of the locks is a Semaphore whose limit is not in the files.
func (c *lockCheck) unknownLimitHint(locks ...lockID) string {
	for _, lock := range locks {
		if _, given := c.limits[lock.name]; !given && !lock.group && lock.root == 0 {
			return fmt.Sprintf(" (or, if %s has a limit above 1, add its file with -f)", lock)
		}
	}
	return ""
}

// checkRetaken finds a lock that is taken beneath its own holder.
func (c *lockCheck) checkRetaken(acquisitions []*acquisition) {
	for _, a := range acquisitions {
		at := slices.IndexFunc(a.held, func(outer *acquisition) bool { return outer.lock == a.lock })
		switch {
		case at < 0:
		case a.held[at].runs == a.runs:
			c.report(a, !a.guarded, "the enclosing %s holds %q already; remove it from one of the two", a.held[at], a.lock.name)
		case c.exclusive(a.lock):
			c.report(a, !a.guarded && c.knownExclusive(a.lock),
				"deadlock: this waits for %s, held by %s, which waits for this; to break the cycle, remove it from one of the two%s",
				a.lock, a.held[at], c.unknownLimitHint(a.lock))
		}
	}
}

// lockWait is a run that has one lock and waits for another.
type lockWait struct{ holds, wants *acquisition }

// checkOrder finds locks that are taken in opposite orders by tasks which can run at the same time.
// It skips cycles among the locks in reported, and adds the locks of each cycle that it reports.
func (c *lockCheck) checkOrder(acquisitions []*acquisition, certain bool, reported map[lockID]bool) {
	var waits []lockWait
	byHeld, before := map[lockID][]lockWait{}, map[lockID]map[lockID]bool{}
	for _, a := range acquisitions {
		for _, outer := range a.held {
			if outer.lock == a.lock || !c.exclusive(outer.lock) || !c.exclusive(a.lock) || a.unordered(outer) || certain && !c.certain(lockWait{outer, a}) {
				continue
			}
			waits, byHeld[outer.lock] = append(waits, lockWait{outer, a}), append(byHeld[outer.lock], lockWait{outer, a})
			if before[a.lock] == nil {
				before[a.lock] = map[lockID]bool{}
			}
			before[a.lock][outer.lock] = true
		}
	}
	// A dense graph has too many paths to search, but its first cycles are found early.
	steps := 200_000
	var extend func(chain []lockWait, leadsBack map[lockID]bool) []lockWait
	extend = func(chain []lockWait, leadsBack map[lockID]bool) []lockWait {
		wanted := chain[len(chain)-1].wants.lock
		if wanted == chain[0].holds.lock {
			return chain
		}
		for _, next := range byHeld[wanted] {
			steps--
			if steps < 0 {
				return nil
			}
			if !leadsBack[next.wants.lock] || slices.ContainsFunc(chain, func(w lockWait) bool { return c.excludes(w, next) }) {
				continue
			}
			if cycle := extend(append(slices.Clip(chain), next), leadsBack); cycle != nil {
				return cycle
			}
		}
		return nil
	}
	leadingTo := map[lockID]map[lockID]bool{}
	for _, wait := range waits {
		first := wait.holds.lock
		if leadingTo[first] == nil {
			leadingTo[first] = reachableFrom(first, before)
		}
		if reported[first] && reported[wait.wants.lock] || !leadingTo[first][wait.wants.lock] {
			continue
		}
		if cycle := extend([]lockWait{wait}, leadingTo[first]); cycle != nil {
			for _, w := range cycle {
				reported[w.holds.lock] = true
			}
			c.reportCycle(cycle, certain)
		}
	}
}

// certain reports whether the files show that a wait can come about. A definition
// that another refers to is checked as part of its callers, which may keep it from running beside others.
func (c *lockCheck) certain(w lockWait) bool {
	return c.knownExclusive(w.holds.lock) && c.knownExclusive(w.wants.lock) && !w.wants.guarded && !w.wants.throttled && !c.called[w.wants.from]
}

// reachableFrom returns start and every vertex that can be reached from it.
func reachableFrom[T comparable](start T, next map[T]map[T]bool) map[T]bool {
	reached := map[T]bool{start: true}
	for queue := []T{start}; len(queue) > 0; queue = queue[1:] {
		for further := range next[queue[0]] {
			if !reached[further] {
				reached[further], queue = true, append(queue, further)
			}
		}
	}
	return reached
}

func (c *lockCheck) reportCycle(cycle []lockWait, certain bool) {
	var parts []string
	var locks []lockID
	for _, w := range cycle {
		parts, locks = append(parts, fmt.Sprintf("%s holds %s and needs %s", w.holds, w.holds.lock, w.wants.lock)), append(locks, w.holds.lock)
	}
	c.report(cycle[len(cycle)-1].wants, certain, "these can deadlock: %s; to break the cycle, name all of these locks on the outermost task%s",
		strings.Join(parts, "; "), c.unknownLimitHint(locks...))
}

// unordered reports whether two locks are one task's, and a param decides which it takes first.
func (a *acquisition) unordered(other *acquisition) bool {
	return len(a.tasks) == len(other.tasks) && !a.lock.group && !other.lock.group && a.lock.root+other.lock.root > 0
}

// excludes reports whether two waits cannot happen together: each is inside its own turn at some lock, or one's task runs after the other's.
func (c *lockCheck) excludes(a, b lockWait) bool {
	for _, ours := range a.wants.held {
		for _, theirs := range b.wants.held {
			if ours.lock == theirs.lock && c.exclusive(ours.lock) && (ours != theirs || ours == a.holds || ours == b.holds) {
				return true
			}
		}
	}
	for _, ours := range a.wants.tasks {
		for _, theirs := range b.wants.tasks {
			if ours.in.Object == theirs.in.Object && ours.graph.field == theirs.graph.field && ours.orderedWith(theirs.task) {
				return true
			}
		}
	}
	return false
}

var taskReference = regexp.MustCompile(`\btasks(?:\.([\w-]+)|\[\\?['"]([\w-]+))`)

// orderedWith reports whether one of two tasks of a graph starts only when the other has ended.
func (t taskIn) orderedWith(other fragment) bool {
	if t.task.field == other.field {
		return false
	}
	finally := t.graph.at("finally").field + "["
	if strings.HasPrefix(t.task.field, finally) != strings.HasPrefix(other.field, finally) {
		return true
	}
	after := t.after()
	return reachableFrom(t.task.task, after)[other.task] || reachableFrom(other.task, after)[t.task.task]
}

// dependenciesIn names, for each task of a graph, those that it directly runs after.
func dependenciesIn(graph fragment) map[string]map[string]bool {
	after := map[string]map[string]bool{}
	for _, task := range graph.at("tasks").entries() {
		earlier := map[string]bool{}
		for _, name := range task.at("runAfter").value.Items {
			earlier[name.Text] = true
		}
		for _, field := range []string{"params", "when", "matrix", "forEach", "locks", "workspaces"} {
			for _, match := range taskReference.FindAllStringSubmatch(task.at(field).value.JSON(), -1) {
				earlier[match[1]+match[2]] = true
			}
		}
		after[task.text("name")] = earlier
	}
	return after
}
