package plan

import "fmt"

// State is how a node ended.
type State string

// The final states. Cancelled means stopped from outside, through no fault of the node.
const (
	Succeeded State = "Succeeded"
	Failed    State = "Failed"
	Skipped   State = "Skipped"
	Cancelled State = "Cancelled"
)

// Reasons that mean the same for every kind.
const (
	ReasonSucceeded      = "Succeeded"
	ReasonFailed         = "Failed"
	ReasonCancelled      = "Cancelled"
	ReasonTimedOut       = "TimedOut"
	ReasonOOMKilled      = "OOMKilled"
	ReasonEvicted        = "Evicted"
	ReasonChildLost      = "ChildLost"
	ReasonChildRefused   = "ChildRefused"
	ReasonServiceFailed  = "ServiceFailed"
	ReasonAbandoned      = "Abandoned"
	ReasonRejected       = "Rejected"
	ReasonSuperseded     = "Superseded"
	ReasonStopping       = "Stopping"
	ReasonPostponed      = "Postponed"
	ReasonLimitExceeded  = "LimitExceeded"
	ReasonInvalid        = "ValidationFailed"
	ReasonNoDefinition   = "DefinitionNotFound"
	ReasonJournalDamaged = "JournalDamaged"
	ReasonInternalError  = "InternalError"
)

// Outcome is the end of an attempt. As a Body, it is one decided without running.
type Outcome struct {
	State   State            `json:"state"`
	Reason  string           `json:"reason,omitempty"`
	Message string           `json:"message,omitempty"`
	Results map[string]Value `json:"results,omitempty"`
	// ChildReason is the reason that the child itself reported.
	ChildReason string `json:"childReason,omitempty"`
	// ExitCode is that of the step that failed, or 0.
	ExitCode int `json:"exitCode,omitempty"`
	// Tasks are the child's own tasks, if it has OnTaskCompleted. They are not stored, so only a Review sees them.
	Tasks []Task `json:"-"`
}

// Succeed makes a successful outcome.
func Succeed(results map[string]Value) Outcome {
	return Outcome{State: Succeeded, Reason: ReasonSucceeded, Results: results}
}

// Fail makes a failed outcome.
func Fail(reason, format string, args ...any) Outcome {
	return Outcome{State: Failed, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Skip makes the outcome of a node that did not run.
func Skip(reason, format string, args ...any) Outcome {
	return Outcome{State: Skipped, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// WorthRetrying reports whether the outcome is a failure that another attempt could fix.
func (o Outcome) WorthRetrying() bool {
	switch o.Reason {
	case ReasonCancelled, ReasonChildRefused, ReasonAbandoned, ReasonRejected, ReasonLimitExceeded, ReasonInvalid:
		return false
	}
	return o.State == Failed
}
