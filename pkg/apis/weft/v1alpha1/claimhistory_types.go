package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ClaimHistory lists the runs and the other pods that have written to the PersistentVolumeClaim of the same name, so that their
// writes are known after they have been deleted. Only the controller writes it, and it is deleted with the claim.
//
// +genclient
// +genclient:onlyVerbs=get,list,watch,create,update
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type ClaimHistory struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the list.
	Spec ClaimHistorySpec `json:"spec"`
}

// ClaimHistorySpec contains the runs that are still running, and the last 100 that have ended.
type ClaimHistorySpec struct {
	// Writers are in the order of their first writes.
	Writers []ClaimWriter `json:"writers,omitempty"`
	// TruncatedAt is the latest end time among the writers that have been dropped from the list.
	TruncatedAt *metav1.MicroTime `json:"truncatedAt,omitempty"`
	// Pods has the last pod that had each folder writable without a run to report it, newest first.
	Pods []ClaimPod `json:"pods,omitempty"`
	// UnwatchedUntil is the end of the last time in which a pod may have come and gone unseen.
	UnwatchedUntil *metav1.MicroTime `json:"unwatchedUntil,omitempty"`
}

// ClaimPod is a pod that mounted the claim writable, such as that of a native Pipeline or of a Job.
type ClaimPod struct {
	// Name is the pod's name.
	Name string `json:"name"`
	// UID is the pod's UID.
	UID types.UID `json:"uid"`
	// Path is the folder, or empty for the whole claim.
	Path string `json:"path,omitempty"`
	// Ended is absent while the pod may still write.
	Ended *metav1.MicroTime `json:"ended,omitempty"`
}

// ClaimWriter is a run that mounted the claim writable, in a task of its own or of its PipelineRun.
type ClaimWriter struct {
	// Run is the CustomRun's name.
	Run string `json:"run"`
	// UID is the CustomRun's UID.
	UID types.UID `json:"uid"`
	// Path is a folder that contains all of the run's writable mounts so far. It is empty for the whole claim.
	Path string `json:"path,omitempty"`
	// Ended is when the run's last write ended. It is absent until the run has ended, and its pods have stopped.
	Ended *metav1.MicroTime `json:"ended,omitempty"`
}

// ClaimHistoryList is a list of ClaimHistories.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type ClaimHistoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClaimHistory `json:"items"`
}
