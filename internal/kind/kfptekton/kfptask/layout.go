package kfptask

import (
	"fmt"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/kind/kfp/ir"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
)

// driverSuffix follows a DAG's name in that of its pipeline task.
const driverSuffix = "-dag-driver"

// Layout says which task of a pipeline stands for which task of the IR.
type Layout struct{ members []member }

type member struct {
	*Call
	name, kind string
	after      []string
	final      bool
}

// LayoutOf reads a pipeline whose params are filled in, as in a PipelineRun's status.
func LayoutOf(spec *tektonv1.PipelineSpec) Layout {
	var layout Layout
	for i, task := range slices.Concat(spec.Tasks, spec.Finally) {
		m := member{name: task.Name, after: task.Deps(), final: i >= len(spec.Tasks)}
		m.Call, _ = Read(task.Params) // a fault is that task's to report, and a reference to a result is none
		if task.TaskRef != nil {
			m.kind = string(task.TaskRef.Kind)
		} else if task.TaskSpec != nil {
			m.kind = task.TaskSpec.Kind
		}
		layout.members = append(layout.members, m)
	}
	return layout
}

// Reference is how the pipeline passes on the ID of the DAG that one of its tasks opens.
func Reference(pipelineTask string) string {
	return fmt.Sprintf("$(tasks.%s.results.%s)", pipelineTask, ResultID)
}

func (m member) isTask() bool { return m.kind == Kind && (m.Type == Container || m.Type == DAG) }

func (m member) isNamedFor(key string) bool { return m.name == key || m.name == key+driverSuffix }

// Task finds the pipeline task for a key of a DAG, whose ID is written in one of the given ways. A task
// carries only its display name, so the DAG's own entry, if there is one, says what to look for.
func (l Layout) Task(parents []string, key string, entry *ir.Task) (name string) {
	for _, m := range l.members {
		matches := m.Task.Info.Name == key
		if entry != nil {
			matches = m.Task.Info.Name == entry.Info.Name && m.Task.Component.Name == entry.Component.Name
		}
		if matches && m.isTask() && slices.Contains(parents, m.Parent) && (name == "" || m.isNamedFor(key)) {
			name = m.name
		}
	}
	return name
}

// Loop finds the PipelineLoop that runs a DAG's iterations.
func (l Layout) Loop(parents []string) string {
	for _, m := range l.members {
		if m.kind == kfptekton.KindPipelineLoop && m.Type == DAG && slices.Contains(parents, m.Parent) {
			return m.name
		}
	}
	return ""
}

// Awaits reports whether one pipeline task cannot end before another has, for its order or for its data.
func (l Layout) Awaits(task, other string) bool {
	seen := map[string]bool{}
	for queue := []string{task}; len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; name == other {
			return true
		} else if !seen[name] {
			seen[name] = true
			queue = append(queue, l.needs(name)...)
		}
	}
	return false
}

func (l Layout) needs(name string) []string {
	at := slices.IndexFunc(l.members, func(m member) bool { return m.name == name })
	if at < 0 {
		return nil
	}
	m := l.members[at]
	needs, producers := slices.Clone(m.after), m.Producers()
	for _, other := range l.members {
		produces := func(key string) bool { return other.isNamedFor(key) || other.Task.Info.Name == key }
		switch {
		case m.isTask() && other.isTask() && other.Parent == m.Parent && slices.ContainsFunc(producers, produces):
			needs = append(needs, l.whole(other.name, map[string]bool{})...)
		case m.final && !other.final:
			needs = append(needs, other.name)
		}
	}
	return needs
}

// whole names a task and, if it opens a DAG, all that is in it.
func (l Layout) whole(name string, seen map[string]bool) []string {
	names, reference := []string{name}, Reference(name)
	seen[name] = true
	for _, m := range l.members {
		if m.Parent == reference && m.Type != Publisher && !seen[m.name] {
			names = append(names, l.whole(m.name, seen)...)
		}
	}
	return names
}
