package graph

import (
	"maps"
	"slices"
	"strings"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// dependencies names the tasks that t is ordered after.
func (t *task) dependencies() []string {
	if t.isFinally {
		return nil
	}
	names := slices.AppendSeq(slices.Clone(t.RunAfter), maps.Keys(t.reads))
	slices.Sort(names)
	return slices.Compact(names)
}

// needs reports whether a skip of the other task passes on to t.
func (t *task) needs(other string) bool {
	return slices.Contains(t.RunAfter, other) || t.reads[other] != nil && t.reads[other].needed
}

// edges splits the dependencies for the plan. Under join: any, the alternatives are
// runAfter, if it names any. A task that is only read is awaited, as is one whose result is used in $(…).
func (t *task) edges() (after, anyOf []string) {
	if t.Join != v1alpha1.JoinAny {
		return t.dependencies(), nil
	}
	for _, name := range t.dependencies() {
		valueNeeded := t.reads[name] != nil && t.reads[name].needed
		alternative := slices.Contains(t.RunAfter, name) || len(t.RunAfter) == 0 && !valueNeeded
		if valueNeeded || !alternative {
			after = append(after, name)
		}
		if alternative {
			anyOf = append(anyOf, name)
		}
	}
	return after, anyOf
}

// checkCycles reports the first cycle.
func (c *checker) checkCycles(root site) {
	const entered, cleared = 1, 2
	marks := map[string]int{}
	var trail []string
	var visit func(name string) bool
	visit = func(name string) bool {
		t := c.byName[name]
		if t == nil || marks[name] == cleared {
			return true
		}
		if marks[name] == entered {
			at := root.at("%s", t.field)
			at.taskName = name
			at.report("these tasks wait for each other: %s; remove a runAfter or a reference",
				strings.Join(append(trail[slices.Index(trail, name):], name), " -> "))
			return false
		}
		marks[name], trail = entered, append(trail, name)
		for _, next := range t.dependencies() {
			if !visit(next) {
				return false
			}
		}
		marks[name], trail = cleared, trail[:len(trail)-1]
		return true
	}
	for _, t := range c.all {
		if !visit(t.Name) {
			return
		}
	}
}
