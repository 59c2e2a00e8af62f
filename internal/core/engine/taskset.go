package engine

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// TaskSet names the tasks of the graphs around a node, in one run. The node is taken to leave their files alone, and no others.
type TaskSet struct {
	outer *TaskSet
	// definition is that of the run's Work.
	definition string
	// prefix is what the paths of this graph's tasks begin with, iterations aside.
	prefix string
	names  map[string]bool
}

// EveryTask is the TaskSet of a write that the run around its own reports too, with the tasks that it knows.
var EveryTask = &TaskSet{}

// Has reports whether the task with a key, is one of the run's. definition is that of its Work, or empty for any. s may be nil.
func (s *TaskSet) Has(definition, key string) bool {
	if s == EveryTask {
		return true
	}
	if s != nil && definition != "" && definition != s.definition {
		return false
	}
	for task := TaskOf(key); s != nil; s = s.outer {
		if delay, inside := strings.CutPrefix(task, s.prefix); inside {
			name, _, _ := strings.Cut(delay, "/")
			return s.names[name]
		}
	}
	return false
}

type taskSetKey struct {
	outer  *TaskSet
	digest Digest
}

// enclosingTasks lists a graph's tasks once, when the first of them writes to a claim. The iterations of a loop share one list.
func (r *Run) enclosingTasks(n *node) *TaskSet {
	for n.iteration && n.parent.parent != nil {
		n = n.parent
	}
	graph := n.parent
	if graph == nil {
		return nil
	}
	if graph.group.tasks != nil {
		return graph.group.tasks
	}
	set := &TaskSet{outer: r.enclosingTasks(graph), definition: r.definitionID(), names: map[string]bool{}}
	if graph.parent != nil {
		set.prefix = TaskOf(graph.key()) + "/"
	}
	// The iterations of a run that is itself a loop have no name.
	if n.iteration {
		set.names[""] = true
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

// definitionID tells one Graph from another: by its name or, if it is embedded, by the names of its tasks.
func (r *Run) definitionID() string {
	g := r.root.group
	if g == nil {
		return ""
	}
	if g.Origin == "" && g.digest == "" {
		g.digest = strconv.FormatUint(uint64(DigestOf(slices.Sorted(maps.Keys(g.byName))...)), 36)
	}
	return cmp.Or(g.Origin, g.digest)
}
