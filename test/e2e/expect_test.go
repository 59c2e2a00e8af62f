package e2e

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"knative.dev/pkg/apis"

	"weft.dev/weft/test/harness"
)

func expectEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func expectMentions(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("want %q in: %s", phrase, text)
		}
	}
}

func expectFailure(t *testing.T, status apis.ConditionAccessor, reason string, phrases ...string) {
	t.Helper()
	state := harness.StateOf(status)
	if !state.Failed() || state.Reason != reason {
		t.Errorf("got %s; want a failure with reason %s", state, reason)
	}
	expectMentions(t, state.Message, phrases...)
}

// expectAttempts checks which paths have children, and how many each has.
func expectAttempts(t *testing.T, children harness.Children, want map[string]int) {
	t.Helper()
	if diff := cmp.Diff(want, children.Attempts(), cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("children at each path (-want +got):\n%s", diff)
	}
}

// valueOf gives the param named value, which the Tasks in testdata take.
func valueOf(run *tektonv1.TaskRun) string {
	for _, param := range run.Spec.Params {
		if param.Name == "value" {
			return param.Value.StringVal
		}
	}
	return "(no such param)"
}

// valuesByPath gives the value that each path's last TaskRun was passed.
func valuesByPath(children harness.Children) map[string]string {
	values := map[string]string{}
	for path, attempts := range children {
		values[path] = valueOf(attempts[len(attempts)-1].TaskRun)
	}
	return values
}

func pipelineResults(run *tektonv1.PipelineRun) map[string]string {
	results := map[string]string{}
	for _, result := range run.Status.Results {
		results[result.Name] = result.Value.StringVal
	}
	return results
}

// mostAtOnce is the greatest number of a task's finished TaskRuns that overlapped. Their times
// are whole seconds, so one that starts in the second when another ends does not overlap it.
func mostAtOnce(children harness.Children, task string) int {
	var runs []harness.Child
	for path, attempts := range children {
		for _, child := range attempts {
			if strings.HasPrefix(path, task+"[") {
				runs = append(runs, child)
			}
		}
	}
	most := 0
	for _, started := range runs {
		at, running := started.CreationTimestamp.Time, 0
		for _, run := range runs {
			if !run.CreationTimestamp.After(at) && run.Ended().After(at) {
				running++
			}
		}
		most = max(most, running)
	}
	return most
}
