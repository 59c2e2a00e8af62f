// Package workspacedir explains failures caused by Tekton mounting an empty volume over /workspace in every step. That hides an
// image's own files there, and images based on PyTorch's keep their code in that folder.
package workspacedir

import (
	"regexp"
	"slices"
	"strings"

	"weft.dev/weft/internal/core/plan"
)

// Path is the folder that Tekton hides.
const Path = "/workspace"

// Hint is added to the message of a failure.
const Hint = "; if it needs files that its image has in /workspace, Tekton hid them with an empty volume: build the image with them elsewhere, such as /app"

var pathPattern = regexp.MustCompile(`(^|[^\w./-])` + Path + `($|[^\w.-])`)

// MentionedIn reports whether any of the texts contains Path.
func MentionedIn(texts ...string) bool { return slices.ContainsFunc(texts, pathPattern.MatchString) }

// Container describes a container that failed.
type Container struct {
	// Words are its command, args, working folder and variables' values.
	Words []string
	// UsesEntrypoint is set if its image chooses the command, which may then be anything.
	UsesEntrypoint bool
}

// Explain adds Hint to the outcome if the failure looks like one caused by missing files.
func (c Container) Explain(outcome plan.Outcome) plan.Outcome {
	// These are the exit codes of Python and of shells for a missing script.
	missingScript := outcome.ExitCode == 2 || outcome.ExitCode == 127
	// A missing ./program, or a missing module for python -m, exits with 1.
	relative := c.UsesEntrypoint || slices.ContainsFunc(c.Words, func(word string) bool { return strings.HasPrefix(word, "./") || word == "-m" })
	if outcome.Reason == plan.ReasonFailed && outcome.ExitCode != 0 && (missingScript || relative && outcome.ExitCode == 1 || MentionedIn(c.Words...)) {
		outcome.Message += Hint
	}
	return outcome
}
