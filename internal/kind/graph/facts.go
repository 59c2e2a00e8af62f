package graph

import (
	"cmp"
	"strings"
	"time"

	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
)

// These keep $(context.graph.failures) near 12 KiB at most, whatever failed.
const mostFailures, mostPathBytes, mostMessageBytes = 20, 200, 400

// failuresIn lists the nodes that failed themselves, and not the graphs and loops that failed because of them.
func failuresIn(parts plan.Scope, count int, prefix string, found []plan.Value) []plan.Value {
	for i := 0; i < count && len(found) < mostFailures; i++ {
		part := parts.At(i)
		if part.State != plan.Failed {
			continue
		}
		path := strings.TrimPrefix(prefix+"/"+part.Name, "/")
		if part.Name == "" {
			path = prefix + "[" + cmp.Or(part.Key, part.Item.String()) + "]"
		}
		before := len(found)
		if part.Parts != nil {
			found = failuresIn(part.Parts, part.Parts.Len(), path, found)
		}
		if len(found) == before {
			found = append(found, plan.MapOf(map[string]plan.Value{
				"path": plan.Text(plain.ClipStart(path, mostPathBytes)), "reason": plan.Text(part.Reason),
				"message": plan.Text(plain.ClipEnd(part.Message, mostMessageBytes)), "exitCode": exitCodeOf(part.Outcome),
			}))
		}
	}
	return found
}

// exitCodeOf is -1 for a task that did not succeed and has none, as after a timeout.
func exitCodeOf(outcome plan.Outcome) plan.Value {
	if outcome.State == plan.Succeeded {
		return plan.Int(0)
	}
	return plan.Int(int64(cmp.Or(outcome.ExitCode, -1)))
}

// timeValue is empty for the zero time.
func timeValue(at time.Time) plan.Value {
	if at.IsZero() {
		return plan.Text("")
	}
	return plan.Text(at.UTC().Format(time.RFC3339))
}

// factsOf returns the fields of a task that are the same in a reference and in CEL.
func factsOf(part plan.Part) map[string]plan.Value {
	return map[string]plan.Value{"exitCode": exitCodeOf(part.Outcome), "startTime": timeValue(part.Began), "completionTime": timeValue(part.Ended)}
}
