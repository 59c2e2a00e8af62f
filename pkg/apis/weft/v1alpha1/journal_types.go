package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Journal is one segment of the log from which a run's state is restored. Only the controller writes it, and it is deleted with
// its run.
//
// +genclient
// +genclient:noStatus
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:printcolumn:name=Run,type=string,JSONPath=`.metadata.labels.weft\.dev/run`
// +kubebuilder:printcolumn:name=Segment,type=integer,JSONPath=.spec.segment
// +kubebuilder:printcolumn:name=Format,type=integer,JSONPath=.spec.format
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
type Journal struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the segment's content.
	Spec JournalSpec `json:"spec"`
}

// JournalSpec is a numbered piece of a stream of JSON lines.
type JournalSpec struct {
	// Format is the version of the stream's layout.
	Format int `json:"format"`
	// Segment is the piece's position, from 0.
	Segment int `json:"segment"`
	// Data is the piece, compressed with gzip.
	Data []byte `json:"data"`
	// Checksum covers the run's UID, this piece and all before it.
	Checksum string `json:"checksum"`
}

// JournalList is a list of Journals.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type JournalList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Journal `json:"items"`
}
