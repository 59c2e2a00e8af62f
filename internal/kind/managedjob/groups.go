package managedjob

import (
	"slices"

	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
)

// spreadGroupEdges turns dependencies between groups into dependencies between jobs: the first jobs of a group wait for the
// last jobs of each group that it depends on.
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

// maxDirectEdges is the number of vertices above which a barrier is used. It is high because users see barriers among the jobs.
const maxDirectEdges = 50

// barrierFor returns what to wait for in order to wait for all of many: many itself or, if it is large, one new barrier. A
// barrier is a node that runs nothing. Without it, two large groups would need an edge for each pair of jobs. Its key contains
// a dot, so it cannot be that of a job.
func (w *Workflow) barrierFor(key string, many []*vertex) []*vertex {
	if len(many) <= maxDirectEdges {
		return many
	}
	barrier := &vertex{Item: &v1beta1.Item{}, key: key, after: many}
	w.barriers = append(w.barriers, barrier)
	return []*vertex{barrier}
}
