package compile

import (
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Inherited is what a run's children take from its parent, and a CustomRun has no field for.
type Inherited struct {
	// PipelineTimeout is the parent PipelineRun's timeouts.pipeline.
	PipelineTimeout *metav1.Duration `json:"pipelineTimeout,omitempty"`
	// Metadata and ComputeResources are those of the run's entry in the parent's taskRunSpecs.
	Metadata         v1beta1.PipelineTaskMetadata `json:"metadata,omitzero"`
	ComputeResources *corev1.ResourceRequirements `json:"computeResources,omitempty"`
	// Claims describes the PersistentVolumeClaims that the run was given or may name, by name.
	Claims map[string]ClaimUse `json:"claims,omitempty"`
	// DefaultAffinity is that of Tekton's default pod template, which Tekton leaves out of a template that has any.
	DefaultAffinity *corev1.Affinity `json:"defaultAffinity,omitempty"`
	// Isolated is set under coschedule: isolate-pipelinerun, which allows one PipelineRun on a node.
	Isolated bool `json:"isolated,omitempty"`
	// InFinally is set inside a Graph's finally, which goes on after the parent has deleted its affinity assistants.
	InFinally bool `json:"inFinally,omitempty"`
}

// ClaimUse is what decides the node of a pod that mounts a PersistentVolumeClaim.
type ClaimUse struct {
	// AccessModes is empty if the claim did not exist when it was read.
	AccessModes []corev1.PersistentVolumeAccessMode `json:"accessModes,omitempty"`
	// Assistant names the parent's affinity assistant that mounts the claim, if one does.
	Assistant string `json:"assistant,omitempty"`
}

// HasTektonDefaults reports whether the run's pod template includes Tekton's default one. That is so inside a PipelineRun,
// which is known by its PipelineTimeout.
func (i Inherited) HasTektonDefaults() bool { return i.PipelineTimeout != nil }
