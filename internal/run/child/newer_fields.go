package child

import (
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/plan"
)

// createOptions has an older Tekton refuse a field that it would otherwise drop: hostUsers before v1.9, which would leave
// the pod without a user namespace, and the timeout in taskRunSpecs before v1.6.
func createOptions(object plan.Object) metav1.CreateOptions {
	hasNewerField := false
	switch run := object.(type) {
	case *tektonv1.TaskRun:
		hasNewerField = setsHostUsers(run.Spec.PodTemplate)
	case *tektonv1.PipelineRun:
		hasNewerField = setsHostUsers(run.Spec.TaskRunTemplate.PodTemplate) || slices.ContainsFunc(run.Spec.TaskRunSpecs, func(spec tektonv1.PipelineTaskRunSpec) bool {
			return spec.Timeout != nil || setsHostUsers(spec.PodTemplate)
		})
	}
	if hasNewerField {
		return metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict}
	}
	return metav1.CreateOptions{}
}

func setsHostUsers(template *pod.Template) bool { return template != nil && template.HostUsers != nil }
