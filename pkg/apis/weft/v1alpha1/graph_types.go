package v1alpha1

import (
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Graph is a Tekton Pipeline with more features: loops, nesting, retry policies and approvals. Run one by naming it in a
// pipeline task's taskRef, or in a CustomRun's customRef.
//
// +genclient
// +genclient:noStatus
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:resource:categories=weft
// +kubebuilder:printcolumn:name=Parallelism,type=integer,JSONPath=.spec.parallelism
// +kubebuilder:printcolumn:name=OnFailure,type=string,JSONPath=.spec.onFailure
// +kubebuilder:printcolumn:name=Description,type=string,JSONPath=.spec.description
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
type Graph struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the Graph does. A run uses it as it was when the run started.
	Spec GraphSpec `json:"spec"`
}

// GraphList is a list of Graphs.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type GraphList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Graph `json:"items"`
}

// GraphSpec takes everything that a Pipeline's spec does, with the same meaning.
type GraphSpec struct {
	// DisplayName is a name for user interfaces.
	DisplayName string `json:"displayName,omitempty"`
	// Description says what the graph is for.
	Description string `json:"description,omitempty"`
	// Params declares the values that a run supplies. Use one as $(params.NAME).
	Params tektonv1.ParamSpecs `json:"params,omitempty"`
	// Workspaces declares the volumes that a run supplies.
	Workspaces []tektonv1.PipelineWorkspaceDeclaration `json:"workspaces,omitempty"`
	// Tasks each start once the tasks that they name, in runAfter or in a reference, have ended.
	Tasks []GraphTask `json:"tasks,omitempty"`
	// Finally runs after the tasks have stopped: on success, failure, timeout and cancel.
	// $(context.graph.stopReason) tells which.
	Finally []GraphTask `json:"finally,omitempty"`
	// Results are the values that the run passes to later tasks of its pipeline.
	Results []GraphResult `json:"results,omitempty"`

	// Parallelism is the most children that run at once, nested graphs included.
	// 0 is unlimited. The default is 256, from the config-defaults ConfigMap.
	Parallelism *int `json:"parallelism,omitempty"`
	// Workers runs the tasks in at most this many pods, each of which takes one task after another. Tasks in a
	// worker share its container. A task that cannot run in one has a pod of its own, as all do by default.
	// +kubebuilder:validation:Minimum=0
	Workers *int `json:"workers,omitempty"`
	// OnFailure is what a failed task does to the others. drain (the default) starts nothing new,
	// cancel also cancels what runs, and continue skips only what depends on the failure.
	// The run fails in all three. Nested graphs and loops inherit it.
	OnFailure OnFailure `json:"onFailure,omitempty"`
	// Timeouts are separate time limits for the tasks and for finally.
	Timeouts *Timeouts `json:"timeouts,omitempty"`
	// PodTemplate is Tekton's pod template. It is merged over the parent PipelineRun's.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	PodTemplate *pod.Template `json:"podTemplate,omitempty"`
	// Concurrency lets only one of the namespace's runs with the same key run at a time. It applies only to a run's outermost
	// graph.
	Concurrency *Concurrency `json:"concurrency,omitempty"`
	// ResumeKey, such as nightly-$(params.date), reuses the successes of the newest finished run with the same key, if any of
	// that run's nodes failed. It applies only to a run's outermost graph.
	ResumeKey string `json:"resumeKey,omitempty"`
	// ArtifactStore is where the tasks' outputs are kept: s3://BUCKET/FOLDER, gs://BUCKET/FOLDER, oci://REGISTRY/REPOSITORY or
	// claim://NAME. The default is the namespace's, or else a claim that is deleted with the run. It applies only to a run's
	// outermost graph.
	ArtifactStore string `json:"artifactStore,omitempty"`
	// Retention says when finished runs of this graph are deleted. It applies only to a run's outermost graph.
	Retention *Retention `json:"retention,omitempty"`
}

// Concurrency is a group of runs of which only one runs at a time.
type Concurrency struct {
	// Key names the group, such as deploy-$(params.branch).
	Key string `json:"key"`
	// Strategy is what a new run does about older ones: queue (the default) waits for them, cancelOlder cancels them and waits
	// for their finally, and skipNew cancels the new run.
	Strategy string `json:"strategy,omitempty"`
}

// OnFailure is what a failure does to the rest of its graph or loop.
type OnFailure string

// The values of OnFailure.
const (
	OnFailureDrain    OnFailure = "drain"
	OnFailureCancel   OnFailure = "cancel"
	OnFailureContinue OnFailure = "continue"
)

// Timeouts are a graph's two time limits.
type Timeouts struct {
	// Tasks bounds everything before finally, such as 2h. Unset or 0s is no limit.
	Tasks *metav1.Duration `json:"tasks,omitempty"`
	// Finally bounds finally, from its start. The default is 1h, and 0s is no limit.
	Finally *metav1.Duration `json:"finally,omitempty"`
}

// GraphResult is a value that a graph returns. Set value or cel.
type GraphResult struct {
	// Name is how later tasks refer to the result.
	Name string `json:"name"`
	// Type is string, array or object. A CustomRun's results are text, so the last two arrive as JSON.
	Type tektonv1.ResultsType `json:"type,omitempty"`
	// Description says what the result means.
	Description string `json:"description,omitempty"`
	// Value refers to tasks' results, such as $(tasks.load.results.rows[*]).
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Value *tektonv1.ParamValue `json:"value,omitempty"`
	// CEL computes the value from params and tasks.
	CEL string `json:"cel,omitempty"`
}
