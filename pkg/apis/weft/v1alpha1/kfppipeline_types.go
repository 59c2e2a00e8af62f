package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// KindKFPPipeline is the kind of a KFPPipeline.
const KindKFPPipeline = "KFPPipeline"

// KFPPipeline is a Kubeflow pipeline, as the KFP SDK compiled it or as source in an image.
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

	// Spec is the pipeline. A run uses it as it was when the run started.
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
	// Version is a hash of the spec's content. With a source, it is that of the last one that compiled.
	Version string `json:"version,omitempty"`
	// Versions are those that are stored as KFPPipelineVersions, the most recently used first.
	Versions []string `json:"versions,omitempty"`
	// Conditions contains Ready. Where that is False, its message lists what is wrong or not supported.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ConditionReady is the type of the condition of a KFPPipeline and of a RunConfiguration.
const ConditionReady = "Ready"

// KFPPipelineSpec contains the documents of a file that the KFP SDK compiled, or their source.
type KFPPipelineSpec struct {
	// Source replaces pipelineSpec and platformSpec. The controller compiles it in a TaskRun, and again when it is edited.
	Source *KFPSource `json:"source,omitempty"`
	// PipelineSpec is the first document: the IR, of schema 2.1.0.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	PipelineSpec runtime.RawExtension `json:"pipelineSpec,omitzero"`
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
	// VersionLimit is how many versions are kept, besides those that a RunConfiguration pins. The default is 10.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	VersionLimit *int `json:"versionLimit,omitempty"`
	// Retention says when finished runs of this pipeline are deleted.
	Retention *Retention `json:"retention,omitempty"`
}

// KFPSource is a pipeline's Python source.
type KFPSource struct {
	// Image has the source, version 2 of the KFP SDK and python3. It is in the variable KFP_PIPELINE_IMAGE while it is compiled.
	Image string `json:"image"`
	// Function is the pipeline's module and function, such as training.pipeline.train.
	Function string `json:"function"`
	// Env is set before the module is imported.
	Env []KFPSourceVariable `json:"env,omitempty"`
	// ServiceAccountName is the ServiceAccount of the compiler's pod, as for pulling the image.
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// PodTemplate is Tekton's pod template, for the compiler's pod.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	PodTemplate *runtime.RawExtension `json:"podTemplate,omitempty"`
}

// KFPSourceVariable is an environment variable.
type KFPSourceVariable struct {
	// Name is the variable's name.
	Name string `json:"name"`
	// Value is taken as it is written.
	Value string `json:"value,omitempty"`
}
