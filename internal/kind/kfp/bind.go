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

// Bind applies a component's defaults to its inputs, and converts them to the declared types. Undeclared inputs are kept unchanged.
func Bind(component *ir.Component, given executor.Inputs) (executor.Inputs, error) {
	return bind(component, given, false)
}

// Defaulted returns the names of the parameters that Bind set to their defaults.
func Defaulted(given, bound executor.Inputs) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(bound.Parameters)), func(name string) bool {
		value, passed := given.Parameters[name]
		return passed && !kfpvalue.IsNull(value)
	})
}

// bind implements Bind. In a preview, the stand-in for an unknown value is accepted for any type. In a real run the same text
// could be a task's output, so it is checked as usual.
func bind(component *ir.Component, given executor.Inputs, isPreview bool) (executor.Inputs, error) {
	inputs := executor.Inputs{Parameters: maps.Clone(given.Parameters), Artifacts: given.Artifacts}
	for _, name := range slices.Sorted(maps.Keys(component.Inputs.Parameters)) {
		spec := component.Inputs.Parameters[name]
		value, present := inputs.Parameters[name]
		if !present || kfpvalue.IsNull(value) {
			delete(inputs.Parameters, name)
			if spec.Default == nil || kfpvalue.IsNull(*spec.Default) {
				if err := checkAbsent(name, spec.Optional); err != nil {
					return inputs, err
				}
				continue
			}
			value = kfpvalue.Plain(*spec.Default)
		}
		if isPreview && value.Kind == plan.String && isUnknown(value) {
			continue
		}
		var err error
		if inputs.Parameters[name], err = convert(spec, value); err != nil {
			return inputs, fmt.Errorf("input %q: %w", name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(component.Inputs.Artifacts)) {
		if _, present := inputs.Artifacts[name]; !present {
			if err := checkAbsent(name, component.Inputs.Artifacts[name].Optional); err != nil {
				return inputs, err
			}
		}
	}
	return inputs, nil
}

// checkAbsent returns an error if an input with no value is required. An input that a DAG only forwards to its tasks may be
// absent: the task that uses it decides.
func checkAbsent(name string, optional bool) error {
	if optional || strings.HasPrefix(name, ir.ChannelPrefix) {
		return nil
	}
	return fmt.Errorf("input %q has no value; pass one, or give it a default", name)
}

func convert(spec ir.ParameterSpec, value plan.Value) (plan.Value, error) {
	if protocol.ContainsSpilled(value) {
		return value, nil
	}
	fits := true
	switch spec.Type {
	case kfpvalue.String:
		value = plan.Text(kfpvalue.Text(value))
	case kfpvalue.Integer:
		fits, value = kfpvalue.IsNumber(value), kfpvalue.Plain(value)
	case kfpvalue.Double:
		fits = kfpvalue.IsNumber(value)
		if fits {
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
