package child

import (
	"testing"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestNextStop(t *testing.T) {
	const started = `status: {startTime: "2030-01-01T00:00:00Z"}` + "\n"
	now := time.Date(2030, time.January, 1, 0, 1, 40, 0, time.UTC)
	for name, test := range map[string]struct {
		pod  string
		want podStop
		age  int64
	}{
		"never scheduled":              {"{}", deletePod, 0},
		"being deleted":                {`metadata: {deletionTimestamp: "2030-01-01T00:00:00Z"}`, awaitKubelet, 0},
		"no deadline":                  {started, lowerDeadline, 100},
		"Tekton's deadline":            {started + "spec: {activeDeadlineSeconds: 5400}", lowerDeadline, 100},
		"told within its grace period": {started + "spec: {activeDeadlineSeconds: 60}", awaitKubelet, 0},
		"told long ago":                {started + "spec: {activeDeadlineSeconds: 59}", deletePod, 0},
		"with a long grace period":     {started + "spec: {activeDeadlineSeconds: 1, terminationGracePeriodSeconds: 600}", awaitKubelet, 0},
		"its node's clock is ahead":    {`status: {startTime: "2030-01-01T00:09:00Z"}`, lowerDeadline, 1},
	} {
		if got, age := (Pod{parse[corev1.Pod](t, test.pod)}).nextStop(now); got != test.want || age != test.age {
			t.Errorf("%s: got %d with %d s, want %d with %d s", name, got, age, test.want, test.age)
		}
	}
}

func TestWhichPodsTektonTends(t *testing.T) {
	const (
		running     = "metadata: {name: load-pod}\nspec: {containers: [{name: step-a}, {name: sidecar-db}]}\n"
		onlySidecar = running + "status: {containerStatuses: [{name: step-a, state: {terminated: {}}}]}"
	)
	for name, test := range map[string]struct {
		taskRun, pod string
		want         bool
	}{
		"the TaskRun goes on":               {statusYAML("Unknown", "Running", ""), running, true},
		"the TaskRun is being deleted":      {`metadata: {deletionTimestamp: "2030-01-01T00:00:00Z"}`, running, false},
		"the TaskRun ignores its cancel":    {"spec: {status: TaskRunCancelled}", running, false},
		"a step outlives the TaskRun":       {statusYAML("False", "StepOOM", "podName: load-pod"), running, false},
		"a sidecar after the last step":     {statusYAML("False", "StepFailed", "podName: load-pod"), onlySidecar, true},
		"a sidecar after a cancel":          {statusYAML("False", "TaskRunCancelled", "podName: load-pod"), onlySidecar, false},
		"the sidecar of an earlier attempt": {statusYAML("True", "Succeeded", "podName: load-pod-retry1"), onlySidecar, false},
	} {
		if got := isManagedByTekton(parse[tektonv1.TaskRun](t, test.taskRun), Pod{parse[corev1.Pod](t, test.pod)}); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
