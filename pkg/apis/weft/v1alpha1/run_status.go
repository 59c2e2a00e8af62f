package v1alpha1

// RunDetails is the status.extraFields of every CustomRun that Weft serves.
type RunDetails struct {
	Counts Counts `json:"counts"`
	// Failures are the first nodes that failed, ten at most.
	Failures []NodeFailure `json:"failures,omitempty"`
	// Approvals are the first approval tasks that wait for an answer, ten at most.
	Approvals []ApprovalRequest `json:"approvals,omitempty"`
	// Waiting are the first nodes whose child cannot be created yet or whose pod cannot start, five at most.
	Waiting []NodeWait `json:"waiting,omitempty"`
	// JournalBytes is how much of the journal this status reflects. A shorter journal is damaged.
	JournalBytes int `json:"journalBytes"`
	// CloudEvent is set if the run finished while the operator had set a sink.
	CloudEvent bool `json:"cloudEvent,omitempty"`
}

// Counts are of a run's tasks and iterations. Total grows as loops and nested graphs expand.
type Counts struct {
	Total     int `json:"total"`
	Running   int `json:"running"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Skipped   int `json:"skipped"`
	Cancelled int `json:"cancelled"`
}

// NodeFailure says why one node failed.
type NodeFailure struct {
	Path    string `json:"path"`
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
}

// NodeWait says what keeps one node's work from starting.
type NodeWait struct {
	Path string `json:"path"`
	// Reason is NotCreated or PodPending.
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
}

// The reasons of a NodeWait.
const (
	// WaitNotCreated is for a child that the API server has not accepted yet, as under a full quota.
	WaitNotCreated = "NotCreated"
	// WaitPodPending is for a pod that cannot be created or scheduled, or that waits for an image or a volume.
	WaitPodPending = "PodPending"
)

// ApprovalRequest is an approval task that waits. An Approval answers it by naming Request.
type ApprovalRequest struct {
	Path    string `json:"path"`
	Request string `json:"request"`
	Message string `json:"message,omitempty"`
	// Approvers says in words who may answer.
	Approvers string `json:"approvers"`
}
