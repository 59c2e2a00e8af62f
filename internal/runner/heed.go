package runner

import (
	"slices"
	"strings"
	"time"

	"weft.dev/weft/internal/child"
	"weft.dev/weft/internal/engine"
	"weft.dev/weft/internal/plan"
)

func (p *pass) heedProgress(progressed []string) {
	for _, name := range progressed {
		if t := p.state.live[name]; t != nil {
			if seen, cached := t.kind.Cached(p.run.Namespace, name); cached {
				p.glimpse(t, seen)
			}
		}
	}
}

// heed passes on what has ended inside a child: as news while it runs, and then with its outcome.
func (p *pass) heed(t *tracked, seen *child.Status) {
	var tasks []plan.Task
	known := map[string]bool{}
	for _, kind := range p.cluster.Children {
		for _, inner := range kind.OwnedBy(p.run.Namespace, seen.UID) {
			if inner.Done() {
				tasks, known[inner.Within.Task] = append(tasks, inner.AsTask()), true
			}
		}
	}
	// The informers of a PipelineRun and of its tasks do not keep in step.
	for _, task := range seen.Tasks {
		if !known[task.Name] {
			tasks = append(tasks, task)
		}
	}
	slices.SortFunc(tasks, func(a, b plan.Task) int { return strings.Compare(a.Name, b.Name) })
	if seen.Done() {
		seen.Outcome.Tasks = tasks
	} else if !slices.Equal(tasks, t.heeded) {
		t.heeded = tasks
		p.send(engine.Progressed{Child: t.Name, Tasks: tasks})
	}
}

// awaitsTasks holds back a child's failure until the informers show which of its tasks failed, as a Review may excuse some.
func (p *pass) awaitsTasks(t *tracked, seen child.Status) bool {
	// The wait is bounded, since the task may have been deleted.
	const patience = 10 * time.Second
	// With any other reason, Tekton may have ended the child before its tasks.
	byTask := seen.Outcome.Reason == plan.ReasonFailed && seen.Outcome.ChildReason == ""
	unseen := slices.ContainsFunc(seen.Outcome.Tasks, func(task plan.Task) bool { return task.State == "" })
	if !byTask || !unseen || seen.Deleted {
		return false
	}
	if t.tasksDue.IsZero() {
		t.tasksDue = p.now.Add(patience)
	}
	if !p.hold(t.tasksDue) {
		return false
	}
	p.auditBy(t.tasksDue)
	return true
}
