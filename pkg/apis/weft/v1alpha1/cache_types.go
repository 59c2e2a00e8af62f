package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CacheEntry records one success of a task that sets cache. Only the controller writes it. Deleting it is always safe.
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

	// Spec is the recorded success. The entry's name is a hash of its fingerprint or, if the task wrote to a
	// PersistentVolumeClaim, of its node and folders.
	Spec CacheEntrySpec `json:"spec"`
}

// CacheEntrySpec is a recorded success.
type CacheEntrySpec struct {
	// Subject is the Graph's name and the node's path.
	Subject string `json:"subject"`
	// Run is the CustomRun that did the work.
	Run string `json:"run"`
	// Fingerprint contains a hash of each thing that the work depended on.
	Fingerprint map[string]string `json:"fingerprint"`
	// Results is a JSON object.
	Results string `json:"results"`
	// Started is when the work began. It is set with Mounts.
	Started *metav1.MicroTime `json:"started,omitempty"`
	// Stored is when the work ended.
	Stored metav1.MicroTime `json:"stored"`
	// Expires is when the entry can no longer be reused.
	Expires metav1.MicroTime `json:"expires"`
	// Path is the node's path in that run.
	Path string `json:"path,omitempty"`
	// Execution identifies the child that did the work.
	Execution string `json:"execution,omitempty"`
	// Mounts are the folders whose files must be as the work left them.
	Mounts []CacheMount `json:"mounts,omitempty"`
	// Node names the same node in any run. It is set with Mounts.
	Node string `json:"node,omitempty"`
	// Definition identifies the Graph: by its name or, if it is embedded, by a hash of its tasks' names. It is set with Mounts.
	Definition string `json:"definition,omitempty"`
	// Unusable, if set, says why the entry cannot be reused, as when another task has written to its folders.
	Unusable string `json:"unusable,omitempty"`
}

// CacheMount is a folder of a PersistentVolumeClaim.
type CacheMount struct {
	// Claim is the PersistentVolumeClaim's name.
	Claim string `json:"claim"`
	// Path is the folder, or empty for the whole claim.
	Path string `json:"path,omitempty"`
	// ReadOnly is set if the work could not write there.
	ReadOnly bool `json:"readOnly,omitempty"`
}

// CacheEntryList is a list of CacheEntries.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type CacheEntryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CacheEntry `json:"items"`
}
