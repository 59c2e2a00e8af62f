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

// values is all that references and CEL can see in one attempt of one task.
type values struct {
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

func (f *frame) values() *values {
	return &values{frame: f, inherited: f.inherited, observed: &observed{}}
}

func (v *values) expander() expr.Expander {
	return expr.Expander{Lookup: v.lookup, MaxBytes: v.source.Settings.MaxValueBytes}
}

func (v *values) lookup(r expr.Reference) (plan.Value, error) {
	if v.standsIn(r) {
		return plan.Text(standIn), nil
	}
	switch r.Part(0) {
	case "params":
		value, set := v.params[r.Part(1)]
		if !set {
			return plan.Value{}, fmt.Errorf("%s: %w", r.Source, errUnsetParam)
		}
		return r.Select(value, 2)
	case "tasks", "finally":
		return v.lookupTask(r)
	case "context":
		return v.lookupContext(strings.Join(r.Path[1:], "."))
	case "workspaces":
		if _, bound := v.workspaces[r.Part(1)]; r.Part(2) == "bound" {
			return plan.Text(strconv.FormatBool(bound)), nil
		}
	case "item":
		return r.Select(v.iteration.item, 1)
	case "index":
		return r.Select(plan.Int(int64(v.iteration.index)), 1)
	}
	return plan.Value{}, expr.ErrForeign
}

func (v *values) lookupContext(name string) (plan.Value, error) {
	source := v.source
	switch {
	case name == "pipeline.name":
		return plan.Text(v.name), nil
	case name == "pipelineRun.name":
		return plan.Text(cmp.Or(source.Labels[tekton.PipelineRunLabelKey], source.Name)), nil
	case name == "pipelineRun.uid":
		return plan.Text(cmp.Or(source.Labels[tekton.PipelineRunUIDLabelKey], string(source.UID))), nil
	case name == "pipelineRun.namespace":
		return plan.Text(source.Namespace), nil
	case name == "graph.stopReason":
		return plan.Text(v.stopReason), nil
	case name == "pipelineTask.retries" && v.task != nil:
		return plan.Text(strconv.Itoa(v.task.Retries)), nil
	case name == "task.retry-count" && v.task != nil:
		return plan.Text(strconv.Itoa(v.tries.Failed)), nil
	default:
		return plan.Value{}, expr.ErrForeign
	}
}

// eval runs one of the definition's expressions, with extra variables beside the usual ones.
func (v *values) eval(source string, extra map[string]plan.Value) (plan.Value, error) {
	variables := map[string]plan.Value{"params": plan.MapOf(v.params), "tasks": plan.MapOf(v.forCEL)}
	if v.iteration != nil {
		variables["item"], variables["index"] = v.iteration.item, plan.Int(int64(v.iteration.index))
	}
	maps.Copy(variables, extra)
	program := v.def.programs[source]
	if v.standsIn(program.Uses...) || v.standsIn(program.Quoted...) {
		return plan.Text(standIn), nil
	}
	for _, use := range program.Uses {
		if gap := v.gapIn(use); gap != nil {
			return plan.Value{}, gap
		}
	}
	value, err := program.Eval(variables, v.expander(), v.limits())
	if err == nil {
		return value, nil
	}
	// CEL says only "no such key", so look for the result that it lacked.
	for _, use := range program.Uses {
		if use.Part(0) == "tasks" && use.Part(2) == "results" && use.Part(3) != "" && strings.HasSuffix(err.Error(), "no such key: "+use.Part(3)) {
			if _, missing := v.result(use.Part(1), use.Part(3)); missing != nil {
				return value, missing
			}
		}
	}
	return value, err
}

func (v *values) condition(source string, extra map[string]plan.Value) (bool, error) {
	value, err := v.eval(source, extra)
	if err == nil && (value.Kind != plan.Literal || value.Text != "true" && value.Text != "false") {
		err = fmt.Errorf("the expression gives %s; make it give true or false", expr.Excerpt(value))
	}
	return value.Text == "true", err
}

// valueOrCEL computes a param or a result, as one of Tekton's three types.
func (v *values) valueOrCEL(literal *tektonv1.ParamValue, source string) (plan.Value, error) {
	if literal != nil {
		value, err := v.expander().Param(children.FromTekton(*literal))
		return children.FromTekton(children.ToTekton(value)), err
	}
	value, err := v.eval(source, nil)
	if children.IsTextList(value) {
		return value, err
	}
	return plan.Text(value.String()), err
}

func (v *values) strings(texts []string) ([]string, error) {
	list, err := v.expander().Value(children.FromTekton(tektonv1.ParamValue{Type: tektonv1.ParamTypeArray, ArrayVal: texts}))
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
