package graph

import (
	"maps"
	"slices"

	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// definition is a checked spec, together with what the checks learned about it.
type definition struct {
	*v1alpha1.GraphSpec
	// all lists the tasks, then the finally tasks.
	all    []*task
	byName map[string]*task
	// dependents is filled in by dependentsOf.
	dependents map[string][]*task
	// results is what the graph's own results read.
	results reader
	// resultUses can be checked only after the producers' definitions have been looked up.
	resultUses []resultUse
	// programs contains each parsed CEL expression, by its source text.
	programs map[string]*expr.Program
}

// reader records what a task, or a graph's results, reads from other tasks, by their names.
type reader struct {
	reads map[string]*reading
	// failures is set by $(context.graph.failures).
	failures bool
}

// reading lists the parts of one task that a reader uses. Only those are gathered from a loop's iterations.
type reading struct {
	// needed is set by a $(…) reference to a result: without it the reader cannot run.
	needed     bool
	results    []string
	allResults bool
	iterations bool
	// facts is set for the exit code and the times.
	facts bool
}

// resultUse is a reference to a result of the task producer.
type resultUse struct {
	at       site
	producer *task
	result   string
}

// read returns the record of what r reads from a task, and adds an empty one if there is none.
func (r *reader) read(name string) *reading {
	if r.reads == nil {
		r.reads = map[string]*reading{}
	}
	if r.reads[name] == nil {
		r.reads[name] = &reading{}
	}
	return r.reads[name]
}

func resultNames(spec *v1alpha1.GraphSpec) []string {
	return namesOf(spec.Results, func(r v1alpha1.GraphResult) string { return r.Name })
}

func namesOf[T any](entries []T, name func(T) string) []string {
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = name(entry)
	}
	return names
}

func sortedKeys[T any](entries map[string]T) []string { return slices.Sorted(maps.Keys(entries)) }
