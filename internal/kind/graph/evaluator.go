package graph

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// evaluator is all that references and CEL can see in one attempt of one task.
type evaluator struct {
	*frame
	inherited
	// task is nil for the graph's own fields.
	task  *task
	tries plan.Tries
	*observed
	iteration *iteration
}

type iteration struct {
	index int
	item  plan.Value
}

func (f *frame) evaluator() *evaluator {
	return &evaluator{frame: f, inherited: f.inherited, observed: &observed{}}
}

func (e *evaluator) expander() expr.Expander {
	return expr.Expander{Lookup: e.lookup, MaxBytes: e.source.Settings.MaxValueBytes}
}

func (e *evaluator) lookup(r expr.Reference) (plan.Value, error) {
	if e.standsIn(r) {
		return plan.Text(standIn), nil
	}
	switch r.Part(0) {
	case "params":
		value, set := e.params[r.Part(1)]
		if !set {
			return plan.Value{}, fmt.Errorf("%s: %w", r.Source, errUnsetParam)
		}
		return r.Select(value, 2)
	case "tasks", "finally":
		return e.lookupTask(r)
	case "context":
		return e.lookupContext(strings.Join(r.Path[1:], "."))
	case "workspaces":
		if _, bound := e.workspaces[r.Part(1)]; r.Part(2) == "bound" {
			return plan.Text(strconv.FormatBool(bound)), nil
		}
	case "item":
		return r.Select(e.iteration.item, 1)
	case "index":
		return r.Select(plan.Int(int64(e.iteration.index)), 1)
	}
	return plan.Value{}, expr.ErrForeign
}

func (e *evaluator) lookupContext(name string) (plan.Value, error) {
	source := e.source
	switch {
	case name == "pipeline.name":
		return plan.Text(e.name), nil
	case name == "pipelineRun.name":
		return plan.Text(cmp.Or(source.Labels[tekton.PipelineRunLabelKey], source.Name)), nil
	case name == "pipelineRun.uid":
		return plan.Text(cmp.Or(source.Labels[tekton.PipelineRunUIDLabelKey], string(source.UID))), nil
	case name == "pipelineRun.namespace":
		return plan.Text(source.Namespace), nil
	case name == "graph.stopReason":
		return plan.Text(e.stopReason), nil
	case name == "pipelineTask.retries" && e.task != nil:
		return plan.Text(strconv.Itoa(e.task.Retries)), nil
	case name == "task.retry-count" && e.task != nil:
		return plan.Text(strconv.Itoa(e.tries.Failed)), nil
	default:
		return plan.Value{}, expr.ErrForeign
	}
}

// eval runs one of the definition's expressions, with extra variables beside the usual ones.
func (e *evaluator) eval(source string, extra map[string]plan.Value) (plan.Value, error) {
	variables := map[string]plan.Value{"params": plan.MapOf(e.params), "tasks": plan.MapOf(e.forCEL)}
	if e.iteration != nil {
		variables["item"], variables["index"] = e.iteration.item, plan.Int(int64(e.iteration.index))
	}
	maps.Copy(variables, extra)
	program := e.def.programs[source]
	if e.standsIn(program.Uses...) || e.standsIn(program.Quoted...) {
		return plan.Text(standIn), nil
	}
	for _, use := range program.Uses {
		if gap := e.gapIn(use); gap != nil {
			return plan.Value{}, gap
		}
	}
	value, err := program.Eval(variables, e.expander(), e.limits())
	if err == nil {
		return value, nil
	}
	// CEL says only "no such key", so look for the result that it lacked.
	for _, use := range program.Uses {
		if use.Part(0) == "tasks" && use.Part(2) == "results" && use.Part(3) != "" && strings.HasSuffix(err.Error(), "no such key: "+use.Part(3)) {
			if _, missing := e.result(use.Part(1), use.Part(3)); missing != nil {
				return value, missing
			}
		}
	}
	return value, err
}

func (e *evaluator) condition(source string, extra map[string]plan.Value) (bool, error) {
	value, err := e.eval(source, extra)
	if err == nil && (value.Kind != plan.Literal || value.Text != "true" && value.Text != "false") {
		err = fmt.Errorf("the expression gives %s; make it give true or false", expr.Excerpt(value))
	}
	return value.Text == "true", err
}

// valueOrCEL computes a param or a result, as one of Tekton's three types.
func (e *evaluator) valueOrCEL(literal *tektonv1.ParamValue, source string) (plan.Value, error) {
	if literal != nil {
		value, err := e.expander().Param(children.FromTekton(*literal))
		return children.FromTekton(children.ToTekton(value)), err
	}
	value, err := e.eval(source, nil)
	if children.IsTextList(value) {
		return value, err
	}
	return plan.Text(value.String()), err
}

func (e *evaluator) expandStrings(texts []string) ([]string, error) {
	list, err := e.expander().Value(children.FromTekton(tektonv1.ParamValue{Type: tektonv1.ParamTypeArray, ArrayVal: texts}))
	return children.ToTekton(list).ArrayVal, err
}

// expanded gives a copy of an API value with its references replaced.
func expanded[T any](expander expr.Expander, field string, value *T) (*T, error) {
	return fromTree[T](expander, field, treeOf(value))
}

func fromTree[T any](expander expr.Expander, field string, tree plan.Value) (*T, error) {
	var out *T
	tree, err := expander.Value(tree)
	if err == nil {
		err = json.Unmarshal([]byte(tree.JSON()), &out)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	return out, nil
}
