package anysequencer

import (
	"encoding/json"
	"strings"
	"testing"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfptekton/sequencer"
)

func start(t *testing.T, spec string, preview *compile.Preview) plan.Body {
	t.Helper()
	source := &compile.Source{Preview: preview}
	if err := json.Unmarshal(compiletest.JSON(t, spec), &source.Spec); err != nil {
		t.Fatal(err)
	}
	return Compile(source)(plan.Tries{})
}

func TestRefusesBeforeItAsks(t *testing.T) {
	for name, c := range map[string]struct{ spec, want string }{
		"no params":           {`{}`, "nothing to wait for"},
		"unknown param":       {`params: [{name: tasks, value: a}]`, `param "tasks": unknown`},
		"object":              {`params: [{name: taskList, value: {a: b}}]`, "give a string or an array"},
		"array for a policy":  {`params: [{name: errorPolicy, value: [a]}]`, "give a string"},
		"unknown policy":      {`params: [{name: taskList, value: a}, {name: skippingPolicy, value: skip}]`, "use skipOnNoMatch or errorOnNoMatch"},
		"malformed condition": {`params: [{name: conditions, value: results_a_out}]`, `condition "results_a_out"`},
		"field in the spec":   {`customSpec: {spec: {taskList: a}}`, "has no fields"},
	} {
		t.Run(name, func(t *testing.T) {
			got, _ := start(t, c.spec, nil).(plan.Outcome)
			if got.Reason != plan.ReasonInvalid || !strings.Contains(got.Message, c.want) || got.Results["status"].Text != "Failed" {
				t.Errorf("got %+v, want it refused with %q", got, c.want)
			}
		})
	}
}

func TestPolicies(t *testing.T) {
	const strictSkip, strictError = `{name: skippingPolicy, value: errorOnNoMatch}`, `{name: errorPolicy, value: failOnError}`
	for name, c := range map[string]struct {
		policy  string
		verdict sequencer.Verdict
		reason  string
	}{
		"a match":                     {strictSkip + "," + strictError, sequencer.Verdict{Status: sequencer.Completed}, plan.ReasonSucceeded},
		"no match":                    {strictError, sequencer.Verdict{Status: sequencer.Skipped}, plan.ReasonSucceeded},
		"no match, errorOnNoMatch":    {strictSkip, sequencer.Verdict{Status: sequencer.Skipped}, ReasonNoMatch},
		"an error":                    {strictSkip, sequencer.Verdict{Status: sequencer.Failed}, plan.ReasonSucceeded},
		"an error, failOnError":       {strictError, sequencer.Verdict{Status: sequencer.Failed}, plan.ReasonFailed},
		"an unknown task, by default": {"", sequencer.Verdict{Status: sequencer.Failed, Invalid: true}, plan.ReasonInvalid},
	} {
		t.Run(name, func(t *testing.T) {
			ask := start(t, `params: [{name: taskList, value: [a, b]}, `+c.policy+`]`, nil).(plan.Lookup)
			answer, err := json.Marshal(c.verdict)
			if err != nil {
				t.Fatal(err)
			}
			got := ask.Then([][]byte{answer}).(plan.Outcome)
			if got.Reason != c.reason || (got.State == plan.Succeeded) != (c.reason == plan.ReasonSucceeded) || got.Results["status"].Text != string(c.verdict.Status) {
				t.Errorf("got %+v, want reason %s and status %s", got, c.reason, c.verdict.Status)
			}
		})
	}
}

func TestPreview(t *testing.T) {
	for value, want := range map[string]string{"a,b": "waits for any of a, b", "$(params.tasks)": "waits for any of the tasks that its params name"} {
		got := start(t, `params: [{name: taskList, value: "`+value+`"}]`, &compile.Preview{})
		if undecided, _ := got.(compile.Undecided); undecided.Why != want {
			t.Errorf("%s: got %+v, want %q", value, got, want)
		}
	}
}
