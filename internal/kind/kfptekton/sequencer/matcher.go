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
	// TaskList holds names of pipeline tasks. An entry may hold several, with commas between them.
	TaskList   []string `json:"taskList,omitempty"`
	Conditions []string `json:"conditions,omitempty"`
}

// Watch is a valid Request.
type Watch struct {
	// Tasks holds those of the list and then those of the conditions, each once.
	Tasks      []string
	conditions map[string][]condition
}

// Parse checks all that can be checked without the PipelineRun.
func (r Request) Parse() (Watch, error) {
	watch := Watch{conditions: map[string][]condition{}}
	for name := range strings.SplitSeq(strings.Join(r.TaskList, ","), ",") {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		if err := watch.add(name); err != nil {
			return Watch{}, fmt.Errorf("taskList: %w", err)
		}
	}
	for _, text := range r.Conditions {
		c, err := parseCondition(text)
		if err == nil {
			err = watch.add(c.task)
		}
		if err != nil {
			return Watch{}, fmt.Errorf("condition %.200q: %w", text, err)
		}
		watch.conditions[c.task] = append(watch.conditions[c.task], c)
	}
	if len(watch.Tasks) == 0 {
		return Watch{}, errors.New("there is nothing to wait for; give a taskList or a condition")
	}
	return watch, nil
}

func (w *Watch) add(task string) error {
	const mostTasks = 1000
	switch {
	case len(validation.IsDNS1123Label(task)) > 0:
		return fmt.Errorf("%.100q is not a pipeline task's name; use lower-case letters, digits and '-'", task)
	case slices.Contains(w.Tasks, task):
	case len(w.Tasks) == mostTasks:
		return fmt.Errorf("more than %d tasks are named; split them between sequencers", mostTasks)
	default:
		w.Tasks = append(w.Tasks, task)
	}
	return nil
}
