package sequencer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Status is how a sequencer ended. Later tasks test these values in their when expressions.
type Status string

// The values of Status. Failed is the sequencer's own error, never a watched task's.
const (
	Completed Status = "Completed"
	Skipped   Status = "Skipped"
	Failed    Status = "Failed"
)

// Verdict is a sequencer's decision. Its Status is empty while the sequencer must keep waiting. It is stored in journals.
type Verdict struct {
	Status  Status `json:"status"`
	Message string `json:"message"`
	// Invalid is set where the request does not fit the pipeline.
	Invalid bool `json:"invalid,omitempty"`
}

// State is a pipeline task's progress. Its values are worded for use in messages.
type State string

// The values of State.
const (
	TaskPending   State = ""
	TaskSucceeded State = "succeeded"
	TaskFailed    State = "failed"
	TaskSkipped   State = "was skipped"
	// TaskMissingResult is a task that needs a result which its producer did not write. Tekton lists it neither as run nor as skipped.
	TaskMissingResult State = "needs a result that was not written"
)

// Task is a pipeline task.
type Task struct {
	State   State
	Results map[string]string
	// After names the tasks that must end before it starts.
	After []string
}

// Pipeline is a PipelineRun at one moment.
type Pipeline struct {
	// Tasks is empty until Tekton has recorded the pipeline.
	Tasks map[string]Task
	// Self is the sequencer's own task, if that is known.
	Self  string
	Ended bool
}

// Evaluate returns the verdict for the pipeline's current state. If several tasks match, the message names the first in Tasks.
func (m Matcher) Evaluate(pipeline Pipeline) Verdict {
	if err := m.validate(pipeline); err != nil {
		return Verdict{Status: Failed, Message: err.Error(), Invalid: true}
	}
	var pending, misses []string
	var firstErr error
	for _, name := range m.Tasks {
		switch task := pipeline.Tasks[name]; task.State {
		case TaskPending:
			pending = append(pending, name)
		case TaskSucceeded:
			unmet, err := m.firstUnmet(name, task.Results)
			if unmet == "" {
				return Verdict{Status: Completed, Message: name + " succeeded"}
			}
			misses, firstErr = append(misses, fmt.Sprintf("%s does not meet %.200q", name, unmet)), cmp.Or(firstErr, err)
		default:
			misses = append(misses, name+" "+string(task.State))
		}
	}
	switch {
	case len(pending) > 0 && !pipeline.Ended:
		return Verdict{Message: "waiting for any of " + list(pending)}
	case firstErr != nil:
		return Verdict{Status: Failed, Message: firstErr.Error()}
	case len(pending) > 0:
		return Verdict{Status: Skipped, Message: "the PipelineRun ended before " + list(pending)}
	default:
		return Verdict{Status: Skipped, Message: "no task matched: " + list(misses)}
	}
}

// firstUnmet returns the first of a task's conditions that is false, or that cannot be tested.
func (m Matcher) firstUnmet(task string, results map[string]string) (string, error) {
	for _, c := range m.conditions[task] {
		if met, err := c.evaluate(results); !met {
			return c.text, err
		}
	}
	return "", nil
}

// validate rejects a watched task that could never end first: one that does not exist, or that depends on the sequencer.
func (m Matcher) validate(pipeline Pipeline) error {
	if len(pipeline.Tasks) == 0 {
		return nil
	}
	independent := map[string]bool{}
	for _, name := range m.Tasks {
		if _, known := pipeline.Tasks[name]; !known {
			return fmt.Errorf("the pipeline has no task %q; use one of %s", name, list(slices.Sorted(maps.Keys(pipeline.Tasks))))
		}
		if pipeline.dependsOnSelf(name, independent) {
			return fmt.Errorf("task %q cannot end before this one, %q; watch only tasks that run before or beside it", name, pipeline.Self)
		}
	}
	return nil
}

func (p Pipeline) dependsOnSelf(task string, visited map[string]bool) bool {
	if task == p.Self {
		return true
	}
	if visited[task] {
		return false
	}
	visited[task] = true
	return slices.ContainsFunc(p.Tasks[task].After, func(before string) bool { return p.dependsOnSelf(before, visited) })
}

func list(items []string) string {
	const shown = 10
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}
