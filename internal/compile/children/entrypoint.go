package children

import (
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
)

// WithEntrypoint gives the args of a TaskRun's only step their Kubernetes meaning: they replace the image's CMD.
// Left to itself, Tekton would add them to the CMD of an image that has no ENTRYPOINT.
func WithEntrypoint(source *compile.Source, spec tektonv1.TaskRunSpec, then func(tektonv1.TaskRunSpec) plan.Body) plan.Body {
	written := spec.TaskSpec.Steps[0]
	if len(written.Command) > 0 || len(written.Args) == 0 || source.Preview != nil {
		return then(spec)
	}
	image := compile.PodImage(written.Image, spec.ServiceAccountName, spec.PodTemplate)
	// A Keptn run that began under compiler version 2 never asked, and its TaskRun has the args as they were written.
	return compile.ImageLookup.ReadOr(image, func() plan.Body { return then(spec) }, func(answer compile.ImageAnswer) plan.Body {
		resolved := spec.DeepCopy()
		step := &resolved.TaskSpec.Steps[0]
		for _, word := range answer.Config.Entrypoint {
			// The kubelet expands $(NAME) and $$ in a command, but not in an image's own entrypoint.
			step.Command = append(step.Command, strings.ReplaceAll(word, "$", "$$"))
		}
		if len(step.Command) == 0 {
			step.Command, step.Args = step.Args[:1], step.Args[1:]
		}
		return then(*resolved)
	})
}
