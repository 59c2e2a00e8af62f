package child

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestExplain(t *testing.T) {
	const gone = ""
	for name, test := range map[string]struct {
		pod          string
		exitCode     int
		reason, says string
	}{
		"an ordinary failure":              {"{}", 1, "Failed", ""},
		"an ordinary failure, pod gone":    {gone, 1, "Failed", ""},
		"a step that chose to exit 255":    {"{}", 255, "Failed", ""},
		"drained, and it caught SIGTERM":   {`status: {conditions: [{type: DisruptionTarget, status: "True"}]}`, 2, "Evicted", "evicted"},
		"a disruption that was called off": {`status: {conditions: [{type: DisruptionTarget, status: "False"}]}`, 2, "Failed", ""},
		"killed, pod being deleted":        {`metadata: {deletionTimestamp: "2030-01-31T12:00:00Z"}`, 143, "Evicted", "evicted"},
		"killed, pod gone":                 {gone, 255, "Evicted", "evicted"},
	} {
		t.Run(name, func(t *testing.T) {
			var pod *corev1.Pod
			if test.pod != gone {
				pod = parse[corev1.Pod](t, test.pod)
			}
			got := explain(pod, failed("Failed", "StepFailed", test.exitCode))
			if got.Reason != test.reason || !strings.Contains(got.Message, test.says) || (got.Message == "") != (test.says == "") {
				t.Errorf("got %s %q, want %s %q", got.Reason, got.Message, test.reason, test.says)
			}
		})
	}
}
