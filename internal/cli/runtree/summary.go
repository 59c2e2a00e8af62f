package runtree

import (
	"cmp"
	"fmt"
	"strings"

	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// CountDone returns how many nodes have ended, in any state.
func CountDone(c engine.Counts) int { return c.Succeeded + c.Failed + c.Skipped + c.Cancelled }

func addToCounts(c *engine.Counts, end plan.State, running bool) {
	c.Total++
	if running {
		c.Running++
	}
	switch end {
	case plan.Succeeded:
		c.Succeeded++
	case plan.Failed:
		c.Failed++
	case plan.Skipped:
		c.Skipped++
	case plan.Cancelled:
		c.Cancelled++
	}
}

// Progress formats counts as a run's status message does.
func Progress(c Counts) string {
	return output.Join(", ", fmt.Sprintf("%d/%d done", CountDone(c.Counts), c.Total), output.Count(c.Running, "running"), output.Count(c.Pending, "pending"),
		output.Count(c.Failed, "failed"), output.Count(c.Cancelled, "cancelled"), output.Count(c.Skipped, "skipped"))
}

// WithReason returns the state, followed by the reason if that says more.
func WithReason(state plan.State, reason string) string {
	if reason == "" || reason == string(state) {
		return string(state)
	}
	return fmt.Sprintf("%s (%s)", state, reason)
}

// DescribeChild returns the kind and name of an attempt's child, and its cluster if that is remote.
func DescribeChild(attempt engine.AttemptView) string {
	if attempt.Kind == children.Call {
		return output.Prefix("worker ", attempt.Worker)
	}
	return output.Join(" ", attempt.Kind, attempt.Child, output.Prefix("on cluster ", attempt.Cluster))
}

// Approvers lists who may answer an approval.
func Approvers(approval plan.Approval) string {
	var names []string
	names = append(names, approval.Users...)
	for _, group := range approval.Groups {
		names = append(names, "group "+group)
	}
	return cmp.Or(strings.Join(names, ", "), "anyone")
}

// WaitsFor says what blocks a node. It is empty if nothing does.
func WaitsFor(n *Node) string {
	if n.AwaitsApproval() {
		return "an approval by " + Approvers(n.Approval.Approval) + output.Prefix(": ", n.Approval.Message) + output.Prefix("; params: ", n.Approval.DescribeParams())
	}
	return cmp.Or(describePending(n), n.Waiting)
}

// Summary describes a node's state in one sentence.
func Summary(n *Node) string {
	var sentence string
	switch n.State() {
	case plan.Succeeded:
		sentence = "succeeded" + output.Prefix(", reused from ", n.ReusedFrom) + output.Prefix(": ", n.Outcome.Message)
	case plan.Failed:
		sentence = "failed"
		if len(n.Attempts) > 1 {
			sentence += fmt.Sprintf(" after %d attempts", len(n.Attempts))
		}
		sentence += output.Prefix(" on cluster ", n.Cluster()) + ReasonSuffix(n.Outcome)
	case plan.Skipped:
		sentence = "was skipped" + ReasonSuffix(n.Outcome)
	case plan.Cancelled:
		sentence = "was cancelled" + ReasonSuffix(n.Outcome)
	case StateRunning:
		last := n.LastAttempt()
		sentence = "is running" + output.Prefix(" as ", DescribeChild(last)) + output.Prefix(", and waits for ", describePending(n))
	default:
		sentence = "waits for " + WaitsFor(n)
	}
	if n.IsGroup() && (n.Running || n.Outcome.State == plan.Succeeded) {
		sentence += " (" + Progress(n.PartCounts()) + ")"
	}
	return n.Title() + " " + sentence
}

// ReasonSuffix returns " (reason): message", without the parts that say nothing.
func ReasonSuffix(outcome plan.Outcome) string {
	return strings.TrimPrefix(WithReason(outcome.State, outcome.Reason), string(outcome.State)) + output.Prefix(": ", outcome.Message)
}

// TrustedText lists the inputs that a resume assumed to be unchanged, since it could not compare them.
func (n *Node) TrustedText() string { return strings.Join(n.Trusted, ", ") }
