package preview

import (
	"fmt"
	"strconv"
	"strings"

	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/table"
)

// Tree draws a step and its parts for a terminal. Each task has the number of its stage.
func Tree(root *Step) string {
	var out strings.Builder
	fmt.Fprintln(&out, plain.Text(strings.TrimSpace(root.About+" "+root.Name)))
	branches(&out, root, "")
	return out.String()
}

// branches writes what goes beneath a step's own line: its notes, then its parts.
func branches(out *strings.Builder, step *Step, indent string) {
	parts := step.shown()
	more := len(parts) > 0 && step.folded() > 0
	stem := "  "
	if len(parts) > 0 {
		stem = "│ "
	}
	for _, note := range step.notes() {
		fmt.Fprintln(out, indent+stem+plain.Text(note))
	}

	const widestAligned = 32
	width := 0
	for _, part := range parts {
		width = max(width, min(table.Width(label(part)), widestAligned))
	}
	for i, part := range parts {
		fork, below := "├─ ", "│  "
		if i == len(parts)-1 && !more {
			fork, below = "└─ ", "   "
		}
		line := fmt.Sprintf("%s%s%s  %s", indent, fork, table.Pad(label(part), width), plain.Text(summary(part)))
		fmt.Fprintln(out, strings.TrimRight(line, " "))
		branches(out, part, indent+below)
	}
	if more {
		fmt.Fprintf(out, "%s└─ and %d more\n", indent, step.folded())
	}
}

func label(step *Step) string {
	if step.Stage == 0 {
		return "[" + plain.Text(step.Name) + "]"
	}
	return strconv.Itoa(step.Stage) + " " + plain.Text(step.Name)
}

func summary(step *Step) string {
	var phrases []string
	add := func(applies bool, phrase string) {
		if applies {
			phrases = append(phrases, phrase)
		}
	}
	after := "after " + strings.Join(step.After, ", ")
	if step.Always {
		after += ", even on failure"
	}
	add(step.About != "", step.About)
	add(len(step.After) > 0, after)
	add(len(step.AnyOf) > 0, "after any of "+strings.Join(step.AnyOf, ", "))
	add(step.Finally, "finally")
	return strings.Join(phrases, "; ")
}
