package child

import (
	"fmt"
	"strings"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/fake"
)

func TestExplain(t *testing.T) {
	const gone = ""
	for name, test := range map[string]struct {
		pod          string
		exitCode     int
		reason, says string
		settled      bool
	}{
		"an ordinary failure":                 {"{}", 1, "Failed", "", true},
		"an ordinary failure, pod gone":       {gone, 1, "Failed", "", true},
		"a step that chose to exit 255":       {"status: {phase: Failed}", 255, "Failed", "", true},
		"killed, and the pod still runs":      {"status: {phase: Running}", 255, "Failed", "", false},
		"evicted for its use of disk":         {"status: {phase: Failed, reason: Evicted}", 137, "Evicted", "evicted", true},
		"drained, and it caught SIGTERM":      {`status: {conditions: [{type: DisruptionTarget, status: "True"}]}`, 2, "Evicted", "evicted", true},
		"a disruption that was called off":    {`status: {conditions: [{type: DisruptionTarget, status: "False"}]}`, 2, "Failed", "", true},
		"killed, pod being deleted":           {`metadata: {deletionTimestamp: "2030-01-31T12:00:00Z"}`, 143, "Evicted", "evicted", true},
		"its node is gone":                    {`status: {phase: Failed, conditions: [{type: DisruptionTarget, status: "True"}]}`, 0, "Evicted", "evicted", true},
		"its node is gone, and so is the pod": {gone, 0, "Evicted", "evicted", true},
		"an init container lacks a Secret":    {"status: {initContainerStatuses: [{name: prepare, state: {waiting: {message: no Secret}}}]}", 1, "Failed", "no Secret", true},
		"a sidecar ran out of memory":         {"status: {containerStatuses: [{name: sidecar-db, state: {terminated: {reason: OOMKilled}}}]}", 0, "OOMKilled", "sidecar-db", true},
		"killed, pod gone":                    {gone, 255, "Evicted", "evicted", true},
	} {
		t.Run(name, func(t *testing.T) {
			var pod *corev1.Pod
			if test.pod != gone {
				pod = parse[corev1.Pod](t, test.pod)
			}
			got, settled := explain(pod, test.exitCode == 0, failed("Failed", "StepFailed", test.exitCode))
			if got.Reason != test.reason || !strings.Contains(got.Message, test.says) || (got.Message == "") != (test.says == "") || settled != test.settled {
				t.Errorf("got %s %q, settled: %t; want %+v", got.Reason, got.Message, settled, test)
			}
		})
	}
}

func TestAStepThatCaughtSIGTERMIsEvictedEvenOnceItsPodIsGone(t *testing.T) {
	const started = "2030-01-31T12:00:00Z"
	for name, test := range map[string]struct{ runReason, stepReason, event, container, at, want string }{
		"the kubelet stopped the step":    {"StepFailed", "Error", "Killing", "step-load", started, "Evicted"},
		"the step ended by itself":        {"StepFailed", "Error", "Started", "step-load", started, "Failed"},
		"it stopped only a sidecar":       {"StepFailed", "Error", "Killing", "sidecar-db", started, "Failed"},
		"an earlier pod of the same name": {"StepFailed", "Error", "Killing", "step-load", "2030-01-31T11:59:59Z", "Failed"},
		"Tekton deleted the pod":          {"TaskRunImagePullFailed", "TaskRunImagePullFailed", "Killing", "step-load", started, "Failed"},
	} {
		t.Run(name, func(t *testing.T) {
			var seen Status
			observeTaskRun(parse[tektonv1.TaskRun](t, statusYAML("False", test.runReason, fmt.Sprintf(
				"podName: load-pod, steps: [{container: step-load, terminated: {exitCode: 1, reason: %s, startedAt: %q}}]", test.stepReason, started))), &seen)
			event := parse[corev1.Event](t, fmt.Sprintf(
				`{metadata: {namespace: etl, name: e}, lastTimestamp: %q, reason: %s, involvedObject: {fieldPath: "spec.containers{%s}"}}`, test.at, test.event, test.container))
			got, settled, err := Core{Client: fake.NewClientset(event)}.Explain(t.Context(), "etl", seen.FailedPod, seen.Outcome)
			if err != nil || !settled || got.Reason != test.want {
				t.Errorf("got %s, settled: %t, error: %v; want %s", got.Reason, settled, err, test.want)
			}
		})
	}
}
