package child

import (
	"fmt"
	"strings"
	"testing"
	"time"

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
	const created = "2030-01-31T12:00:00Z"
	for name, test := range map[string]struct{ reason, container, at, want string }{
		"the kubelet stopped the step":    {"Killing", "step-load", created, "Evicted"},
		"the step ended by itself":        {"Started", "step-load", created, "Failed"},
		"it stopped only a sidecar":       {"Killing", "sidecar-db", created, "Failed"},
		"an earlier pod of the same name": {"Killing", "step-load", "2030-01-31T11:59:59Z", "Failed"},
	} {
		t.Run(name, func(t *testing.T) {
			event := parse[corev1.Event](t, fmt.Sprintf(`{metadata: {namespace: etl, name: e, creationTimestamp: %q}, reason: %s, involvedObject: {fieldPath: "spec.containers{%s}"}}`,
				test.at, test.reason, test.container))
			pod := FailedPod{Name: "load-pod", Step: "step-load", Since: time.Date(2030, time.January, 31, 12, 0, 0, 0, time.UTC)}
			got, settled, err := Core{Client: fake.NewClientset(event)}.Explain(t.Context(), "etl", pod, failed("Failed", "StepFailed", 1))
			if err != nil || !settled || got.Reason != test.want {
				t.Errorf("got %s, settled: %t, error: %v; want %s", got.Reason, settled, err, test.want)
			}
		})
	}
}
