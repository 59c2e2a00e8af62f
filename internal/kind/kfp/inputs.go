package kfp

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// Frame contains what a task can read from its enclosing DAG.
type Frame struct {
	executor.Run
	// Inputs are the DAG's.
	Inputs executor.Inputs
	// Siblings contains the outcomes of the tasks that it depends on.
	Siblings map[string]plan.Outcome

	// retry is the policy of the nearest enclosing DAG that has one.
	retry *ir.Retry
	// read is what the controller reads of the DAG's outputs or, once a task has started, of that task's.
	read reads
}

func noInputs() executor.Inputs {
	return executor.Inputs{Parameters: map[string]plan.Value{}, Artifacts: map[string]plan.Value{}}
}

// Resolve returns the inputs that a task passes, leaving out the absent ones.
func (f Frame) Resolve(name string, task *ir.Task) (executor.Inputs, error) {
	inputs := noInputs()
	for _, key := range slices.Sorted(maps.Keys(task.Inputs.Parameters)) {
		value, present, err := f.Parameter(task.Inputs.Parameters[key])
		if err != nil {
			return inputs, fmt.Errorf("input %q: %w", key, err)
		}
		if present {
			inputs.Parameters[key] = value
		}
	}
	// Expand placeholders only in constants. A task's output is data, even if it looks like a placeholder.
	fetched := f.withAbsent(task, inputs.Parameters)
	for _, key := range slices.Sorted(maps.Keys(inputs.Parameters)) {
		if task.Inputs.Parameters[key].Runtime == nil {
			continue
		}
		var err error
		if inputs.Parameters[key], err = f.expand(fetched[key], name, fetched); err != nil {
			return inputs, fmt.Errorf("input %q: %w", key, err)
		}
	}
	for key, input := range task.Inputs.Artifacts {
		value, present := f.Inputs.Artifacts[input.DAGInput]
		if input.Output != nil {
			value, present = f.output(input.Output.Task, input.Output.Artifact)
		}
		if present {
			inputs.Artifacts[key] = value
		}
	}
	return inputs, nil
}

// withAbsent returns the values for a task's placeholders: its given parameters, and null for each input that has no value.
func (f Frame) withAbsent(task *ir.Task, given map[string]plan.Value) map[string]plan.Value {
	absent := kfpvalue.Null()
	if f.isPreview() && f.Source.Preview.AssumeInputs {
		absent = unknown
	}
	all := make(map[string]plan.Value, len(task.Inputs.Parameters))
	for key := range task.Inputs.Parameters {
		all[key] = absent
	}
	maps.Copy(all, given)
	return all
}

// Parameter fetches one value, and applies its selector.
func (f Frame) Parameter(input ir.ParameterInput) (value plan.Value, present bool, err error) {
	switch {
	case input.Runtime != nil:
		present = input.Runtime.Constant != nil
		if present {
			value = kfpvalue.Plain(*input.Runtime.Constant)
		}
	case input.Output != nil:
		value, present = f.output(input.Output.Task, input.Output.Parameter)
	case input.FinalStatus != nil:
		value, present = f.finalStatus(input.FinalStatus.Task), true
	default:
		value, present = f.Inputs.Parameters[input.DAGInput]
	}
	if present && !kfpvalue.IsNull(value) && input.Selector != "" {
		value, err = f.applySelector(input.Selector, value)
	}
	return value, present && !kfpvalue.IsNull(value), err
}

func (f Frame) output(task, key string) (plan.Value, bool) {
	producer := f.Siblings[task]
	if producer.State != plan.Succeeded {
		return plan.Value{}, false
	}
	if f.isPreview() {
		return unknown, true
	}
	value, present := producer.Results[key]
	return value, present
}

// finalStatus returns a task's PipelineTaskFinalStatus. Like Kubeflow, it reports success as COMPLETE, though the schema says SUCCEEDED.
func (f Frame) finalStatus(task string) plan.Value {
	const unknownError = 2 // google.rpc.Code
	outcome, state, failure := f.Siblings[task], "CANCELLED", map[string]plan.Value{}
	switch outcome.State {
	case plan.Succeeded:
		state = "COMPLETE"
	case plan.Failed:
		state, failure["code"], failure["message"] = "FAILED", plan.Int(unknownError), plan.Text(outcome.Message)
	}
	if f.isPreview() {
		return unknown
	}
	return plan.MapOf(map[string]plan.Value{
		"state": plan.Text(state), "error": plan.MapOf(failure), "pipelineTaskName": plan.Text(task), "pipelineJobResourceName": plan.Text(f.JobName),
	})
}

func (f Frame) expand(constant plan.Value, task string, inputs map[string]plan.Value) (plan.Value, error) {
	var firstErr error
	limit := f.Source.Settings.MaxValueBytes
	size := 0
	expanded := kfpvalue.MapLeaves(constant, func(leaf plan.Value) plan.Value {
		if firstErr != nil || leaf.Kind != plan.String || !strings.Contains(leaf.Text, "{{") {
			return leaf
		}
		// Check the size before expanding. Each nested DAG can double a value, so a deep pipeline could exhaust memory.
		size += insertedBytes(leaf.Text, inputs)
		if size > limit {
			firstErr = fmt.Errorf("its placeholders give %w (%d); pass large data as an artifact", errTooLarge, limit)
			return leaf
		}
		var text string
		text, firstErr = f.Expand(leaf.Text, task, inputs)
		return plan.Text(text)
	})
	return expanded, firstErr
}

// insertedBytes is about how much the inputs add to a text.
func insertedBytes(text string, inputs map[string]plan.Value) (size int) {
	_, _ = protocol.Expand(text, func(placeholder protocol.Placeholder) (string, bool, error) { // only the lookup could fail
		if name, isInput := placeholder.InputParameter(); isInput {
			size += inputs[name].Size()
		}
		return "", true, nil
	})
	return size
}
