package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// KindKFPPipelineVersion is the kind of a KFPPipelineVersion.
const KindKFPPipelineVersion = "KFPPipelineVersion"

// KFPPipelineVersion is one version of a KFPPipeline. It is named PIPELINE.VERSION, and a run asks for it as PIPELINE:VERSION.
// The controller stores one for each valid spec. It deletes only those that it stored.
//
// +genclient
// +genclient:noStatus
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:resource:categories=weft
// +kubebuilder:printcolumn:name=Image,type=string,JSONPath=.spec.source.image
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
type KFPPipelineVersion struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec has the compiled pipeline, and the source that it was compiled from, if any.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a version does not change; store the edit under another name"
	// +kubebuilder:validation:XValidation:rule="has(self.pipelineSpec)",message="a version needs pipelineSpec; to compile from an image, apply a KFPPipeline"
	Spec KFPPipelineSpec `json:"spec"`
}

// KFPPipelineVersionList is a list of KFPPipelineVersions.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type KFPPipelineVersionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []KFPPipelineVersion `json:"items"`
}
