package kfptask

import (
	"fmt"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/kind/kfp/ir"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
)

// driverSuffix is appended to a DAG's name to form the name of its pipeline task.
const driverSuffix = "-dag-driver"

// Layout maps the tasks of a KFP pipeline to the tasks of the Tekton pipeline that was generated from it.
type Layout struct{ tasks []layoutTask }

type layoutTask struct {
	*Params
	name, kind string
	after      []string
	isFinally  bool
}

// LayoutOf reads a pipeline whose params are filled in, as in a PipelineRun's status.
func LayoutOf(spec *tektonv1.PipelineSpec) Layout {
	var layout Layout
	for i, task := range slices.Concat(spec.Tasks, spec.Finally) {
		m := layoutTask{name: task.Name, after: task.Deps(), isFinally: i >= len(spec.Tasks)}
		m.Params, _ = Read(task.Params) // that task reports its own errors, and unresolved result references are expected here
		if task.TaskRef != nil {
			m.kind = string(task.TaskRef.Kind)
		} else if task.TaskSpec != nil {
			m.kind = task.TaskSpec.Kind
		}
		layout.tasks = append(layout.tasks, m)
	}
	return layout
}

// Reference returns the result reference through which other tasks receive the ID of the DAG that a pipeline task opens.
func Reference(pipelineTask string) string {
	return fmt.Sprintf("$(tasks.%s.results.%s)", pipelineTask, ResultID)
}

func (m layoutTask) isTask() bool { return m.kind == Kind && (m.Type == Container || m.Type == DAG) }

func (m layoutTask) isNamedFor(key string) bool { return m.name == key || m.name == key+driverSuffix }

// Task returns the pipeline task for a key in a DAG. parents lists the forms that the DAG's ID may take in a task's params. The
// params have only the task's display name, so entry, the DAG's definition of the task, is used to match it if it is not nil.
func (l Layout) Task(parents []string, key string, entry *ir.Task) (name string) {
	for _, m := range l.tasks {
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
	for _, m := range l.tasks {
		if m.kind == kfptekton.KindPipelineLoop && m.Type == DAG && slices.Contains(parents, m.Parent) {
			return m.name
		}
	}
	return ""
}

// DependsOn reports whether a pipeline task waits for another, directly or not, through its order or its inputs.
func (l Layout) DependsOn(task, other string) bool {
	seen := map[string]bool{}
	for queue := []string{task}; len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; name == other {
			return true
		} else if !seen[name] {
			seen[name] = true
			queue = append(queue, l.dependencies(name)...)
		}
	}
	return false
}

func (l Layout) dependencies(name string) []string {
	at := slices.IndexFunc(l.tasks, func(m layoutTask) bool { return m.name == name })
	if at < 0 {
		return nil
	}
	m := l.tasks[at]
	needs, producers := slices.Clone(m.after), m.Producers()
	for _, other := range l.tasks {
		produces := func(key string) bool { return other.isNamedFor(key) || other.Task.Info.Name == key }
		switch {
		case m.isTask() && other.isTask() && other.Parent == m.Parent && slices.ContainsFunc(producers, produces):
			needs = append(needs, l.withDescendants(other.name, map[string]bool{})...)
		case m.isFinally && !other.isFinally:
			needs = append(needs, other.name)
		}
	}
	return needs
}

// withDescendants returns a task's name and, if it opens a DAG, the names of all tasks nested in that DAG.
func (l Layout) withDescendants(name string, seen map[string]bool) []string {
	names, reference := []string{name}, Reference(name)
	seen[name] = true
	for _, m := range l.tasks {
		if m.Parent == reference && m.Type != Publisher && !seen[m.name] {
			names = append(names, l.withDescendants(m.name, seen)...)
		}
	}
	return names
}
