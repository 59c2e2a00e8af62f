package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// KindKFPPipeline is the kind of a KFPPipeline.
const KindKFPPipeline = "KFPPipeline"

// KFPPipeline is a Kubeflow pipeline, as the KFP SDK compiled it.
// Run one by naming it in a pipeline task's taskRef, a CustomRun's customRef or a RunConfiguration.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:resource:categories=weft
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=.status.version
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
type KFPPipeline struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the compiled pipeline. A run uses it as it was when the run started.
	Spec KFPPipelineSpec `json:"spec"`
	// Status says whether it can run.
	// +optional
	Status KFPPipelineStatus `json:"status,omitzero"`
}

// KFPPipelineList is a list of KFPPipelines.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type KFPPipelineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []KFPPipeline `json:"items"`
}

// KFPPipelineStatus is the result of checking one generation of the spec.
type KFPPipelineStatus struct {
	// ObservedGeneration is the generation that was checked.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Version is a hash of the spec's content.
	Version string `json:"version,omitempty"`
	// Conditions contains Ready. Where that is False, its message lists what is wrong or not supported.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ConditionReady is the type of the condition of a KFPPipeline and of a RunConfiguration.
const ConditionReady = "Ready"

// KFPPipelineSpec contains the documents of a file that the KFP SDK compiled.
type KFPPipelineSpec struct {
	// PipelineSpec is the first document: the IR, of schema 2.1.0.
	// +kubebuilder:pruning:PreserveUnknownFields
	PipelineSpec runtime.RawExtension `json:"pipelineSpec"`
	// PlatformSpec is the second document, if there is one.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	PlatformSpec *runtime.RawExtension `json:"platformSpec,omitempty"`
	// PipelineRoot replaces the IR's defaultPipelineRoot: an s3://, minio:// or gs:// URI.
	// +optional
	PipelineRoot string `json:"pipelineRoot,omitempty"`
	// Workers runs the components in at most this many pods, each of which takes one after another. Components in a
	// worker share its container. By default each has a pod of its own.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Workers int `json:"workers,omitempty"`
}
