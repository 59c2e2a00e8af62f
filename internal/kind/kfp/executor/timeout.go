package executor

import (
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/plan"
)

// limitSteps puts set_timeout on each step. The TaskRun's own timeout would count the wait
// for a node, and so fail a short task that is queued for a GPU.
func (j Job) limitSteps(steps []tektonv1.Step) {
	if limit := j.Pod.ActiveDeadline.Seconds(); limit > 0 {
		for i := range steps {
			steps[i].Timeout = &metav1.Duration{Duration: limit}
		}
	}
}

// stepTimedOut goes by the message, since Tekton gives such a TaskRun the reason of any failed step.
func stepTimedOut(ended plan.Outcome) bool {
	return ended.Reason == plan.ReasonFailed && strings.Contains(ended.Message, "exceeded the specified timeout limit")
}
