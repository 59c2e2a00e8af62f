// Package anysequencer compiles the AnySequencer custom task, which waits until any one of several tasks in its PipelineRun
// succeeds. Its plan is a single look-up, which is answered once there is a verdict.
package anysequencer

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfptekton/sequencer"
)

const (
	// Kind is the custom task's kind.
	Kind = "AnySequencer"
	// ReasonNoMatch fails a run under errorOnNoMatch.
	ReasonNoMatch = "NoMatch"
)

// VerdictLookup stays unanswered until the other tasks of the PipelineRun have got far enough to decide the verdict.
var VerdictLookup = compile.Lookup[sequencer.Request, sequencer.Verdict]{
	Kind: "the tasks to wait for", Name: compile.AsJSON[sequencer.Request](),
	Describe: func(sequencer.Request) string { return "the tasks to wait for" },
}

const paramNames = "taskList, conditions, skippingPolicy and errorPolicy"

// Compile implements compile.Compiler.
func Compile(source *compile.Source) func(plan.Tries) plan.Body {
	return func(plan.Tries) plan.Body {
		if embedded := source.Spec.CustomSpec; embedded != nil {
			if problems := Check(embedded.Spec.Raw); len(problems) > 0 {
				return invalid(problems.String())
			}
		}
		if source.Preview != nil && paramsUnknown(source) {
			return compile.Undecided{Why: "waits for any of the tasks that its params name"}
		}
		request, policy, err := readParams(source.Spec.Params)
		if err != nil {
			return invalid(err.Error())
		}
		matcher, err := request.Parse()
		if err != nil {
			return invalid(err.Error())
		}
		if source.Preview != nil {
			return compile.Undecided{Why: "waits for any of " + strings.Join(matcher.Tasks, ", ")}
		}
		return VerdictLookup.Read(request, func(verdict sequencer.Verdict) plan.Body { return outcomeOf(verdict, policy) })
	}
}

// Check rejects an embedded spec that is not empty, since its fields would otherwise be silently ignored.
func Check(spec []byte) compile.Problems {
	var fields map[string]json.RawMessage
	if len(spec) > 0 && (json.Unmarshal(spec, &fields) != nil || len(fields) > 0) {
		return compile.Problems{{Message: "an AnySequencer has no fields; give " + paramNames + " as params"}}
	}
	return nil
}

// paramsUnknown reports whether a preview lacks the params, or has references in them that only a run replaces.
func paramsUnknown(source *compile.Source) bool {
	params, _ := json.Marshal(source.Spec.Params) // they were decoded from JSON
	return source.Preview.AssumeInputs && len(source.Spec.Params) == 0 || strings.Contains(string(params), "$(")
}

func readParams(params v1beta1.Params) (sequencer.Request, sequencer.Policy, error) {
	var request sequencer.Request
	var skipping, onError string
	for _, param := range params {
		var err error
		switch param.Name {
		case "taskList":
			request.TaskList, err = textsOf(param.Value)
		case "conditions":
			request.Conditions, err = textsOf(param.Value)
		case "skippingPolicy":
			skipping, err = textOf(param.Value)
		case "errorPolicy":
			onError, err = textOf(param.Value)
		default:
			err = errors.New("unknown; the params are " + paramNames)
		}
		if err != nil {
			return request, sequencer.Policy{}, fmt.Errorf("param %.100q: %w", param.Name, err)
		}
	}
	policy, err := sequencer.ParsePolicy(skipping, onError)
	return request, policy, err
}

func textOf(value v1beta1.ParamValue) (string, error) {
	if value.Type != v1beta1.ParamTypeString {
		return "", errors.New("give a string")
	}
	return value.StringVal, nil
}

func textsOf(value v1beta1.ParamValue) ([]string, error) {
	switch {
	case value.Type == v1beta1.ParamTypeArray:
		return value.ArrayVal, nil
	case value.Type != v1beta1.ParamTypeString:
		return nil, errors.New("give a string or an array")
	case strings.TrimSpace(value.StringVal) == "":
		return nil, nil
	default:
		return []string{value.StringVal}, nil
	}
}

func outcomeOf(verdict sequencer.Verdict, policy sequencer.Policy) plan.Outcome {
	outcome := plan.Outcome{State: plan.Failed, Reason: plan.ReasonFailed, Message: verdict.Message, Results: resultsOf(verdict.Status)}
	switch {
	case verdict.Invalid:
		return invalid(verdict.Message)
	case !policy.Fails(verdict.Status):
		outcome.State, outcome.Reason = plan.Succeeded, plan.ReasonSucceeded
	case verdict.Status == sequencer.Skipped:
		outcome.Reason = ReasonNoMatch
	}
	return outcome
}

// invalid fails the run whatever the errorPolicy. Otherwise a misspelt task name would start the dependent tasks at once.
func invalid(message string) plan.Outcome {
	outcome := plan.Fail(plan.ReasonInvalid, "the %s is invalid: %s", Kind, message)
	outcome.Results = resultsOf(sequencer.Failed)
	return outcome
}

func resultsOf(status sequencer.Status) map[string]plan.Value {
	return map[string]plan.Value{"status": plan.Text(string(status))}
}
