package compile

import (
	"fmt"
	"strings"

	"weft.dev/weft/internal/core/plan"
)

// Problem is one fault in a definition.
type Problem struct {
	// Field is a path below the spec, such as tasks[1].params[0].value.
	Field string
	// Task names the task that contains the field, if one does.
	Task    string
	Message string
	// UnknownField is set if all that is wrong is a field of this name.
	UnknownField string
}

func (p Problem) String() string {
	where := strings.TrimSuffix("spec."+p.Field, ".")
	if p.Task != "" {
		where = fmt.Sprintf("task %q, %s", p.Task, where)
	}
	return where + ": " + p.Message
}

// Problems is every fault that was found in a definition.
type Problems []Problem

// shown is how many problems a message lists.
const shown = 10

// Full reports whether further problems will only be counted, not shown. Suggestions for them are then not worth computing.
func (ps Problems) Full() bool { return len(ps) >= shown }

// String lists the first few, one a line.
func (ps Problems) String() string {
	var lines []string
	for _, p := range ps[:min(len(ps), shown)] {
		lines = append(lines, p.String())
	}
	if len(ps) > shown {
		lines = append(lines, fmt.Sprintf("and %d more", len(ps)-shown))
	}
	return strings.Join(lines, "\n")
}

// Outcome fails a node for the problems of what it would have run.
func (ps Problems) Outcome(subject string) plan.Outcome {
	return plan.Fail(plan.ReasonInvalid, "%s is invalid: %s", subject, ps)
}
