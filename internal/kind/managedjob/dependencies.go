package managedjob

import (
	"fmt"
	"slices"
	"strings"

	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
)

// link gives each job the jobs that it waits for. It leaves out implied waits that others imply in turn.
func (w *Workflow) link() {
	groups := w.linkGroups()
	jobs := w.linkJobs()
	if w.checkCycles(groups); len(w.problems) > 0 {
		return
	}
	w.spreadGroupEdges()
	w.checkCycles(jobs)
}

func (w *Workflow) linkGroups() []*vertex {
	var all []*vertex
	byKey := map[string]*vertex{}
	for _, g := range w.groups {
		all, byKey[g.key] = append(all, &g.vertex), &g.vertex
	}
	linkInOrder(all)
	for _, g := range all {
		for i, dependency := range g.Dependencies {
			if other := byKey[strings.ToLower(dependency.Name)]; other != nil {
				g.waitFor(other)
			} else {
				w.reportUnknown(g, i, "group", all)
			}
		}
	}
	return all
}

func (w *Workflow) linkJobs() []*vertex {
	var all []*vertex
	byFullName, byBareName := map[string]*job{}, map[string][]*job{}
	for _, g := range w.groups {
		for _, j := range g.jobs {
			bare := strings.ToLower(j.Name)
			all, byFullName[w.fullName(j)], byBareName[bare] = append(all, &j.vertex), j, append(byBareName[bare], j)
		}
		linkInOrder(all[len(all)-len(g.jobs):])
	}
	for _, j := range w.jobs {
		for i, dependency := range j.Dependencies {
			name := strings.ToLower(dependency.Name)
			sameName := byBareName[name]
			switch inGroup := slices.IndexFunc(sameName, func(other *job) bool { return other.group == j.group }); {
			case byFullName[name] != nil:
				j.waitFor(&byFullName[name].vertex)
			case inGroup >= 0:
				j.waitFor(&sameName[inGroup].vertex)
			case len(sameName) == 1:
				j.waitFor(&sameName[0].vertex)
			case len(sameName) > 1:
				w.report(j.dependencyField(i), "%d groups have a job %q; write its full name, such as %q", len(sameName), name, w.fullName(sameName[0]))
			case w.Name == "" && w.jobBySuffix(name) != nil:
				j.waitFor(&w.jobBySuffix(name).vertex)
			default:
				w.reportUnknown(&j.vertex, i, "job", all)
			}
		}
	}
	return all
}

func (w *Workflow) fullName(j *job) string { return w.Name + "-" + j.key }

// jobBySuffix gives the job whose group and name make up the longest end of a full name, or nil.
func (w *Workflow) jobBySuffix(name string) (found *job) {
	for _, j := range w.jobs {
		if strings.HasSuffix(name, "-"+j.key) && (found == nil || len(j.key) > len(found.key)) {
			found = j
		}
	}
	return found
}

func (v *vertex) dependencyField(i int) string {
	return fmt.Sprintf("%s.dependencies[%d].name", v.field, i)
}

func (w *Workflow) reportUnknown(v *vertex, i int, noun string, known []*vertex) {
	name, suggestion := v.Dependencies[i].Name, ""
	if !w.problems.Full() {
		var names []string
		for _, other := range known {
			names = append(names, other.Name)
		}
		suggestion = strict.Suggest(name, names)
	}
	w.report(v.dependencyField(i), "there is no %s %q; %s", noun, name, suggestion)
}

// linkInOrder has each item that is not parallel wait for all earlier ones.
func linkInOrder(items []*vertex) {
	lastInOrder := 0
	for i, item := range items {
		if !item.Parallel {
			item.after, lastInOrder = slices.Clone(items[lastInOrder:i]), i
		}
	}
}

func (v *vertex) waitFor(other *vertex) {
	if !slices.Contains(v.after, other) {
		v.after = append(v.after, other)
	}
}

// spreadGroupEdges has the first jobs of each group wait for the last jobs of the groups before it.
func (w *Workflow) spreadGroupEdges() {
	groupOf := map[*vertex]*group{}
	for _, j := range w.jobs {
		groupOf[&j.vertex] = j.group
	}
	follows, isFollowed := map[*vertex]bool{}, map[*vertex]bool{}
	for _, j := range w.jobs {
		for _, other := range j.after {
			if groupOf[other] == j.group {
				follows[&j.vertex], isFollowed[other] = true, true
			}
		}
	}
	lastJobs := map[*vertex][]*vertex{}
	for _, j := range w.jobs {
		if !isFollowed[&j.vertex] {
			lastJobs[&j.group.vertex] = append(lastJobs[&j.group.vertex], &j.vertex)
		}
	}
	ends := map[*vertex][]*vertex{}
	for _, g := range w.groups {
		var awaited []*vertex
		for _, earlier := range g.after {
			if ends[earlier] == nil {
				ends[earlier] = w.barrierFor(earlier.key+".end", lastJobs[earlier])
			}
			awaited = append(awaited, ends[earlier]...)
		}
		if len(g.jobs) > 1 {
			awaited = w.barrierFor(g.key+".start", awaited)
		}
		for _, j := range g.jobs {
			if follows[&j.vertex] {
				continue
			}
			own := j.after
			for _, other := range awaited {
				if !slices.Contains(own, other) {
					j.after = append(j.after, other)
				}
			}
		}
	}
}

// maxDirectEdges keeps barriers, which show among the jobs, out of all but wide workflows.
const maxDirectEdges = 50

// barrierFor stands a barrier in for many vertices, or two wide groups would need an edge for each pair of jobs.
// No job's key has a dot.
func (w *Workflow) barrierFor(key string, many []*vertex) []*vertex {
	if len(many) <= maxDirectEdges {
		return many
	}
	barrier := &vertex{Item: &v1beta1.Item{}, key: key, after: many}
	w.barriers = append(w.barriers, barrier)
	return []*vertex{barrier}
}

// checkCycles reports the first cycle.
func (w *Workflow) checkCycles(all []*vertex) {
	var trail []*vertex
	onTrail, cleared := map[*vertex]bool{}, map[*vertex]bool{}
	var reachesCycle func(*vertex) bool
	reachesCycle = func(v *vertex) bool {
		if cleared[v] {
			return false
		}
		if trail = append(trail, v); onTrail[v] {
			return true
		}
		onTrail[v] = true
		if slices.ContainsFunc(v.after, reachesCycle) {
			return true
		}
		trail, cleared[v] = trail[:len(trail)-1], true
		return false
	}
	if !slices.ContainsFunc(all, reachesCycle) {
		return
	}
	cycle := trail[slices.Index(trail, trail[len(trail)-1]):]
	var names []string
	for _, v := range cycle {
		names = append(names, v.key)
	}
	blamed := cycle[max(0, slices.IndexFunc(cycle, func(v *vertex) bool { return len(v.Dependencies) > 0 }))]
	w.report(blamed.field+".dependencies", "a cycle: %s; drop a dependency, or set parallel: true where the order of the list causes the wait",
		strings.Join(names, " waits for "))
}
