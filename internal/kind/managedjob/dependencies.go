package managedjob

import (
	"fmt"
	"slices"
	"strings"

	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/cycle"
)

// link resolves the dependencies, so that each job lists the jobs that it waits for. Where the order of a list makes c wait for
// b and b for a, it leaves out the edge from c to a.
func (w *Workflow) link() {
	groups := w.linkGroups()
	jobs := w.linkJobs()
	w.checkCycles(groups)
	if len(w.problems) > 0 {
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

// jobBySuffix resolves a job's full name when the workflow's name is not known. It returns the job whose "group-job" is the
// longest suffix of name, or nil.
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

// linkInOrder makes each item that is not parallel wait for all earlier ones.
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

// checkCycles reports the first cycle.
func (w *Workflow) checkCycles(all []*vertex) {
	found := cycle.Find(all, func(v *vertex) []*vertex { return v.after })
	if found == nil {
		return
	}
	var names []string
	for _, v := range found {
		names = append(names, v.key)
	}
	// Point at an item that has dependencies to edit, if the cycle contains one.
	blamed := found[max(0, slices.IndexFunc(found, func(v *vertex) bool { return len(v.Dependencies) > 0 }))]
	w.report(blamed.field+".dependencies", "a cycle: %s; drop a dependency, or set parallel: true where the order of the list causes the wait",
		strings.Join(names, " waits for "))
}
