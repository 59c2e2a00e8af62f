package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CacheEntry is one success of a task that has cache. Only the controller writes it. Deleting it is always safe.
//
// +genclient
// +genclient:noStatus
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:printcolumn:name=Subject,type=string,JSONPath=.spec.subject
// +kubebuilder:printcolumn:name=Run,type=string,JSONPath=.spec.run
// +kubebuilder:printcolumn:name=Expires,type=string,JSONPath=.spec.expires
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.spec.stored
type CacheEntry struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the success. The entry's name is a hash of its fingerprint.
	Spec CacheEntrySpec `json:"spec"`
}

// CacheEntrySpec is a recorded success.
type CacheEntrySpec struct {
	// Subject is the Graph's name and the node's path.
	Subject string `json:"subject"`
	// Run is the CustomRun that did the work.
	Run string `json:"run"`
	// Fingerprint holds a hash of each thing that the work depended on.
	Fingerprint map[string]string `json:"fingerprint"`
	// Results is a JSON object.
	Results string `json:"results"`
	// Stored is when the work ended.
	Stored metav1.MicroTime `json:"stored"`
	// Expires is when the entry stops counting.
	Expires metav1.MicroTime `json:"expires"`
}

// CacheEntryList is a list of CacheEntries.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type CacheEntryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CacheEntry `json:"items"`
}
