package graph

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/argument"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// This file has what http and resource share. Each is a Task of one step, in which the agent makes the request.

func (t *task) isRequest() bool { return t.HTTP != nil || t.Resource != nil }

// requestStep is that step. small and large name its results.
type requestStep struct {
	command      string
	args         []string
	env          []corev1.EnvVar
	small, large []string
}

func newRequestStep[T any](command string, instruction T) (requestStep, error) {
	args, err := argument.Encode(instruction)
	return requestStep{command: command, args: args}, err
}

func (e *evaluator) request(in inputs) (plan.Body, error) {
	field, evaluate := "http", e.httpStep
	if e.task.Resource != nil {
		field, evaluate = "resource", e.resourceStep
	}
	step, err := evaluate()
	if err != nil {
		return nil, fmt.Errorf("%s.%w", field, err)
	}
	resources, err := e.resources()
	spec := &tektonv1.TaskSpec{Steps: []tektonv1.Step{{
		Name: step.command, Image: e.source.Settings.TransferImage, ImagePullPolicy: corev1.PullIfNotPresent, Env: step.env,
		Command: []string{data.Transfer}, Args: append([]string{step.command}, step.args...), SecurityContext: restricted(in.podTemplate),
	}}}
	for _, name := range slices.Concat(step.small, step.large, []string{data.ErrorResult}) {
		spec.Results = append(spec.Results, tektonv1.TaskResult{Name: name, Type: tektonv1.ResultsTypeString})
	}
	// No link reaches another cluster, so there the results must fit in Tekton's 4 KiB.
	if in.pool = (plan.Pool{}); len(step.large) > 0 && !in.isRemote() {
		in.data = &agentstep.Task{LargeResults: step.large}
	}
	taskDef := newTaskDefinition(spec, nil, nil)
	return compile.WithResumedRun(e.source, e.resumeKey, func(resumed compile.Identity) plan.Body {
		in := in
		in.resumed = resumed.UID
		return e.withData(in, func(in inputs) plan.Body { return e.taskRunOf(in, resources, taskDef, nil) })
	}), err
}

// restricted returns the security context of a step that has Weft's image.
func restricted(template *pod.Template) *corev1.SecurityContext {
	ofPod := cmp.Or(cmp.Or(template, &pod.Template{}).SecurityContext, &corev1.PodSecurityContext{})
	return agentstep.Restricted(ofPod, ofPod.RunAsUser == nil || *ofPod.RunAsUser != 0)
}

func (e *evaluator) requestLimits() data.RequestLimits {
	return data.RequestLimits{CELCost: e.source.Settings.MaxCELCost, ValueBytes: e.source.Settings.MaxValueBytes}
}

// forAgent returns an expression with the values that it reads, and no others, so that only those are in the fingerprint.
func (e *evaluator) forAgent(source string) (expression data.Expression, err error) {
	if source == "" {
		return expression, nil
	}
	program, all := e.def.programs[source], e.variables()
	expression = data.Expression{Source: source, Variables: map[string]plan.Value{}, Quoted: map[string]string{}}
	for _, use := range program.Uses {
		if err := e.gapIn(use); err != nil {
			return expression, err
		}
		value, known := all[use.Part(0)]
		switch field, has := value.Fields[use.Part(1)]; {
		case !known:
		case use.Part(0) == "params" && has:
			read := map[string]plan.Value{use.Part(1): field}
			maps.Copy(read, expression.Variables["params"].Fields)
			expression.Variables["params"] = plan.MapOf(read)
		default:
			expression.Variables[use.Part(0)] = value
		}
	}
	for _, reference := range program.Quoted {
		if expression.Quoted[reference.Source], err = e.expander().Text(reference.Source); err != nil {
			return expression, err
		}
	}
	return expression, nil
}

// celKey is the one key of an object in a manifest or a body that stands for an expression's value.
const celKey = "$cel"

// expandData fills in a manifest or a body. Values become parts of the tree, so none is ever read as YAML, or as a reference.
func (e *evaluator) expandData(tree plan.Value) (plan.Value, error) {
	room := e.source.Settings.MaxValueBytes
	var expand func(plan.Value) (plan.Value, error)
	expand = func(node plan.Value) (value plan.Value, err error) {
		switch source, computed := node.Fields[celKey]; {
		case computed:
			value, err = e.eval(source.Text, nil)
		case node.Kind == plan.Map:
			value = plan.MapOf(map[string]plan.Value{})
			for _, key := range slices.Sorted(maps.Keys(node.Fields)) {
				if value.Fields[key], err = expand(node.Fields[key]); err != nil {
					break
				}
			}
			return value, err
		case node.Kind == plan.List:
			value = plan.ListOf([]plan.Value{})
			for _, written := range node.Items {
				item, err := expand(written)
				if err != nil {
					return value, err
				}
				if r, whole := expr.Whole(written.Text); whole && r.Star && item.Kind == plan.List {
					value.Items = append(value.Items, item.Items...)
				} else {
					value.Items = append(value.Items, item)
				}
			}
			return value, nil
		default:
			value, err = e.expander().Value(node)
		}
		if room -= value.Size(); err == nil && room < 0 {
			err = &expr.LimitError{Message: fmt.Sprintf("it is larger than max-value-bytes (%d); pass large data as files", e.source.Settings.MaxValueBytes)}
		}
		return value, err
	}
	return expand(tree)
}
