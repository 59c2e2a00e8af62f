package engine

import (
	"encoding/json"
	"time"

	"weft.dev/weft/internal/core/plan"
)

// RecordType says what a Record decided.
type RecordType string

// The record types. They are stored, so none may change its meaning.
const (
	// Opened begins an attempt: the node's Start is called.
	Opened RecordType = "open"
	// ReuseChecked records the reuse check: the node's path and description, and the outcome to reuse or why there is none.
	ReuseChecked RecordType = "recall"
	// Queued gives the attempt the run's next ticket for its locks, and Withdrawn takes it back.
	Queued    RecordType = "queue"
	Withdrawn RecordType = "withdraw"
	// Locked says that the attempt holds its locks.
	Locked RecordType = "lock"
	// Launched names the attempt's child or gate, before it is created.
	Launched RecordType = "launch"
	// UIDStored records the UID of the attempt's child.
	UIDStored RecordType = "bind"
	// CallAssigned names the worker of the attempt's call, before it is sent.
	CallAssigned RecordType = "assign"
	// ResultsReceived stores the results that the attempt's child sent over its link, before that child may end.
	ResultsReceived RecordType = "receive"
	// BecameReady says that a service's child can be used, and has its results.
	BecameReady RecordType = "ready"
	// ServiceRestarted takes back the success of a service, and of all that depends on it.
	ServiceRestarted RecordType = "restart"
	// AbandonedGone says that an abandoned child is gone, and its locks free.
	AbandonedGone RecordType = "gone"
	// AnswerStored records the answer to a look-up.
	AnswerStored RecordType = "learn"
	// Stopped says why the node is stopping.
	Stopped RecordType = "stop"
	// EnteredFinally begins a group's Finally.
	EnteredFinally RecordType = "finally"
	// AttemptEnded ends an attempt that another one follows. If its outcome is Skipped, the attempt was postponed and does not count.
	AttemptEnded RecordType = "rest"
	// Ended ends the node.
	Ended RecordType = "end"
	// SuccessKept ends the node with its success from an earlier attempt of its group.
	SuccessKept RecordType = "keep"
	// RetryRequested marks the ID of a retry request as used, and records why it was refused, if it was.
	RetryRequested RecordType = "request"
	// Reopened gives a failed node one more attempt.
	Reopened RecordType = "reopen"
)

// Record is one decision about one node.
type Record struct {
	Type RecordType `json:"type"`
	// Node is a path with indexes for keys, such as load[#2]/step. The root's is empty.
	Node string `json:"node,omitempty"`
	At   Millis `json:"at"`

	Name    string          `json:"name,omitempty"`
	UID     string          `json:"uid,omitempty"`
	Cluster string          `json:"place,omitempty"`
	Request plan.Request    `json:"question,omitzero"`
	Answer  json.RawMessage `json:"answer,omitempty"`
	Stop    plan.Stop       `json:"stop,omitzero"`
	Outcome *plan.Outcome   `json:"outcome,omitempty"`
	Until   Millis          `json:"until,omitempty"`
	Refusal string          `json:"refusal,omitempty"`

	Assignment *Assignment `json:"assignment,omitempty"`

	Results map[string]plan.Value `json:"results,omitempty"`
	// FromReceived completes Outcome. It maps a result's name to the name under which the attempt received that value.
	FromReceived map[string]string `json:"fromReceived,omitempty"`
	Logs         []StepLog         `json:"logs,omitempty"`

	plan.Description
	Why     string   `json:"why,omitempty"`
	Origin  *Origin  `json:"origin,omitempty"`
	Trusted []string `json:"trusted,omitempty"`
}

// Millis is a time, in milliseconds since 1970.
type Millis int64

func millis(t time.Time) Millis { return Millis(t.UnixMilli()) }

// Time returns the time in UTC.
func (m Millis) Time() time.Time { return time.UnixMilli(int64(m)).UTC() }

