package engine

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// TaskSet names the tasks of the graphs around a node, in one run. Tasks that belong to one definition are assumed not to
// overwrite each other's files. So a write invalidates only the successes of tasks outside its TaskSet, and its own.
type TaskSet struct {
	outer *TaskSet
	// definition identifies the run's Graph, as Work.Definition does.
	definition string
	// prefix is the start of the paths of this graph's tasks, without selectors.
	prefix string
	names  map[string]bool
}

// EveryTask contains all tasks. A run that is nested in another uses it, since the outer run reports the same write with
// the real TaskSet.
var EveryTask = &TaskSet{}

// Has reports whether the set contains the task with the given key. An empty definition matches any Graph. s may be nil.
func (s *TaskSet) Has(definition, key string) bool {
	if s == EveryTask {
		return true
	}
	if s != nil && definition != "" && definition != s.definition {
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

// enclosingTasks returns the TaskSet of the graph around a node. It lists a graph's tasks only once, and the iterations
// of a loop share one list.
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

// definitionID identifies the run's Graph by its name or, if it is embedded, by a hash of its task names.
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
