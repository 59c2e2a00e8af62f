package executor

import (
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/plan"
)

// setStepTimeouts applies KFP's set_timeout to each step. A timeout on the TaskRun would include the time that the pod is pending,
// and so fail a short task that is queued for a GPU.
func (j Job) setStepTimeouts(steps []tektonv1.Step) {
	if limit := j.Pod.ActiveDeadline.Seconds(); limit > 0 {
		for i := range steps {
			steps[i].Timeout = &metav1.Duration{Duration: limit}
		}
	}
}

// stepTimedOut reports whether a step timed out. It checks the message, since Tekton uses the same reason for every failed step.
func stepTimedOut(ended plan.Outcome) bool {
	return ended.Reason == plan.ReasonFailed && strings.Contains(ended.Message, "exceeded the specified timeout limit")
}
