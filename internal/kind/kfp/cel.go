package kfp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/google/cel-go/cel"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
)

var (
	errUnknown  = errors.New("the value takes a run")
	errTooLarge = errors.New("more bytes than max-value-bytes")
	// errMarker rejects text that parses to a spill marker, since a launcher would read the file that the marker names.
	errMarker = errors.New("its JSON holds the key that marks a spilled value; rename that key")
)

const variableInputs, variableText = "inputs", "string_value"

// parseSelector parses a parameterExpressionSelector, after renaming KFP's function parseJson to Weft's json.
func parseSelector(selector string) (*expr.Program, error) {
	return expr.ParsePlainCEL(strings.ReplaceAll(selector, "parseJson("+variableText+")", "json("+variableText+")"))
}

func checkCEL(parse func(string) (*expr.Program, error), source, variable string, want *cel.Type) error {
	program, err := parse(source)
	if err != nil {
		return err
	}
	return program.Check(map[string]*cel.Type{variable: cel.DynType}, want)
}

func (f Frame) eval(program *expr.Program, variable string, value plan.Value) (plan.Value, error) {
	limits := expr.Limits{Cost: f.Source.Settings.MaxCELCost, MaxBytes: f.Source.Settings.MaxValueBytes}
	return program.Eval(map[string]plan.Value{variable: value}, expr.Expander{}, limits)
}

func (f Frame) applySelector(selector string, value plan.Value) (plan.Value, error) {
	if protocol.ContainsSpilled(value) {
		return value, fmt.Errorf("selector %s: %w", selector, executor.ErrSpilled)
	}
	if f.isPreview() && isUnknown(value) {
		return unknown, nil
	}
	program, err := parseSelector(selector)
	if err == nil {
		value, err = f.eval(program, variableText, plan.Text(kfpvalue.Text(value)))
	}
	if err == nil && protocol.ContainsSpilled(value) {
		err = errMarker
	}
	if err != nil {
		return value, fmt.Errorf("selector %s: %w", selector, err)
	}
	return value, nil
}

// EvalCondition evaluates a task's condition on its resolved inputs. An empty condition is true.
func (f Frame) EvalCondition(condition string, inputs executor.Inputs) (bool, error) {
	if condition == "" {
		return true, nil
	}
	program, err := expr.ParsePlainCEL(condition)
	if err != nil {
		return false, fmt.Errorf("condition %s: %w", condition, err)
	}
	for _, use := range program.Uses {
		switch value := inputs.Parameters[use.Part(2)]; {
		case protocol.ContainsSpilled(value):
			return false, fmt.Errorf("condition %s: %w", condition, executor.ErrSpilled)
		case f.isPreview() && isUnknown(value):
			return false, errUnknown
		}
	}
	values := plan.MapOf(map[string]plan.Value{"parameter_values": kfpvalue.Doubles(plan.MapOf(inputs.Parameters))})
	result, err := f.eval(program, variableInputs, values)
	if err == nil && !kfpvalue.IsBoolean(result) {
		err = fmt.Errorf("it gives %s; make it true or false", expr.Excerpt(result))
	}
	if err != nil {
		return false, fmt.Errorf("condition %s: %w", condition, err)
	}
	return result.Text == "true", nil
}

// PermanentFailure fails a node because of an invalid value. It is not retried, since another attempt would fail the same way.
func PermanentFailure(err error) plan.Outcome {
	if _, over := errors.AsType[*expr.LimitError](err); over || errors.Is(err, errTooLarge) {
		return plan.Fail(plan.ReasonLimitExceeded, "%v", err)
	}
	return plan.Fail(plan.ReasonInvalid, "%v", err)
}
