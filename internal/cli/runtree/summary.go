package cli

import (
	"cmp"
	"fmt"
	"strings"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

func done(c engine.Counts) int { return c.Succeeded + c.Failed + c.Skipped + c.Cancelled }

func tally(c *engine.Counts, end plan.State, running bool) {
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

// progress reads as a run's status message does.
func progress(c counts) string {
	return phrases(", ", fmt.Sprintf("%d/%d done", done(c.Counts), c.Total), counted(c.Running, "running"), counted(c.pending, "pending"),
		counted(c.Failed, "failed"), counted(c.Cancelled, "cancelled"), counted(c.Skipped, "skipped"))
}

// withReason is the state, and the reason if it says more.
func withReason(state plan.State, reason string) string {
	if reason == "" || reason == string(state) {
		return string(state)
	}
	return fmt.Sprintf("%s (%s)", state, reason)
}

func aboutChild(attempt engine.AttemptView) string {
	return phrases(" ", attempt.Kind, attempt.Child, led("on cluster ", attempt.Place))
}

func approvers(approval plan.Approval) string {
	var names []string
	names = append(names, approval.Users...)
	for _, group := range approval.Groups {
		names = append(names, "group "+group)
	}
	return cmp.Or(strings.Join(names, ", "), "anyone")
}

// waitsFor is empty unless something holds the node back.
func waitsFor(n *node) string {
	if n.asks() {
		return "an approval by " + approvers(n.Approval.Approval) + led(": ", n.Approval.Message)
	}
	return cmp.Or(pendingInWords(n), n.Waiting)
}

// verdict says in one sentence how a node stands.
func verdict(n *node) string {
	var sentence string
	switch n.state() {
	case plan.Succeeded:
		sentence = "succeeded" + led(", reused from ", n.ReusedFrom) + led(": ", n.Outcome.Message)
	case plan.Failed:
		sentence = "failed"
		if len(n.Attempts) > 1 {
			sentence += fmt.Sprintf(" after %d attempts", len(n.Attempts))
		}
		sentence += led(" on cluster ", n.cluster()) + grounds(n.Outcome)
	case plan.Skipped:
		sentence = "was skipped" + grounds(n.Outcome)
	case plan.Cancelled:
		sentence = "was cancelled" + grounds(n.Outcome)
	case stateRunning:
		last := n.lastAttempt()
		sentence = "is running" + led(" as ", aboutChild(last)) + led(", and waits for ", pendingInWords(n))
	default:
		sentence = "waits for " + waitsFor(n)
	}
	if n.isGroup() && (n.Running || n.Outcome.State == plan.Succeeded) {
		sentence += " (" + progress(n.counts()) + ")"
	}
	return n.title() + " " + sentence
}

func grounds(outcome plan.Outcome) string {
	return strings.TrimPrefix(withReason(outcome.State, outcome.Reason), string(outcome.State)) + led(": ", outcome.Message)
}

// trusted names what a resume could not show to be the same.
func (n *node) trusted() string { return strings.Join(n.Trusted, ", ") }
