package runner

import (
	"slices"
	"strings"

	"weft.dev/weft/internal/child"
	"weft.dev/weft/internal/engine"
	"weft.dev/weft/internal/plan"
)

// NotifyOfTask tells the runner that a task has ended inside one of its children. It reports whether that may matter.
func (r *Runner) NotifyOfTask(child string) bool {
	if !r.heeds.Load() {
		return false
	}
	r.inbox.mutex.Lock()
	defer r.inbox.mutex.Unlock()
	r.inbox.progressed = append(r.inbox.progressed, child)
	return true
}

func (p *pass) heedProgress() {
	p.inbox.mutex.Lock()
	progressed := p.inbox.progressed
	p.inbox.progressed = nil
	p.inbox.mutex.Unlock()
	for _, name := range progressed {
		if t := p.state.live[name]; t != nil {
			if seen, cached := t.kind.Cached(p.run.Namespace, name); cached {
				p.observe(t, seen)
			}
		}
	}
}

// heed passes on what has ended inside a child: as news while it runs, and then with its outcome.
func (p *pass) heed(t *tracked, seen *child.Status) {
	var tasks []plan.Task
	known := map[string]bool{}
	for _, kind := range p.cluster.Children {
		for _, inner := range kind.OwnedBy(seen.UID) {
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
	} else if len(tasks) != t.heeded {
		t.heeded = len(tasks)
		p.send(engine.Progressed{Child: t.Name, Tasks: tasks})
	}
}
