package pipeline

import (
	"cmp"
	"fmt"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/embedding"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// ExtrasAnnotation contains Extras, as JSON.
const ExtrasAnnotation = weft.GroupName + "/pipeline-run-extras"

// Extras contains the fields of a PipelineRun that CustomRunFor must pass on, and that a CustomRun has no field for.
type Extras struct {
	Timeouts     *tektonv1.TimeoutFields        `json:"timeouts,omitempty"`
	TaskRunSpecs []tektonv1.PipelineTaskRunSpec `json:"taskRunSpecs,omitempty"`
	PodTemplate  *pod.Template                  `json:"podTemplate,omitempty"`
}

// CheckRemote lists the reasons why a PipelineRun cannot run on another cluster. It does not check the definitions that it names.
func CheckRemote(spec tektonv1.PipelineRunSpec) compile.Problems {
	var problems compile.Problems
	for i, binding := range spec.Workspaces {
		// A volumeClaimTemplate is fine: the other cluster creates the PersistentVolumeClaim, and all the tasks run there.
		if binding.PersistentVolumeClaim != nil {
			problems = append(problems, compile.Problem{
				Field: fmt.Sprintf("workspaces[%d]", i), Message: fmt.Sprintf("workspace %q %s", binding.Name, embedding.NoClaim),
			})
		}
	}
	if ref := spec.PipelineRef; ref != nil && ref.Resolver != "" {
		problems = append(problems, compile.Problem{Field: "pipelineRef.resolver", Message: embedding.NoResolver})
	}
	if spec.PipelineSpec != nil {
		for _, problem := range embedding.CheckPipeline(spec.PipelineSpec) {
			problem.Field = "pipelineSpec." + problem.Field
			problems = append(problems, problem)
		}
	}
	return problems
}

// remoteBody returns the body that runs the PipelineRun on another cluster, with its Pipeline and Tasks embedded.
func remoteBody(source *compile.Source, spec tektonv1.PipelineRunSpec, target plan.Target) plan.Body {
	var extras Extras
	if problems := strict.Decode([]byte(source.Annotations[ExtrasAnnotation]), &extras); len(problems) > 0 {
		return problems.Outcome("the annotation " + ExtrasAnnotation)
	}
	spec.Timeouts, spec.TaskRunSpecs = cmp.Or(extras.Timeouts, spec.Timeouts), extras.TaskRunSpecs
	spec.TaskRunTemplate.PodTemplate = cmp.Or(extras.PodTemplate, spec.TaskRunTemplate.PodTemplate)
	if problems := CheckRemote(spec); len(problems) > 0 {
		return problems.Outcome("the PipelineRun")
	}
	name := ""
	if spec.PipelineRef != nil {
		name = spec.PipelineRef.Name
	}
	return embedding.Library{}.Pipeline(name, spec.PipelineSpec, func(embedded *tektonv1.PipelineSpec, own children.Metadata) plan.Body {
		spec := spec
		spec.PipelineRef, spec.PipelineSpec = nil, embedded
		child := children.Send(childOf(source, spec, own), target)
		return fingerprint.Offer(source, child, spec.Workspaces, plan.Reusable{Then: children.Inherit(source, child, children.Options{})})
	})
}