// timeIfSet is Time, or the zero Time for zero.
func (m Millis) timeIfSet() time.Time {
	if m == 0 {
		return time.Time{}
	}
	return m.Time()
}

// canApply reports whether a stored record is valid for the node's current state. If not, the journal does not match the plan.
func (r *Run) canApply(n *node, record *Record) bool {
	if record.Type != Reopened && n.parent != nil && n.parent.phase == ended {
		return false
	}
	switch record.Type {
	case AnswerStored, RetryRequested, AbandonedGone:
		return true
	case Opened:
		return n.phase == waiting || n.phase == betweenAttempts
	case ReuseChecked:
		_, reusable := n.body.(plan.Reusable)
		return reusable && (record.Outcome == nil || record.Origin != nil)
	case Queued:
		_, locks := n.body.(plan.WithLocks)
		return locks && n.ticket == nil
	case Locked, Withdrawn:
		return n.ticket != nil && !n.ticket.Granted
	case Launched:
		_, child := n.body.(plan.Child)
		_, gate := n.body.(plan.Gate)
		return n.child == "" && (child || gate) && record.Name != "" && r.live[record.Name] == nil
	case UIDStored, ResultsReceived:
		return n.runsChild()
	case BecameReady:
		return n.mayBecomeReady()
	case ServiceRestarted:
		return n.mayRestart()
	case CallAssigned:
		return n.runsChild() && record.Assignment != nil
	case Stopped:
		return n.phase != ended
	case EnteredFinally:
		return n.phase == open && n.group != nil && n.group.unfinished == 0
	case AttemptEnded, Ended:
		if record.Postpones() {
			return n.parent != nil && n.runsChild()
		}
		return n.phase != ended && record.Outcome != nil && n.mayEndAs(record.Outcome.State)
	case SuccessKept:
		return n.phase == waiting && n.keptSuccess != nil
	case Reopened:
		return r.root.phase != ended && n.checkReopenable() == nil
	default:
		return false
	}
}

// mayEndAs reports whether the node may end in a state. A group ends only after its parts, unless it is skipped before any has started.
func (n *node) mayEndAs(state plan.State) bool {
	return n.group == nil || n.group.unfinished == 0 || state == plan.Skipped && !n.group.started
}

// apply changes the run's state for one record, whether the record is new or replayed.
func (r *Run) apply(n *node, record *Record) {
	r.applied++
	r.logBytes += logBytes(record.Logs)
	switch record.Type {
	case Opened:
		r.applyOpened(n)
	case ReuseChecked:
		r.applyReuseChecked(n, record)
	case Queued:
		r.applyQueued(n)
	case Withdrawn:
		r.applyWithdrawn(n)
	case Locked:
		r.applyLocked(n)
	case Launched:
		r.applyLaunched(n, record.Name, record.Cluster)
	case AbandonedGone:
		r.applyAbandonedGone(record.Name)
	case UIDStored:
		n.launches.uid = record.UID
	case CallAssigned:
		n.launches.assignment = record.Assignment
	case BecameReady:
		r.applyBecameReady(n, record.Results)
	case ServiceRestarted:
		r.applyServiceRestarted(n)
	case ResultsReceived:
		r.received[n.child] = record.Results
	case AnswerStored:
		r.applyAnswerStored(record.Request, record.Answer)
	case Stopped:
		r.applyStopped(n, record.Stop)
	case EnteredFinally:
		r.applyEnteredFinally(n)
	case AttemptEnded:
		r.applyAttemptEnded(n, r.outcomeIn(n, record), record.Until.Time())
		if record.Postpones() {
			r.applyPostponed(n)
		}
	case Ended:
		r.applyEnded(n, r.outcomeIn(n, record))
	case SuccessKept:
		r.applySuccessKept(n)
	case RetryRequested:
		r.retryIDs[record.Name], r.retryRefusal = true, record.Refusal
	case Reopened:
		r.applyReopened(n)
	}
}
