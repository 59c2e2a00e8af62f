// Package exithandler compiles kfp-tekton's ExitHandler: one child PipelineRun.
package exithandler

import (
	"fmt"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfptekton/subpipeline"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
)

// Check returns the problems in a spec.
func Check(data []byte) compile.Problems {
	_, problems := read(data)
	return problems
}

func read(data []byte) (spec kfptekton.ExitHandlerSpec, problems compile.Problems) {
	problems = subpipeline.Decode(data, &spec)
	if len(problems) > 0 {
		return spec, problems
	}
	return spec, subpipeline.Check(spec.Body)
}

// Compile implements compile.Compiler.
func Compile(source *compile.Source) func(plan.Tries) plan.Body {
	return func(plan.Tries) plan.Body {
		return source.ReadOwn(kfptekton.KindExitHandler, func(own compile.Definition, subject string) plan.Body {
			spec, problems := read(own.Spec.Raw)
			if len(problems) > 0 {
				return problems.Outcome(subject)
			}
			return subpipeline.Prepare(source, spec.Body, nil, func(template subpipeline.Template) plan.Body {
				template.NeverReuse = plan.CleanupAlwaysRuns
				return template.Body(plan.Child{Name: childName}, func(run *tektonv1.PipelineRun) {
					delete(run.Labels, tekton.MemberOfLabelKey)
					run.Spec.Params = children.Params(source.Spec.Params)
					run.Spec.TaskRunTemplate = tektonv1.PipelineTaskRunTemplate{
						ServiceAccountName: source.Spec.ServiceAccountName, PodTemplate: subpipeline.PodTemplate(source, spec.PodTemplate),
					}
					run.Spec.Timeouts = children.Timeouts(source, nil, nil)
				})
			})
		})
	}
}

// childName returns a name in kfp-tekton's format, eh-<uuid>.
func childName(_ int, digest string) string {
	return fmt.Sprintf("eh-%s-%s-%s-%s-%s", digest[:8], digest[8:12], digest[12:16], digest[16:20], digest[20:32])
}
