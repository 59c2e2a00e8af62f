package graph

import (
	"maps"
	"slices"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// dependencies returns the sorted names of the tasks that t waits for: those in runAfter, and those that it reads.
func (t *task) dependencies() []string {
	if t.isFinally {
		return nil
	}
	names := slices.AppendSeq(slices.Clone(t.RunAfter), maps.Keys(t.reads))
	slices.Sort(names)
	return slices.Compact(names)
}

// needs reports whether t depends on the other task in a way that passes a skip on: by runAfter, or by a $(…) result.
func (t *task) needs(other string) bool {
	return slices.Contains(t.RunAfter, other) || t.reads[other] != nil && t.reads[other].needed
}

// edges splits the dependencies into those that must all end, and those of which one must succeed. The second list is only for
// join: any. It is runAfter or, if that is empty, the tasks that t reads other than by a $(…) result. A task whose result is
// used in $(…) must always end first.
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

// dependentsOf returns the tasks that wait for t.
func (d *definition) dependentsOf(t *task) []*task {
	if d.dependents == nil {
		d.dependents = map[string][]*task{}
		for _, other := range d.all {
			for _, name := range other.dependencies() {
				d.dependents[name] = append(d.dependents[name], other)
			}
		}
	}
	return slices.Clone(d.dependents[t.Name])
}
