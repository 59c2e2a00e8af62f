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
	// ChildReason is the child's own word for Reason.
	ChildReason string `json:"childReason,omitempty"`
	// ExitCode is that of the step that failed, or 0.
	ExitCode int `json:"exitCode,omitempty"`
	// Tasks are those of a child that has a Heed. They are not stored, so only a Review sees them.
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

// WorthRetrying reports whether the outcome is a failure that another attempt could mend.
func (o Outcome) WorthRetrying() bool {
	switch o.Reason {
	case ReasonCancelled, ReasonChildRefused, ReasonAbandoned, ReasonRejected, ReasonLimitExceeded, ReasonInvalid:
		return false
	}
	return o.State == Failed
}

// Mode is how hard a node stops.
type Mode int

// The modes, mildest first. Their numbers are stored in journals.
const (
	Continue Mode = iota
	// Drain starts no new part, and lets those that began go on to their end.
	// With the State Cancelled it comes from outside the run, and holds at any depth.
	Drain
	// Cancel also cancels what runs, at any depth. Finally still runs.
	Cancel
	// Abort cancels Finally too.
	Abort
)

// Stop says that a node is stopping, and why. The zero Stop is none.
type Stop struct {
	Mode Mode `json:"mode"`
	// State, if set, is the node's final state, whatever its Finish says.
	State   State  `json:"state,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// IsGraceful reports whether the stop is a drain that was asked for from outside, as by Tekton's StoppedRunFinally.
func (s Stop) IsGraceful() bool { return s.Mode == Drain && s.State == Cancelled }

// Covers reports whether the stop ends the node as another would, and is at least as hard.
func (s Stop) Covers(other Stop) bool { return s.State == other.State && s.Mode >= other.Mode }
