package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ClaimHistory lists the runs that have written to the PersistentVolumeClaim of the same name, so that a resume
// knows of one that has been deleted. Only the controller writes it, and it is deleted with the claim.
//
// +genclient
// +genclient:onlyVerbs=get,list,create,update
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type ClaimHistory struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the list.
	Spec ClaimHistorySpec `json:"spec"`
}

// ClaimHistorySpec holds the runs that are still going, and the last 100 that have ended.
type ClaimHistorySpec struct {
	// Writers are in the order of their first writes.
	Writers []ClaimWriter `json:"writers,omitempty"`
	// TruncatedAt is the newest end among the writers that have been dropped from the list.
	TruncatedAt *metav1.MicroTime `json:"truncatedAt,omitempty"`
}

// ClaimWriter is a run that had the claim writable, in a task of its own or of its PipelineRun.
type ClaimWriter struct {
	// Run is the CustomRun's name.
	Run string `json:"run"`
	// UID is the CustomRun's.
	UID types.UID `json:"uid"`
	// Path is a folder that contains all that it had writable. It is empty for the whole claim, and until the run has ended.
	Path string `json:"path,omitempty"`
	// Ended is when its last write did. It is absent until the run has ended.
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
