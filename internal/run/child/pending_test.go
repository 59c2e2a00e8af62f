package child

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestCauseInEvents(t *testing.T) {
	normal := func(reason string) corev1.Event {
		return corev1.Event{Type: corev1.EventTypeNormal, Reason: reason, Message: "text"}
	}
	warning := func(reason string) corev1.Event {
		return corev1.Event{Type: corev1.EventTypeWarning, Reason: reason, Message: "text"}
	}
	for name, tc := range map[string]struct {
		events []corev1.Event
		want   string
	}{
		"none":                      {},
		"a pull":                    {[]corev1.Event{normal("Scheduled"), normal("Pulling")}, "Pulling: text"},
		"a pull that is over":       {[]corev1.Event{normal("Pulling"), normal("Pulled")}, ""},
		"the scheduler's came late": {[]corev1.Event{warning("FailedMount"), normal("Scheduled")}, "FailedMount: text"},
		"it has found a node since": {[]corev1.Event{warning("FailedScheduling")}, ""},
	} {
		if got := causeInEvents(tc.events); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
