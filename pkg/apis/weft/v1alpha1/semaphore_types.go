package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Semaphore bounds how many tasks that name it in locks run at once, over all runs of its namespace.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:resource:categories=weft
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Limit,type=integer,JSONPath=.spec.limit
// +kubebuilder:printcolumn:name=Held,type=integer,JSONPath=.status.held
// +kubebuilder:printcolumn:name=Waiting,type=integer,JSONPath=.status.waiting
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
type Semaphore struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the number of slots.
	Spec SemaphoreSpec `json:"spec"`
	// Status is the holders and the queue. Only the controller writes it.
	// +optional
	Status SemaphoreStatus `json:"status,omitzero"`
}

// SemaphoreSpec is the number of slots.
type SemaphoreSpec struct {
	// Limit is the maximum number of holders. A change applies at once, but takes no slot away. With 0, every task waits.
	// +kubebuilder:validation:Minimum=0
	Limit int `json:"limit"`
	// ConcurrencyKey is set on the Semaphores that Weft creates, and deletes, for a Graph's concurrency key.
	ConcurrencyKey string `json:"concurrencyKey,omitempty"`
	// OnDemand is set on those that Weft creates, and deletes, for a task's lock with a limit.
	OnDemand bool `json:"onDemand,omitempty"`
}

// SemaphoreStatus is the lock itself. It changes only by compare-and-swap.
type SemaphoreStatus struct {
	// Holders are the tickets that have a slot.
	Holders []Ticket `json:"holders,omitempty"`
	// Queue is the first 64 tickets that wait for a slot, in order.
	Queue []Ticket `json:"queue,omitempty"`
	// Newest is the newest run with the strategy cancelOlder. It stays after that run has ended, so that an older run that joins
	// late is cancelled too.
	Newest *Ticket `json:"newest,omitempty"`
	// Held is the number of holders.
	Held int `json:"held"`
	// Waiting counts all the waiting tickets, including those that do not fit in Queue.
	Waiting int `json:"waiting"`
}

// Ticket is a request for a slot, by one attempt of one node.
type Ticket struct {
	// Run is the name of the CustomRun.
	Run string `json:"run"`
	// RunUID is its UID.
	RunUID types.UID `json:"runUID"`
	// Number tells one run's tickets apart.
	Number int `json:"number"`
	// Path is the node's path, and empty for the whole run.
	Path string `json:"path,omitempty"`
	// Since is when it joined the queue or, for a holder, got its slot.
	Since metav1.Time `json:"since"`
	// Seniority orders the queue, oldest first, when compared as text.
	Seniority string `json:"seniority,omitempty"`
	// CancelsOlder tells the older runs of a concurrency group to stop.
	CancelsOlder bool `json:"cancelsOlder,omitempty"`
}

// SemaphoreList is a list of Semaphores.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type SemaphoreList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Semaphore `json:"items"`
}
