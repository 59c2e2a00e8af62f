package graph

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"weft.dev/weft/internal/compile"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// evaluator evaluates the fields of one attempt of one task. It has everything that references and CEL can see there.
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

// lookup returns the value of a $(…) reference, or expr.ErrForeign for one that is not the graph's to replace.
func (e *evaluator) lookup(r expr.Reference) (plan.Value, error) {
	if unknown := e.unknownValues(r); len(unknown) > 0 {
		return e.noteUnknown(unknown), nil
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
	case compile.ConfigMapsVariable:
		if text, read := e.configMaps[configMapRequest(r)]; read {
			return r.Select(plan.Text(text), 3)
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
	case name == "graph.failures":
		return plan.Text(plan.ListOf(e.failures).JSON()), nil
	case name == "graph.startTime":
		return timeValue(source.Started), nil
	case strings.HasPrefix(name, "trigger."):
		trigger, err := source.Trigger()
		return plan.Text(trigger.Variables()[strings.TrimPrefix(name, "trigger.")]), err
	case name == "pipelineTask.retries" && e.task != nil:
		return plan.Text(strconv.Itoa(e.task.Retries)), nil
	case name == "task.retry-count" && e.task != nil:
		return plan.Text(strconv.Itoa(e.tries.Failed)), nil
	default:
		return plan.Value{}, expr.ErrForeign
	}
}

// variables returns those that every expression has.
func (e *evaluator) variables() map[string]plan.Value {
	variables := map[string]plan.Value{"params": plan.MapOf(e.params), "tasks": plan.MapOf(e.forCEL)}
	if e.iteration != nil {
		variables["item"], variables["index"] = e.iteration.item, plan.Int(int64(e.iteration.index))
	}
	return variables
}

// eval evaluates one of the definition's CEL expressions, with extra variables beside the usual ones.
func (e *evaluator) eval(source string, extra map[string]plan.Value) (plan.Value, error) {
	variables := e.variables()
	maps.Copy(variables, extra)
	program := e.def.programs[source]
	if unknown := e.unknownValues(program.Uses...); len(unknown) > 0 {
		return e.noteUnknown(unknown), nil
	}
	if unknown := e.unknownValues(program.Quoted...); len(unknown) > 0 {
		return e.noteUnknown(unknown), nil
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
	// CEL reports a missing result only as "no such key". Find which one it was, so that the caller can skip the task or name it.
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
	if err != nil {
		return false, err
	}
	return expr.AsBool(value)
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
