package sequencer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Status is how a sequencer ends, in the words that its followers test.
type Status string

// The values of Status. Failed is the sequencer's own error, never a watched task's.
const (
	Completed Status = "Completed"
	Skipped   Status = "Skipped"
	Failed    Status = "Failed"
)

// Verdict has no Status while the sequencer must wait. It is stored in journals.
type Verdict struct {
	Status  Status `json:"status"`
	Message string `json:"message"`
	// Invalid is set where the request does not fit the pipeline.
	Invalid bool `json:"invalid,omitempty"`
}

// State is how far a pipeline task has come, in the words of a message.
type State string

// The values of State.
const (
	TaskPending   State = ""
	TaskSucceeded State = "succeeded"
	TaskFailed    State = "failed"
	TaskSkipped   State = "was skipped"
	// TaskStarved is a task that cannot start, and that Tekton lists neither as run nor as skipped.
	TaskStarved State = "needs a result that was not written"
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

// Judge gives the verdict. Of several tasks that match, it names the first in the watch.
func (w Watch) Judge(pipeline Pipeline) Verdict {
	if err := w.fit(pipeline); err != nil {
		return Verdict{Status: Failed, Message: err.Error(), Invalid: true}
	}
	var pending, misses []string
	var fault error
	for _, name := range w.Tasks {
		switch task := pipeline.Tasks[name]; task.State {
		case TaskPending:
			pending = append(pending, name)
		case TaskSucceeded:
			unmet, err := w.unmet(name, task.Results)
			if unmet == "" {
				return Verdict{Status: Completed, Message: name + " succeeded"}
			}
			misses, fault = append(misses, fmt.Sprintf("%s does not meet %.200q", name, unmet)), cmp.Or(fault, err)
		default:
			misses = append(misses, name+" "+string(task.State))
		}
	}
	switch {
	case len(pending) > 0 && !pipeline.Ended:
		return Verdict{Message: "waiting for any of " + list(pending)}
	case fault != nil:
		return Verdict{Status: Failed, Message: fault.Error()}
	case len(pending) > 0:
		return Verdict{Status: Skipped, Message: "the PipelineRun ended before " + list(pending)}
	default:
		return Verdict{Status: Skipped, Message: "no task matched: " + list(misses)}
	}
}

// unmet gives the first of a task's conditions that is false, or that cannot be tested.
func (w Watch) unmet(task string, results map[string]string) (string, error) {
	for _, c := range w.conditions[task] {
		if holds, err := c.holds(results); !holds {
			return c.text, err
		}
	}
	return "", nil
}

// fit refuses a task that the sequencer would wait for in vain.
func (w Watch) fit(pipeline Pipeline) error {
	if len(pipeline.Tasks) == 0 {
		return nil
	}
	independent := map[string]bool{}
	for _, name := range w.Tasks {
		if _, known := pipeline.Tasks[name]; !known {
			return fmt.Errorf("the pipeline has no task %q; use one of %s", name, list(slices.Sorted(maps.Keys(pipeline.Tasks))))
		}
		if pipeline.followsSelf(name, independent) {
			return fmt.Errorf("task %q cannot end before this one, %q; watch only tasks that run before or beside it", name, pipeline.Self)
		}
	}
	return nil
}

func (p Pipeline) followsSelf(task string, visited map[string]bool) bool {
	if task == p.Self {
		return true
	}
	if visited[task] {
		return false
	}
	visited[task] = true
	return slices.ContainsFunc(p.Tasks[task].After, func(before string) bool { return p.followsSelf(before, visited) })
}

func list(items []string) string {
	const shown = 10
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}
