package kfp

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// Frame is what a task sees of the DAG that it is in.
type Frame struct {
	executor.Run
	// Inputs are the DAG's.
	Inputs executor.Inputs
	// Siblings holds the outcomes of the tasks that it depends on.
	Siblings map[string]plan.Outcome

	// retry is the policy of the nearest DAG around it that has one.
	retry *ir.Retry
}

func noInputs() executor.Inputs {
	return executor.Inputs{Parameters: map[string]plan.Value{}, Artifacts: map[string]plan.Value{}}
}

// Resolve gives the inputs that a task passes, leaving out the absent ones.
func (f Frame) Resolve(name string, task *ir.Task) (executor.Inputs, error) {
	inputs := noInputs()
	for _, key := range kfpvalue.SortedKeys(task.Inputs.Parameters) {
		value, present, err := f.Parameter(task.Inputs.Parameters[key])
		if err != nil {
			return inputs, fmt.Errorf("input %q: %w", key, err)
		}
		if present {
			inputs.Parameters[key] = value
		}
	}
	// Only constants hold placeholders. What a step gave is never read for them.
	fetched := f.withAbsent(task, inputs.Parameters)
	for _, key := range kfpvalue.SortedKeys(inputs.Parameters) {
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

// withAbsent copies a task's parameters for its f-strings, with null for each that it passes and that has no value.
func (f Frame) withAbsent(task *ir.Task, given map[string]plan.Value) map[string]plan.Value {
	absent := kfpvalue.Null()
	if f.previews() && f.Source.Preview.AssumeInputs {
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
		if present = input.Runtime.Constant != nil; present {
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
		value, err = f.selected(input.Selector, value)
	}
	return value, present && !kfpvalue.IsNull(value), err
}

func (f Frame) output(task, key string) (plan.Value, bool) {
	producer := f.Siblings[task]
	if producer.State != plan.Succeeded {
		return plan.Value{}, false
	}
	if f.previews() {
		return unknown, true
	}
	value, present := producer.Results[key]
	return value, present
}

// finalStatus says COMPLETE for a success, as upstream does, though the schema has SUCCEEDED.
func (f Frame) finalStatus(task string) plan.Value {
	const unknownError = 2 // google.rpc.Code
	outcome, state, failure := f.Siblings[task], "CANCELLED", map[string]plan.Value{}
	switch outcome.State {
	case plan.Succeeded:
		state = "COMPLETE"
	case plan.Failed:
		state, failure["code"], failure["message"] = "FAILED", plan.Int(unknownError), plan.Text(outcome.Message)
	}
	if f.previews() {
		return unknown
	}
	return plan.MapOf(map[string]plan.Value{
		"state": plan.Text(state), "error": plan.MapOf(failure), "pipelineTaskName": plan.Text(task), "pipelineJobResourceName": plan.Text(f.JobName),
	})
}

func (f Frame) expand(constant plan.Value, task string, inputs map[string]plan.Value) (plan.Value, error) {
	var fault error
	limit := f.Source.Settings.MaxValueBytes
	size := 0
	expanded := kfpvalue.MapLeaves(constant, func(leaf plan.Value) plan.Value {
		if fault != nil || leaf.Kind != plan.String || !strings.Contains(leaf.Text, "{{") {
			return leaf
		}
		// Measured first, since each of a hundred nested DAGs could double a value.
		if size += insertedBytes(leaf.Text, inputs); size > limit {
			fault = fmt.Errorf("its placeholders give %w (%d); pass large data as an artifact", errTooLarge, limit)
			return leaf
		}
		var text string
		text, fault = f.Expand(leaf.Text, task, inputs)
		return plan.Text(text)
	})
	return expanded, fault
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

// Bind gives a component its inputs, with defaults and as the types that it declares. Others stay as they are.
func Bind(component *ir.Component, given executor.Inputs) (executor.Inputs, error) {
	return bind(component, given, false)
}

// Defaulted names the parameters to which Bind gave their defaults.
func Defaulted(given, bound executor.Inputs) []string {
	return slices.DeleteFunc(kfpvalue.SortedKeys(bound.Parameters), func(name string) bool {
		value, passed := given.Parameters[name]
		return passed && !kfpvalue.IsNull(value)
	})
}

// bind lets an unknown value be of any type, but only in a preview: in a run, the same text is a step's.
func bind(component *ir.Component, given executor.Inputs, previews bool) (executor.Inputs, error) {
	inputs := executor.Inputs{Parameters: maps.Clone(given.Parameters), Artifacts: given.Artifacts}
	for _, name := range kfpvalue.SortedKeys(component.Inputs.Parameters) {
		spec := component.Inputs.Parameters[name]
		value, present := inputs.Parameters[name]
		if !present || kfpvalue.IsNull(value) {
			delete(inputs.Parameters, name)
			if spec.Default == nil || kfpvalue.IsNull(*spec.Default) {
				if err := absent(name, spec.Optional); err != nil {
					return inputs, err
				}
				continue
			}
			value = kfpvalue.Plain(*spec.Default)
		}
		if previews && value.Kind == plan.String && isUnknown(value) {
			continue
		}
		var err error
		if inputs.Parameters[name], err = typed(spec, value); err != nil {
			return inputs, fmt.Errorf("input %q: %w", name, err)
		}
	}
	for _, name := range kfpvalue.SortedKeys(component.Inputs.Artifacts) {
		if _, present := inputs.Artifacts[name]; !present {
			if err := absent(name, component.Inputs.Artifacts[name].Optional); err != nil {
				return inputs, err
			}
		}
	}
	return inputs, nil
}

// absent lets a value that is only passing through be missing, for the task that takes it to judge.
func absent(name string, optional bool) error {
	if optional || strings.HasPrefix(name, ir.ChannelPrefix) {
		return nil
	}
	return fmt.Errorf("input %q has no value; pass one, or give it a default", name)
}

func typed(spec ir.ParameterSpec, value plan.Value) (plan.Value, error) {
	if protocol.HoldsSpilled(value) {
		return value, nil
	}
	fits := true
	switch spec.Type {
	case kfpvalue.String:
		value = plan.Text(kfpvalue.Text(value))
	case kfpvalue.Integer:
		fits, value = kfpvalue.IsNumber(value), kfpvalue.Plain(value)
	case kfpvalue.Double:
		if fits = kfpvalue.IsNumber(value); fits {
			value = kfpvalue.Doubles(value)
		}
	case kfpvalue.Boolean:
		fits = kfpvalue.IsBoolean(value)
	case kfpvalue.List:
		fits = value.Kind == plan.List
	case kfpvalue.Struct, kfpvalue.FinalStatus:
		fits = value.Kind == plan.Map
	}
	if !fits {
		return value, fmt.Errorf("%s is not a %s; pass one", expr.Excerpt(value), spec.Type)
	}
	allowed := func(literal plan.Value) bool { return kfpvalue.Text(literal) == kfpvalue.Text(value) }
	if len(spec.Literals) > 0 && !slices.ContainsFunc(spec.Literals, allowed) {
		return value, fmt.Errorf("%s is not allowed; pass one of %s", expr.Excerpt(value), kfpvalue.Text(plan.ListOf(spec.Literals)))
	}
	return value, nil
}
