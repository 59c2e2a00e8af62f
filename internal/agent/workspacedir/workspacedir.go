// Package workspacedir explains the failures that come of Tekton mounting an empty volume over /workspace in every step.
// Images built on PyTorch's keep their code there.
package workspacedir

import (
	"regexp"
	"slices"
	"strings"

	"weft.dev/weft/internal/core/plan"
)

// Path is the folder.
const Path = "/workspace"

// Hint is added to the message of a failure.
const Hint = "; if it needs files that its image has in /workspace, Tekton hid them with an empty volume: build the image with them elsewhere, such as /app"

var named = regexp.MustCompile(`(^|[^\w./-])` + Path + `($|[^\w.-])`)

// NamedIn reports whether any of the texts holds the folder's path.
func NamedIn(texts ...string) bool { return slices.ContainsFunc(texts, named.MatchString) }

// Container is what is known of one that failed.
type Container struct {
	// Words are its command, args, working folder and variables' values.
	Words []string
	// UsesEntrypoint is set if its image chooses the command, which may then be anything.
	UsesEntrypoint bool
}

// Explain adds the hint if the container failed as one does that misses its files.
func (c Container) Explain(outcome plan.Outcome) plan.Outcome {
	// Python and shells exit so when a script is missing.
	missingScript := outcome.ExitCode == 2 || outcome.ExitCode == 127
	// A missing ./program, or a module for python -m, gives a plain 1.
	relative := c.UsesEntrypoint || slices.ContainsFunc(c.Words, func(word string) bool { return strings.HasPrefix(word, "./") || word == "-m" })
	if outcome.Reason == plan.ReasonFailed && outcome.ExitCode != 0 && (missingScript || relative && outcome.ExitCode == 1 || NamedIn(c.Words...)) {
		outcome.Message += Hint
	}
	return outcome
}
