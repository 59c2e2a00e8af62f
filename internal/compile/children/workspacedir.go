package children

import (
	"path"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/workspacedir"
	"weft.dev/weft/internal/core/plan"
)

// ExplainStep adds to the failure of a container, written for Kubernetes, what Tekton may have done to cause it.
func ExplainStep(step tektonv1.Step, outcome plan.Outcome) plan.Outcome {
	// The author's own mount hides the image's files in any pod.
	if slices.ContainsFunc(step.VolumeMounts, func(mount corev1.VolumeMount) bool { return path.Clean(mount.MountPath) == workspacedir.Path }) {
		return outcome
	}
	words := slices.Concat(step.Command, step.Args, []string{step.WorkingDir})
	for _, variable := range step.Env {
		words = append(words, variable.Value)
	}
	return workspacedir.Container{Words: words, UsesEntrypoint: len(step.Command) == 0}.Explain(outcome)
}
