// Package preview reads a plan without running it, and shows what would run.
package preview

import (
	"fmt"
	"strings"
)

// Step is a node of a plan, as far as it is known when every task succeeds.
type Step struct {
	// Name is a task's name, or an iteration's key.
	Name  string `json:"name"`
	About string `json:"about,omitempty"`

	// Stage counts from 1 along the longest chain of dependencies. An iteration has none.
	Stage int `json:"stage,omitempty"`
	// After and AnyOf name the siblings that it waits for: all of the first, and one of the second.
	After []string `json:"after,omitempty"`
	AnyOf []string `json:"anyOf,omitempty"`
	// Always is set if it starts however they end.
	Always  bool `json:"always,omitempty"`
	Finally bool `json:"finally,omitempty"`

	// Skipped and Fails give the reason where that is already decided.
	Skipped string `json:"skipped,omitempty"`
	Fails   string `json:"fails,omitempty"`
	// If lists the conditions that only a run can test, and Unknown says what else is known only at run time.
	If      []string `json:"if,omitempty"`
	Unknown string   `json:"unknown,omitempty"`
	// Missing names a definition that is not in the files.
	Missing string `json:"missing,omitempty"`
	// Recurses names the enclosing definition that it enters again.
	Recurses string `json:"recurses,omitempty"`
	// Cut is set where the preview reached its own limit of steps.
	Cut bool `json:"cut,omitempty"`

	// Items counts a loop's iterations, of which Steps has the first few.
	Items *int `json:"items,omitempty"`
	// Each stands for every iteration of a loop whose items are unknown.
	Each  *Step   `json:"each,omitempty"`
	Steps []*Step `json:"steps,omitempty"`
}

// Failure returns the first step that is sure to fail if it is reached, or nil.
func (s *Step) Failure() *Step {
	if s.Fails != "" {
		return s
	}
	for _, part := range s.parts() {
		if failing := part.Failure(); failing != nil {
			return failing
		}
	}
	return nil
}

func (s *Step) parts() []*Step {
	if s.Each != nil {
		return []*Step{s.Each}
	}
	return s.Steps
}

func (s *Step) isLoop() bool { return s.Items != nil || s.Each != nil }

// folded counts the iterations that are left out.
func (s *Step) folded() int {
	if s.Items == nil {
		return 0
	}
	return *s.Items - len(s.Steps)
}

// isPlain reports whether there is nothing to say of an iteration but its name.
func (s *Step) isPlain() bool { return len(s.parts()) == 0 && len(s.notes()) == 0 }

// listsItems reports whether the names of a loop's iterations tell all there is, and fit on a line.
func (s *Step) listsItems() bool {
	const maxListed = 90
	length := 0
	for _, part := range s.parts() {
		length += len(part.Name)
		if !part.isPlain() || length > maxListed {
			return false
		}
	}
	return s.isLoop()
}

// notes says in words what sets the step apart from one that simply runs.
func (s *Step) notes() []string {
	var notes []string
	add := func(label, text string) {
		if text != "" {
			notes = append(notes, label+text)
		}
	}
	add("skipped: ", s.Skipped)
	add("? only if ", strings.Join(s.If, " and "))
	add("? ", s.Unknown)
	add("? not in the files: ", s.Missing)
	add("? recurses into ", s.Recurses)
	add("fails: ", s.Fails)
	if s.Cut {
		notes = append(notes, fmt.Sprintf("not shown: the plan has over %d steps", maxSteps))
	}
	if s.Items != nil {
		notes = append(notes, s.items())
	}
	return notes
}

func (s *Step) items() string {
	count := fmt.Sprintf("%d items", *s.Items)
	if *s.Items == 1 {
		count = "1 item"
	}
	if len(s.Steps) == 0 || !s.listsItems() {
		return count
	}
	names := make([]string, len(s.Steps))
	for i, part := range s.Steps {
		names[i] = part.Name
	}
	if s.folded() > 0 {
		names = append(names, fmt.Sprintf("and %d more", s.folded()))
	}
	return count + ": " + strings.Join(names, ", ")
}

// shown returns the parts that need a place of their own.
func (s *Step) shown() []*Step {
	if s.listsItems() {
		return nil
	}
	return s.parts()
}
