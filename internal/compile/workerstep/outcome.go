package workerstep

import (
	"fmt"
	"maps"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
)

// Outcome returns what a TaskRun's would be, for a call's result. That comes from a pod, so only the expected results are taken.
func (s *Split) Outcome(result *data.CallResult) plan.Outcome {
	const longestMessage = 1000
	outcome := plan.Succeed(map[string]plan.Value{})
	for _, declared := range s.results {
		text, written := result.Results[declared.Name]
		if !written {
			continue
		}
		if value, err := resultValue(declared, text); err == nil {
			outcome.Results[declared.Name] = value
		} else if outcome.State == plan.Succeeded {
			outcome.State, outcome.Reason, outcome.Message = plan.Failed, plan.ReasonFailed, err.Error()
		}
	}
	for name, value := range result.Large {
		if s.expectsLarge(name) {
			outcome.Results[name] = value
		}
	}
	if result.Failure == "" {
		return outcome
	}
	outcome.State, outcome.Reason, outcome.ExitCode = plan.Failed, plan.ReasonFailed, result.ExitCode
	outcome.Message = plain.FirstBytes(result.Failure, longestMessage)
	if result.TimedOut {
		outcome.Reason = plan.ReasonTimedOut
	} else if result.Cancelled {
		outcome.Reason = plan.ReasonCancelled
	}
	return outcome
}

func (s *Split) expectsLarge(name string) bool {
	in := s.Call.Data
	return in != nil && (slices.ContainsFunc(in.LargeResults, func(large data.Result) bool { return large.Name == name }) ||
		slices.ContainsFunc(in.Outputs, func(output data.Output) bool { return output.Split && output.Name == name }))
}

func resultValue(declared tektonv1.TaskResult, text string) (plan.Value, error) {
	want := tektonv1.ParamType(declared.Type)
	if want == "" && declared.Properties != nil {
		want = tektonv1.ParamTypeObject
	}
	if want == "" || want == tektonv1.ParamTypeString {
		return plan.Text(text), nil
	}
	var value tektonv1.ParamValue
	if err := value.UnmarshalJSON([]byte(text)); err != nil || value.Type != want {
		return plan.Value{}, fmt.Errorf("result %q starts with %.40q; write a JSON %s of strings, as its type says", declared.Name, text, want)
	}
	for _, key := range slices.Sorted(maps.Keys(declared.Properties)) {
		if _, present := value.ObjectVal[key]; !present {
			return plan.Value{}, fmt.Errorf("result %q lacks the key %q; write every key that it declares", declared.Name, key)
		}
	}
	return children.FromTekton(value), nil
}
