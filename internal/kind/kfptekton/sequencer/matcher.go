// Package sequencer decides when any one of a PipelineRun's tasks has succeeded. It does no I/O,
// so the AnySequencer custom task and the any-task command agree.
package sequencer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Request is what to wait for, as the user wrote it.
type Request struct {
	// TaskList contains names of pipeline tasks. An entry may be a comma-separated list.
	TaskList   []string `json:"taskList,omitempty"`
	Conditions []string `json:"conditions,omitempty"`
}

// Matcher is a parsed and validated Request.
type Matcher struct {
	// Tasks are the tasks in TaskList, then those that the conditions name, without duplicates.
	Tasks      []string
	conditions map[string][]condition
}

// Parse checks all that can be checked without the PipelineRun.
func (r Request) Parse() (Matcher, error) {
	matcher := Matcher{conditions: map[string][]condition{}}
	for name := range strings.SplitSeq(strings.Join(r.TaskList, ","), ",") {
		name = strings.TrimSpace(name)
		if name == "" {
			continue
		}
		if err := matcher.add(name); err != nil {
			return Matcher{}, fmt.Errorf("taskList: %w", err)
		}
	}
	for _, text := range r.Conditions {
		c, err := parseCondition(text)
		if err == nil {
			err = matcher.add(c.task)
		}
		if err != nil {
			return Matcher{}, fmt.Errorf("condition %.200q: %w", text, err)
		}
		matcher.conditions[c.task] = append(matcher.conditions[c.task], c)
	}
	if len(matcher.Tasks) == 0 {
		return Matcher{}, errors.New("there is nothing to wait for; give a taskList or a condition")
	}
	return matcher, nil
}

func (m *Matcher) add(task string) error {
	const maxTasks = 1000
	switch {
	case len(validation.IsDNS1123Label(task)) > 0:
		return fmt.Errorf("%.100q is not a pipeline task's name; use lower-case letters, digits and '-'", task)
	case slices.Contains(m.Tasks, task):
	case len(m.Tasks) == maxTasks:
		return fmt.Errorf("more than %d tasks are named; split them between sequencers", maxTasks)
	default:
		m.Tasks = append(m.Tasks, task)
	}
	return nil
}
