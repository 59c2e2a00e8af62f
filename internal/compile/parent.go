package compile

import (
	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PipelineRunOf returns the PipelineRun that a run is a task of, or nil.
func PipelineRunOf(run metav1.Object) *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(run); owner != nil && owner.Kind == tekton.PipelineRunControllerName {
		return owner
	}
	return nil
}
