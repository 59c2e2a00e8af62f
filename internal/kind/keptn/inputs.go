package keptn

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// inputs is what a run adds to its definition, as a KeptnTask would.
type inputs struct {
	parameters map[string]string
	secret     string
	// context contains the text fields of KEPTN_CONTEXT.
	context     map[string]string
	metadata    map[string]string
	traceparent string
}

func inputsOf(source *compile.Source) (inputs, error) {
	in := inputs{
		parameters: map[string]string{}, metadata: map[string]string{},
		context: defaultContext(source), traceparent: source.ParentTrace["traceparent"],
	}
	if len(source.Spec.Workspaces) > 0 {
		return in, errors.New("a KeptnTaskDefinition mounts no workspaces; remove them from the task")
	}
	objects := map[string]map[string]string{"parameters": in.parameters, "metadata": in.metadata}
	for _, param := range children.Params(source.Spec.Params) {
		value := children.FromTekton(param.Value)
		_, inContext := in.context[param.Name]
		switch object := objects[param.Name]; {
		case object != nil:
			value = expr.Structured(value)
			if value.Kind != plan.Map {
				return in, fmt.Errorf("param %q is %s; write an object", param.Name, expr.Excerpt(value))
			}
			for key, field := range value.Fields {
				object[key] = field.String()
			}
		case !inContext && param.Name != "secret":
			in.parameters[param.Name] = value.String()
		case value.Kind != plan.String:
			return in, fmt.Errorf("param %q is %s; write text", param.Name, expr.Excerpt(value))
		case inContext:
			in.context[param.Name] = value.Text
		default:
			in.secret = value.Text
		}
	}
	return in, nil
}

// defaultContext fills KEPTN_CONTEXT from the labels and annotations that Keptn reads on a workload. They reach the run because
// Tekton copies those of a PipelineRun to its CustomRuns.
func defaultContext(source *compile.Source) map[string]string {
	workloadKey := func(keptn, kubernetes string) string {
		keptn, kubernetes = "keptn.sh/"+keptn, "app.kubernetes.io/"+kubernetes
		return cmp.Or(source.Annotations[keptn], source.Labels[keptn], source.Annotations[kubernetes], source.Labels[kubernetes])
	}
	taskType := "pre"
	if source.Labels[tekton.MemberOfLabelKey] == tektonv1.PipelineFinallyTasks {
		taskType = "post"
	}
	return map[string]string{
		"appName":         cmp.Or(workloadKey("app", "part-of"), source.Labels[tekton.PipelineLabelKey]),
		"appVersion":      workloadKey("version", "version"),
		"workloadName":    cmp.Or(workloadKey("workload", "name"), source.Labels[tekton.PipelineTaskLabelKey]),
		"workloadVersion": workloadKey("version", "version"),
		"taskType":        taskType,
		"objectType":      "Workload",
	}
}

// keptnContext returns the value of KEPTN_CONTEXT.
func (in inputs) keptnContext() string {
	context, metadata := objectOf(in.context), map[string]string{}
	if in.traceparent != "" {
		metadata["traceparent"] = in.traceparent
	}
	maps.Copy(metadata, in.metadata)
	if len(metadata) > 0 {
		context.Fields["metadata"] = objectOf(metadata)
	}
	return escapedJSON(context)
}

func objectOf(texts map[string]string) plan.Value {
	fields := make(map[string]plan.Value, len(texts))
	for key, text := range texts {
		fields[key] = plan.Text(text)
	}
	return plan.MapOf(fields)
}

// escapedJSON returns JSON with each $ escaped, so that neither Tekton nor the kubelet expands a $(...) in it.
func escapedJSON(value plan.Value) string { return strings.ReplaceAll(value.JSON(), "$", `\u0024`) }
