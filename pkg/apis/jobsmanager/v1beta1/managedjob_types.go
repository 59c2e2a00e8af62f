package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ManagedJob is groups of container jobs. It runs once, when it is created.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ManagedJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ManagedJobSpec `json:"spec"`
	// +kubebuilder:default=pending
	Status Status `json:"status,omitempty"`
}

// ManagedJobList is a list of ManagedJobs.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
type ManagedJobList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ManagedJob `json:"items"`
}

// Status is pending, running, succeeded, failed or aborted.
type Status string

// The values of Status.
const (
	Pending   Status = "pending"
	Running   Status = "running"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Aborted   Status = "aborted"
)

// Final reports whether the status can no longer change.
func (s Status) Final() bool { return s == Succeeded || s == Failed || s == Aborted }

// ManagedJobSpec is the work. It is read once, at the start.
type ManagedJobSpec struct {
	// Retries is how many extra attempts each job gets.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	Retries *int `json:"retries,omitempty"`
	// +kubebuilder:validation:MinItems=1
	Groups []Group `json:"groups"`
	Params Params  `json:"params,omitempty,omitzero"`
}

// Item is what groups and jobs have in common.
type Item struct {
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`[a-z0-9-]+`
	Name string `json:"name"`
	// Parallel drops the wait for all earlier entries of the list.
	Parallel bool `json:"parallel,omitempty"`
	// Dependencies must succeed first, whatever Parallel says.
	Dependencies []Dependency `json:"dependencies,omitempty"`
	Params       Params       `json:"params,omitempty,omitzero"`
	// Status is ignored. The original operator keeps its state here.
	Status Status `json:"status,omitempty"`
}

// Group succeeds when all its jobs do.
type Group struct {
	Item `json:",inline"`
	// +kubebuilder:validation:MinItems=1
	Jobs []Job `json:"jobs"`
}

// Job is one container.
type Job struct {
	Item `json:",inline"`
	// +kubebuilder:validation:MinLength=5
	Image string `json:"image"`
	// Command replaces the image's ENTRYPOINT, and avoids the look-up in its registry.
	Command []string `json:"command,omitempty"`
	// Args replace the image's CMD.
	Args []string `json:"args,omitempty"`
	// CompiledParams is ignored. The original operator keeps its state here.
	// +kubebuilder:pruning:PreserveUnknownFields
	CompiledParams *runtime.RawExtension `json:"compiledParams,omitempty"`
}

// Dependency names a group or, on a job, another job.
type Dependency struct {
	Name string `json:"name"`
	// Status is ignored: a dependency must succeed.
	Status Status `json:"status,omitempty"`
}

// Params shape a job's pod. The spec's, the group's and the job's are merged, and the inner ones win.
type Params struct {
	Env     []corev1.EnvVar        `json:"env,omitempty"`
	FromEnv []corev1.EnvFromSource `json:"fromEnv,omitempty"`
	// Volumes are a pod's. They are checked at the start, as three copies of their schema are too large for kubectl apply.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Volumes     []corev1.Volume      `json:"volumes,omitempty"`
	VolumeMount []corev1.VolumeMount `json:"volumeMount,omitempty"`
	// VolumeMounts is another spelling of VolumeMount.
	VolumeMounts     []corev1.VolumeMount          `json:"volumeMounts,omitempty"`
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	ServiceAccount   string                        `json:"serviceAccount,omitempty"`
	ImagePullPolicy  corev1.PullPolicy             `json:"imagePullPolicy,omitempty"`
	// RestartPolicy makes no difference: each attempt is a new pod.
	// +kubebuilder:validation:Enum=Never;OnFailure
	RestartPolicy corev1.RestartPolicy        `json:"restartPolicy,omitempty"`
	Resources     corev1.ResourceRequirements `json:"resources,omitempty,omitzero"`
	Labels        map[string]string           `json:"labels,omitempty"`
	Annotations   map[string]string           `json:"annotations,omitempty"`
}
