package celtask

import (
	"fmt"
	"strings"
	"testing"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
)

const ref = "customRef: {apiVersion: cel.tekton.dev/v1alpha1, kind: CEL, name: ignored}\n"

func TestResults(t *testing.T) {
	for name, c := range map[string]struct{ expression, want string }{
		"a comparison":       {"'heads' == 'tails'", "false"},
		"an integer":         {"42 - 1", "41"},
		"a fraction":         {"1.0 / 4.0", "0.25"},
		"a string is bare":   {"'a' + \"b\"", "ab"},
		"a trailing newline": {"3 > 2\n", "true"},
		"a macro":            {"[1, 2].exists(n, n > 1)", "true"},
		"a list is JSON":     {"[1, 'a']", `[1,"a"]`},
		"a map is JSON":      {"{'b': [true], 'a': null}", `{"a":null,"b":[true]}`},
		"a duration":         {"duration('1m')", "60s"},
		"a type":             {"type(1)", "int"},
		"bytes":              {"b'abc' // a comment", "abc"},
		"$(…) is plain text": {"'$(params.x)'", "$(params.x)"},
	} {
		t.Run(name, func(t *testing.T) {
			trace := compiletest.Play(t, Compile, compiletest.World{Spec: ref + fmt.Sprintf("params: [{name: a, value: %q}, {name: b, value: '1'}]", c.expression)})
			trace.Expect(t, "0s Succeeded\na: "+c.want+"\nb: 1")
			if got := trace.Outcome.ChildReason; got != "EvaluationSuccess" {
				t.Errorf("got the reason %s", got)
			}
		})
	}
}

func TestFailures(t *testing.T) {
	for name, c := range map[string]struct{ params, reason, want string }{
		"no params":         {"", "CustomRunValidationFailed", "spec.params is empty"},
		"an empty one":      {"{name: a, value: ''}", "CustomRunValidationFailed", `param "a"`},
		"an array":          {"{name: a, value: ['1']}", "CustomRunValidationFailed", `param "a"`},
		"bad syntax":        {"{name: a, value: '1 +'}", "SyntaxError", "not valid CEL"},
		"a variable":        {"{name: a, value: heads == 'heads'}", "SyntaxError", "undeclared reference"},
		"mismatched types":  {"{name: a, value: 1 + 'a'}", "SyntaxError", "no matching overload"},
		"a later one fails": {"{name: a, value: '1'}, {name: b, value: 1 / 0}", "EvaluationError", "division by zero"},
		"too costly":        {"{name: a, value: 'lists.range(900).map(n, n + 1).size()'}", "EvaluationError", "max-cel-cost"},
	} {
		t.Run(name, func(t *testing.T) {
			got := compiletest.Play(t, Compile, compiletest.World{
				Spec: ref + "params: [" + c.params + "]", Configure: func(s *config.Settings) { s.MaxCELCost = 100 },
			}).Outcome
			if got.State != plan.Failed || got.ChildReason != c.reason || !strings.Contains(got.Message, c.want) || len(got.Results) > 0 || got.WorthRetrying() {
				t.Errorf("got %+v, want a final %s with %q and no results", got, c.reason, c.want)
			}
		})
	}
}
