package child

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"knative.dev/pkg/apis"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/core/plan"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func statusYAML(status, reason, rest string) string {
	return fmt.Sprintf("status: {conditions: [{type: Succeeded, status: %q, reason: %s}], %s}", status, reason, rest)
}

func failed(reason, childReason string, exitCode int) plan.Outcome {
	return plan.Outcome{State: plan.Failed, Reason: reason, ChildReason: childReason, ExitCode: exitCode}
}

type observation struct {
	object string
	want   Status
}

func testObservations[T any](t *testing.T, observe func(*T, *Status), tests map[string]observation) {
	t.Helper()
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var got Status
			observe(parse[T](t, test.object), &got)
			if diff := cmp.Diff(test.want, got, cmpopts.EquateEmpty()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestTaskRunOutcome(t *testing.T) {
	const exit137 = "steps: [{terminated: {exitCode: 137, reason: OOMKilled}}]"
	testObservations(t, observeTaskRun, map[string]observation{
		"new":        {"{}", Status{}},
		"running":    {statusYAML("Unknown", "Running", ""), Status{}},
		"cancelling": {"spec: {status: TaskRunCancelled}", Status{Cancelling: true}},
		"succeeded": {
			statusYAML("True", "Succeeded", "results: [{name: rows, value: '007'}]"),
			Status{Outcome: plan.Succeed(map[string]plan.Value{"rows": plan.Text("007")})},
		},
		"failed with a result": {
			statusYAML("False", "Failed", "results: [{name: rows, value: '3'}]"),
			Status{Outcome: plan.Outcome{State: plan.Failed, Reason: "Failed", Results: map[string]plan.Value{"rows": plan.Text("3")}}},
		},
		"the exit code is that of the step that ended it": {
			statusYAML("False", "StepFailed", `podName: load-pod, steps: [{terminated: {exitCode: 0}}, {terminated: {exitCode: 9}, terminationReason: Continued},
 {terminated: {exitCode: 42}}, {terminated: {exitCode: 1}}]`),
			Status{Outcome: failed("Failed", "StepFailed", 42), FailedPod: FailedPod{Name: "load-pod"}, Steps: Steps{Pod: "load-pod"}},
		},
		"its pod cannot be scheduled": {
			"spec: {timeout: 1h}\n" + statusYAML("Unknown", "ExceededNodeResources", ""), Status{Pending: "ExceededNodeResources", Timeout: time.Hour},
		},
		"its timeout does not count under a full quota": {
			"spec: {timeout: 1h}\n" + statusYAML("Unknown", "ExceededResourceQuota", ""), Status{Pending: "ExceededResourceQuota"},
		},
		"succeeded at Tekton's second try": {statusYAML("True", "Succeeded", "retriesStatus: [{}]"), Status{Outcome: plan.Succeed(nil), PodsMayLive: true}},
		"its node is gone": {
			statusYAML("False", "Failed", "podName: load-pod, steps: [{running: {}}]"),
			Status{Outcome: failed("Failed", "", 0), FailedPod: FailedPod{Name: "load-pod", Interrupted: true}, Steps: Steps{Pod: "load-pod"}},
		},
		"a missing Secret": {
			statusYAML("False", "CreateContainerConfigError", "steps: [{container: step-a, waiting: {message: no Secret}}, {container: step-b, waiting: {message: no Secret}}]"),
			Status{PodsMayLive: true, Outcome: plan.Outcome{
				State: plan.Failed, Reason: "Failed", ChildReason: "CreateContainerConfigError", Message: `; container "step-a" cannot start: no Secret`,
			}},
		},
		"out of memory, by its reason": {statusYAML("False", "StepOOM", exit137), Status{Outcome: failed("OOMKilled", "StepOOM", 137), PodsMayLive: true}},
		"out of memory, by its step": {statusYAML("False", "Failed", exit137), Status{PodsMayLive: true, Outcome: plan.Outcome{
			State: plan.Failed, Reason: "OOMKilled", ExitCode: 137, Message: `; container "" was OOMKilled`,
		}}},
		"a fetched StepAction's step is listed first": {
			statusYAML("False", "Failed", `taskSpec: {steps: [{name: ""}, {name: fetched}]},
 steps: [{name: fetched, container: step-fetched, terminated: {exitCode: 1}}, {name: unnamed-0, container: step-unnamed-0, terminated: {exitCode: 42}}]`),
			Status{Outcome: failed("Failed", "", 42), Steps: Steps{Current: "step-unnamed-0"}},
		},
		"evicted":                    {statusYAML("False", "PodEvicted", ""), Status{Outcome: failed("Evicted", "PodEvicted", 0), PodsMayLive: true}},
		"timed out has no exit code": {statusYAML("False", "TaskRunTimeout", exit137), Status{Outcome: failed("TimedOut", "TaskRunTimeout", 0), PodsMayLive: true}},
		"cancelled":                  {statusYAML("False", "TaskRunCancelled", exit137), Status{Outcome: failed("Cancelled", "TaskRunCancelled", 0), PodsMayLive: true}},
		"any other reason":           {statusYAML("False", "TaskRunImagePullFailed", ""), Status{Outcome: failed("Failed", "TaskRunImagePullFailed", 0), PodsMayLive: true}},
	})
}

func TestLargeResultNamesTheRemedy(t *testing.T) {
	const declared, exit1 = "taskSpec: {results: [{name: list, type: array}]}, ", "steps: [{terminated: {exitCode: 1}}]"
	for name, test := range map[string]struct {
		reason, rest string
		hinted       bool
	}{
		"by its reason":           {"TaskRunResultLargerThanAllowedLimit", "", true},
		"exit 1 with no results":  {"StepFailed", declared + exit1, true},
		"its results arrived":     {"StepFailed", declared + "results: [{name: list, value: a}], " + exit1, false},
		"it declares only text":   {"StepFailed", "taskSpec: {results: [{name: rows}]}, " + exit1, false},
		"it declares no results":  {"StepFailed", exit1, false},
		"it gave some other code": {"StepFailed", declared + "steps: [{terminated: {exitCode: 2}}]", false},
	} {
		t.Run(name, func(t *testing.T) {
			var got Status
			observeTaskRun(parse[tektonv1.TaskRun](t, statusYAML("False", test.reason, test.rest)), &got)
			if strings.Contains(got.Outcome.Message, "largeResults") != test.hinted {
				t.Errorf("the message is %q", got.Outcome.Message)
			}
		})
	}
}

func TestPipelineRunOutcome(t *testing.T) {
	testObservations(t, observePipelineRun, map[string]observation{
		"cancelling with no status": {"spec: {status: Cancelled}", Status{Cancelling: true}},
		"completed with skips": {
			statusYAML("True", "Completed", "results: [{name: digest, value: abc}]"),
			Status{Outcome: plan.Outcome{State: plan.Succeeded, Reason: "Succeeded", ChildReason: "Completed", Results: map[string]plan.Value{"digest": plan.Text("abc")}}},
		},
		"timed out": {statusYAML("False", "PipelineRunTimeout", ""), Status{Outcome: failed("TimedOut", "PipelineRunTimeout", 0), PodsMayLive: true}},
		"cancelled": {statusYAML("False", "Cancelled", ""), Status{Outcome: failed("Cancelled", "", 0), PodsMayLive: true}},
	})
}

func TestCustomRunOutcome(t *testing.T) {
	testObservations(t, observeCustomRun, map[string]observation{
		"unserved":   {"spec: {status: RunCancelled}", Status{Unserved: true, Cancelling: true}},
		"served":     {statusYAML("Unknown", "Running", ""), Status{}},
		"timed out":  {statusYAML("False", "CustomRunTimedOut", ""), Status{Outcome: failed("TimedOut", "CustomRunTimedOut", 0)}},
		"cancelled":  {statusYAML("False", "CustomRunCancelled", ""), Status{Outcome: failed("Cancelled", "CustomRunCancelled", 0)}},
		"at a limit": {statusYAML("False", "LimitExceeded", ""), Status{Outcome: failed("LimitExceeded", "", 0)}},
	})
}

func TestCustomRunResultIsAListOnlyWhereTektonMakesOne(t *testing.T) {
	for text, items := range map[string]int{`["a","b"]`: 2, `[]`: 0, `[1,2]`: 0, `{"a":"b"}`: 0, `plain`: 0} {
		run := parse[v1beta1.CustomRun](t, statusYAML("True", "Succeeded", fmt.Sprintf("results: [{name: r, value: %q}]", text)))
		var got Status
		observeCustomRun(run, &got)
		if value := got.Outcome.Results["r"]; len(value.Items) != items || value.String() != text {
			t.Errorf("%s became %+v", text, value)
		}
	}
}

func TestLongMessageIsCutBetweenRunes(t *testing.T) {
	got := outcomeOf(&apis.Condition{Status: corev1.ConditionFalse, Message: strings.Repeat("語", 1000)}, nil).Message
	if len(got) != 999 || !utf8.ValidString(got) {
		t.Errorf("kept %d bytes", len(got))
	}
}

func TestMayRunSteps(t *testing.T) {
	const spec = "spec: {containers: [{name: step-a}, {name: step-b}, {name: sidecar-db}]}\n"
	for name, test := range map[string]struct {
		pod  string
		want bool
	}{
		"not started":            {spec, true},
		"one step left":          {spec + "status: {containerStatuses: [{name: step-a, state: {terminated: {}}}, {name: step-b, state: {running: {}}}]}", true},
		"only a sidecar is left": {spec + "status: {containerStatuses: [{name: step-a, state: {terminated: {}}}, {name: step-b, state: {terminated: {}}}]}", false},
		"an affinity assistant":  {"spec: {containers: [{name: affinity-assistant}]}", false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := (Pod{parse[corev1.Pod](t, test.pod)}).MayRunSteps(); got != test.want {
				t.Errorf("got %t", got)
			}
		})
	}
}
