package siblings

import (
	"encoding/json"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"weft.dev/weft/internal/kind/kfptekton/sequencer"
)

// child is what a TaskRun, a CustomRun and a PipelineRun have in common.
type child struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		duckv1.Status `json:",inline"`
		Results       []struct {
			Name string `json:"name"`
			// Value is raw JSON, since Tekton's own type would parse a string that looks like an array as an array.
			Value json.RawMessage `json:"value"`
		} `json:"results"`
	} `json:"status"`
}

// results returns the run's results as text, with arrays and objects as JSON.
func (c child) results() map[string]string {
	results := map[string]string{}
	for _, result := range c.Status.Results {
		var text string
		if json.Unmarshal(result.Value, &text) != nil {
			text = string(result.Value)
		}
		results[result.Name] = text
	}
	return results
}

func tasksOf(parent *tektonv1.PipelineRun) (tasks, finally []tektonv1.PipelineTask) {
	if spec := parent.Status.PipelineSpec; spec != nil {
		return spec.Tasks, spec.Finally
	}
	return nil, nil
}

// producers names the tasks whose results the watched ones take.
func producers(parent *tektonv1.PipelineRun, watched []string) []string {
	var names []string
	tasks, _ := tasksOf(parent)
	for i := range tasks {
		if slices.Contains(watched, tasks[i].Name) {
			for _, ref := range tektonv1.PipelineTaskResultRefs(&tasks[i]) {
				names = append(names, ref.PipelineTask)
			}
		}
	}
	return names
}

func summarize(parent *tektonv1.PipelineRun, children []child) sequencer.Pipeline {
	pipeline := sequencer.Pipeline{Tasks: map[string]sequencer.Task{}, Ended: parent.IsDone()}
	runs := runsByTask(parent, children)
	tasks, finally := tasksOf(parent)
	var beforeFinally []string
	for _, spec := range tasks {
		task := taskOf(runs[spec.Name], spec.IsMatrixed())
		task.After = spec.Deps()
		pipeline.Tasks[spec.Name], beforeFinally = task, append(beforeFinally, spec.Name)
	}
	for _, spec := range finally {
		task := taskOf(runs[spec.Name], spec.IsMatrixed())
		task.After = beforeFinally
		pipeline.Tasks[spec.Name] = task
	}
	mark := func(name string, state sequencer.State) {
		if task, known := pipeline.Tasks[name]; known && len(runs[name]) == 0 {
			task.State = state
			pipeline.Tasks[name] = task
		}
	}
	for i := range tasks {
		if needsMissingResult(&tasks[i], pipeline) {
			mark(tasks[i].Name, sequencer.TaskMissingResult)
		}
	}
	for _, skipped := range parent.Status.SkippedTasks {
		mark(skipped.Name, sequencer.TaskSkipped)
	}
	return pipeline
}

// runsByTask groups runs by the parent's child references, since labels are also copied to runs that it does not own. A run that
// was not read is a zero child.
func runsByTask(parent *tektonv1.PipelineRun, children []child) map[string][]child {
	type key struct{ kind, name string }
	owned := map[key]child{}
	for _, c := range children {
		if metav1.IsControlledBy(&c, parent) {
			owned[key{c.Kind, c.Name}] = c
		}
	}
	runs := map[string][]child{}
	// Tekton gathers a matrix's results in the order of the runs' names, but v1.0 lists the references in any order.
	byName := func(a, b tektonv1.ChildStatusReference) int { return strings.Compare(a.Name, b.Name) }
	for _, ref := range slices.SortedFunc(slices.Values(parent.Status.ChildReferences), byName) {
		runs[ref.PipelineTaskName] = append(runs[ref.PipelineTaskName], owned[key{ref.Kind, ref.Name}])
	}
	return runs
}

// taskOf returns a task's state from its runs. A matrix succeeds when all of its runs have, and each of its results is a JSON array.
func taskOf(runs []child, matrix bool) sequencer.Task {
	failed := func(c child) bool { return c.Status.GetCondition(apis.ConditionSucceeded).IsFalse() }
	unfinished := func(c child) bool { return !c.Status.GetCondition(apis.ConditionSucceeded).IsTrue() }
	switch {
	case slices.ContainsFunc(runs, failed):
		return sequencer.Task{State: sequencer.TaskFailed}
	case len(runs) == 0 || slices.ContainsFunc(runs, unfinished):
		return sequencer.Task{State: sequencer.TaskPending}
	case !matrix:
		return sequencer.Task{State: sequencer.TaskSucceeded, Results: runs[0].results()}
	}
	gathered := map[string][]string{}
	for _, run := range runs {
		for name, value := range run.results() {
			gathered[name] = append(gathered[name], value)
		}
	}
	results := map[string]string{}
	for name, values := range gathered {
		array, _ := json.Marshal(values) // strings always encode
		results[name] = string(array)
	}
	return sequencer.Task{State: sequencer.TaskSucceeded, Results: results}
}

func needsMissingResult(task *tektonv1.PipelineTask, pipeline sequencer.Pipeline) bool {
	return slices.ContainsFunc(tektonv1.PipelineTaskResultRefs(task), func(ref *tektonv1.ResultRef) bool {
		producer := pipeline.Tasks[ref.PipelineTask]
		_, written := producer.Results[ref.Result]
		return producer.State == sequencer.TaskSucceeded && !written
	})
}
