package expr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"

	"weft.dev/weft/internal/core/plan"
)

// AsBool reads the value of a condition.
func AsBool(value plan.Value) (bool, error) {
	if value.Kind != plan.Literal || value.Text != "true" && value.Text != "false" {
		return false, fmt.Errorf("the expression gives %s; make it give true or false", Excerpt(value))
	}
	return value.Text == "true", nil
}

func firstIssue(issues *cel.Issues) error {
	first := issues.Errors()[0]
	message := strings.TrimSuffix(first.Message, " (in container '')")
	return fmt.Errorf("%s (CEL, line %d, column %d)", message, first.Location.Line(), first.Location.Column()+1)
}

// otherNames says what to write for a function that people know from Argo's expressions.
var otherNames = map[string]string{
	"jsonpath": "json(text).FIELD", "fromJson": "json(text)", "asInt": "int(value)", "asFloat": "double(value)", "len": "size(value)",
	"toJson": "the value itself, which becomes JSON", "date": "formatTime(timestamp, layout, zone)", "now": "a time such as timestamp('$(context.graph.startTime)')",
	"b64enc": "base64.encode(bytes(text))", "b64dec": "string(base64.decode(text))", "upper": "text.upperAscii()", "lower": "text.lowerAscii()",
}

// unknownFunction reports the first call of a function that does not exist. CEL's own message is the same as for a variable.
func unknownFunction(root ast.Expr) (err error) {
	ast.PreOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
		if err != nil || e.Kind() != ast.CallKind {
			return
		}
		call := e.AsCall()
		name := call.FunctionName()
		if baseEnv().HasFunction(name) || call.IsMemberFunction() && baseEnv().HasFunction(strings.Join(append(constantPath(call.Target()), name), ".")) {
			return
		}
		err = fmt.Errorf("unknown function %q; write %s", name, cmp.Or(otherNames[name], "one of CEL's, or of its string, list, math and encoder extensions"))
	}))
	return err
}

// withArguments adds to a call's error the values that it failed on, as in int("12 rows").
func withArguments(result ref.Val, name string, args []ref.Val) ref.Val {
	// These name their values themselves.
	if !types.IsError(result) || name == "json" || name == formatTimeName || slices.ContainsFunc(args, types.IsError) {
		return result
	}
	shown := make([]string, len(args))
	for i, arg := range args {
		const mostBytes = 1 << 10
		value, err := (&converter{limit: mostBytes}).value(arg)
		switch text, isText := arg.(types.String); {
		case isText:
			shown[i] = Excerpt(plan.Text(string(text)))
		case err != nil:
			shown[i] = "a " + arg.Type().TypeName()
		default:
			shown[i] = Excerpt(value)
		}
	}
	if symbol, isOperator := operators.FindReverseBinaryOperator(name); isOperator && len(args) == 2 {
		return types.NewErr("%s %s %s: %v", shown[0], symbol, shown[1], result)
	}
	return types.NewErr("%s(%s): %v", name, strings.Join(shown, ", "), result)
}
