// Package celtask compiles the CEL custom task. Each param is an expression, whose value becomes the result of the same name.
package celtask

import (
	"errors"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// The reasons that the original CEL controller reports.
const (
	reasonSuccess    = "EvaluationSuccess"
	reasonSyntax     = "SyntaxError"
	reasonEvaluation = "EvaluationError"
	reasonInvalid    = "CustomRunValidationFailed"
)

// Compile implements compile.Compiler.
func Compile(source *compile.Source) func(plan.Tries) plan.Body {
	return func(plan.Tries) plan.Body {
		params := source.Spec.Params
		if len(params) == 0 {
			return fail(reasonInvalid, "spec.params is empty; give each CEL expression as a param")
		}
		for _, param := range params {
			if param.Value.Type != v1beta1.ParamTypeString || param.Value.StringVal == "" {
				return fail(reasonInvalid, "param %q is not a CEL expression; give it as a string that is not empty", param.Name)
			}
		}
		if source.Preview != nil {
			return compile.Undecided{Why: "the expressions are evaluated when it runs"}
		}
		return evaluate(params, expr.Limits{Cost: source.Settings.MaxCELCost, MaxBytes: source.Settings.MaxValueBytes})
	}
}

func evaluate(params v1beta1.Params, limits expr.Limits) plan.Outcome {
	outcome := plan.Succeed(map[string]plan.Value{})
	outcome.ChildReason, outcome.Message = reasonSuccess, "the expressions were evaluated"
	for _, param := range params {
		text := param.Value.StringVal
		program, err := expr.ParseConstantCEL(text)
		if err != nil {
			return fail(reasonSyntax, "param %q: %s is not valid CEL: %v", param.Name, expr.Excerpt(plan.Text(text)), err)
		}
		value, err := program.Eval(nil, expr.Expander{}, limits)
		if _, over := errors.AsType[*expr.LimitError](err); err != nil && !over {
			if formatted, ok := format(text, limits); ok {
				value, err = formatted, nil
			}
		}
		if err != nil {
			failure := fail(reasonEvaluation, "param %q: cannot evaluate %s: %v", param.Name, expr.Excerpt(plan.Text(text)), err)
			if _, over := errors.AsType[*expr.LimitError](err); over {
				failure.Reason = plan.ReasonLimitExceeded
			}
			return failure
		}
		outcome.Results[param.Name] = plan.Text(value.String())
	}
	return outcome
}

// format evaluates an expression to text, for a value that JSON cannot represent, such as a type or bytes.
func format(expression string, limits expr.Limits) (plan.Value, bool) {
	program, err := expr.ParseConstantCEL("'%s'.format([" + expression + "\n])")
	if err != nil {
		return plan.Value{}, false
	}
	value, err := program.Eval(nil, expr.Expander{}, limits)
	return value, err == nil
}

// fail returns an outcome that is not retried, since the same expression would fail again.
func fail(reason, message string, args ...any) plan.Outcome {
	outcome := plan.Fail(plan.ReasonInvalid, message, args...)
	outcome.ChildReason = reason
	return outcome
}
