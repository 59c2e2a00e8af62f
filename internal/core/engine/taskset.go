package engine

import (
	"maps"
	"slices"
	"strings"
)

// TaskSet names the tasks of the graphs around a node, in one run. The node is taken to leave their files alone, and no others.
type TaskSet struct {
	outer *TaskSet
	// definition is the name of the run's definition, or empty if that is embedded.
	definition string
	// prefix is what the paths of this graph's tasks begin with, iterations aside.
	prefix string
	names  map[string]bool
}

// Has reports whether the task with a key, of the named definition, is one of the run's. s may be nil.
func (s *TaskSet) Has(definition, key string) bool {
	if s != nil && definition != "" && s.definition != "" && definition != s.definition {
		return false
	}
	for task := TaskOf(key); s != nil; s = s.outer {
		if rest, inside := strings.CutPrefix(task, s.prefix); inside {
			name, _, _ := strings.Cut(rest, "/")
			return s.names[name]
		}
	}
	return false
}

type taskSetKey struct {
	outer  *TaskSet
	digest Digest
}

// tasksAround lists a graph's tasks once, when the first of them writes to a claim. The iterations of a loop share one list.
func (r *Run) tasksAround(n *node) *TaskSet {
	for n.iteration {
		n = n.parent
	}
	graph := n.parent
	if graph == nil {
		return nil
	}
	if graph.group.tasks != nil {
		return graph.group.tasks
	}
	set := &TaskSet{outer: r.tasksAround(graph), definition: r.definition(), names: map[string]bool{}}
	if graph.parent != nil {
		set.prefix = TaskOf(graph.key()) + "/"
	}
	for name := range graph.group.byName {
		set.names[name] = true
	}
	key := taskSetKey{set.outer, DigestOf(append(slices.Sorted(maps.Keys(set.names)), set.prefix)...)}
	if r.taskSets[key] == nil {
		r.taskSets[key] = set
	}
	graph.group.tasks = r.taskSets[key]
	return graph.group.tasks
}

func (r *Run) definition() string {
	if r.root.group == nil {
		return ""
	}
	return r.root.group.Origin
}
