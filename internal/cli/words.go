package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

func done(c engine.Counts) int { return c.Succeeded + c.Failed + c.Skipped + c.Cancelled }

func tally(c *engine.Counts, end plan.State, running bool) {
	if c.Total++; running {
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

// counted is empty for none.
func counted(n int, what string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%d %s", n, what)
}

// led is empty for an empty text.
func led(lead, text string) string {
	if text == "" {
		return ""
	}
	return lead + text
}

// phrases joins those that are not empty.
func phrases(separator string, parts ...string) string {
	var said []string
	for _, part := range parts {
		if part != "" {
			said = append(said, part)
		}
	}
	return strings.Join(said, separator)
}

// withReason is the state, and the reason if it says more.
func withReason(state plan.State, reason string) string {
	if reason == "" || reason == string(state) {
		return string(state)
	}
	return fmt.Sprintf("%s (%s)", state, reason)
}

// elapsed is empty for what has not started. What has not ended is timed until now.
func elapsed(start, end, now time.Time) string {
	if start.IsZero() {
		return ""
	}
	took := max(cmp.Or(end, now).Sub(start), 0)
	if took < 10*time.Second {
		return fmt.Sprintf("%.1fs", took.Seconds())
	}
	return took.Round(time.Second).String()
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
