package graph

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// propagation writes the graph's values into a Task's steps, as Tekton does for an embedded Task.
type propagation struct {
	*evaluator
	taskDef *taskDefinition
	run     *tektonv1.TaskRunSpec
	escaped int
}

func (p *propagation) apply() error {
	p.run.TaskSpec = p.taskDef.spec
	if !slices.ContainsFunc(p.taskDef.references, func(r expr.Reference) bool {
		_, err := p.find(r)
		return !errors.Is(err, expr.ErrForeign)
	}) {
		return nil
	}
	expander := p.expander()
	expander.Lookup = func(r expr.Reference) (plan.Value, error) {
		value, err := p.find(r)
		return p.escape(value), err
	}
	spec, err := fromTree[tektonv1.TaskSpec](expander, "taskSpec", p.taskDef.template)
	if err != nil {
		return err
	}
	whole := p.taskDef.spec
	spec.Params, spec.Results, spec.DisplayName, spec.Description = whole.Params, whole.Results, whole.DisplayName, whole.Description
	p.run.TaskSpec = spec
	return nil
}

// find returns the graph's value for a reference in a step, or expr.ErrForeign for one that is left to Tekton.
func (p *propagation) find(r expr.Reference) (plan.Value, error) {
	root, name := r.Part(0), r.Part(1)
	_, inGraph := p.params[name]
	switch {
	case root == "context" && name == "task" && r.Part(2) == "name" && p.taskDef.name != "":
		return plan.Text(p.taskDef.name), nil
	// Each attempt is a new TaskRun, so Tekton would always replace $(context.task.retry-count) with 0.
	case root == "context" && name == "task":
	case p.taskDef.name != "":
		return plan.Value{}, expr.ErrForeign
	case root == "context", root == "tasks":
	case root == "params" && inGraph && !p.passed(name, r.Part(2)):
	case root == "workspaces" && !p.task.bindsWorkspace(name) && p.declaresWorkspace(name):
	default:
		return plan.Value{}, expr.ErrForeign
	}
	return p.lookup(r)
}

// passed reports whether the TaskRun has its own value for a param. If that is an object without the key, the graph's param is
// used instead.
func (p *propagation) passed(name, key string) bool {
	return slices.ContainsFunc(p.run.Params, func(param tektonv1.Param) bool {
		_, hasKey := param.Value.ObjectVal[key]
		return param.Name == name && (param.Value.Type != tektonv1.ParamTypeObject || key == "" || hasKey)
	})
}

func (p *propagation) declaresWorkspace(name string) bool {
	return slices.ContainsFunc(p.def.Workspaces, func(w tektonv1.PipelineWorkspaceDeclaration) bool { return w.Name == name })
}

// escape moves text that contains "$(" into an extra param, and returns a reference to that. If the text were written into the
// step, Tekton would expand it as a reference.
func (p *propagation) escape(value plan.Value) plan.Value {
	switch {
	case value.Kind == plan.List:
		items := make([]plan.Value, len(value.Items))
		for i, item := range value.Items {
			items[i] = p.escape(item)
		}
		return plan.ListOf(items)
	case strings.Contains(value.String(), "$("):
		name := "weft-text-" + strconv.Itoa(p.escaped)
		p.escaped++
		p.run.Params = append(p.run.Params, tektonv1.Param{Name: name, Value: children.ToTekton(plan.Text(value.String()))})
		return plan.Text("$(params." + name + ")")
	default:
		return value
	}
}
