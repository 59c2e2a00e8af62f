package descriptor

import (
	"fmt"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"k8s.io/utils/ptr"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/kind/pipeline"
	"weft.dev/weft/pkg/apis/weft"
)

// checkRemotePipelineRun checks a PipelineRun whose managedBy asks Weft to send it to another cluster.
// Tekton ignores such a run, and without the label Weft does too, so nothing in the cluster would report a mistake.
func checkRemotePipelineRun(run *tektonv1.PipelineRun) (problems compile.Problems, applies bool) {
	if ptr.Deref(run.Spec.ManagedBy, "") != weft.RemoteManager {
		return nil, false
	}
	if _, labelled := run.Labels[weft.RemoteLabel]; !labelled {
		problems = append(problems, compile.Problem{
			Field: "metadata.labels", Message: fmt.Sprintf("%s is missing, so Weft will not see this PipelineRun; set it to \"true\"", weft.RemoteLabel),
		})
	}
	if _, err := pipeline.CustomRunFor(run); err != nil {
		problems = append(problems, compile.Problem{Field: "metadata.annotations", Message: err.Error()})
	}
	for _, problem := range pipeline.CheckRemote(run.Spec) {
		problem.Field = strings.TrimSuffix("spec."+problem.Field, ".")
		problems = append(problems, problem)
	}
	return problems, true
}
