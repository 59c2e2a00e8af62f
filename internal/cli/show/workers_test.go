package show

import (
	"testing"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWorkersAreSuggestedOnlyWhereTheyWouldHelp(t *testing.T) {
	for name, c := range map[string]struct {
		script  string
		working time.Duration
		hinted  bool
	}{
		"a short task":          {"true", time.Second, true},
		"a long one":            {"true", 4 * time.Second, false},
		"one that cannot share": {"", 0, false},
	} {
		run, began := &tektonv1.TaskRun{Spec: tektonv1.TaskRunSpec{TaskSpec: &tektonv1.TaskSpec{Steps: []tektonv1.Step{{Image: "busybox", Script: c.script}}}}}, time.Now()
		end := &corev1.ContainerStateTerminated{StartedAt: metav1.NewTime(began), FinishedAt: metav1.NewTime(began.Add(c.working))}
		run.Status.Steps = []tektonv1.StepState{{ContainerState: corev1.ContainerState{Terminated: end}}}
		if hint := hintFor("load", 6*time.Second, run); (hint != "") != c.hinted {
			t.Errorf("%s: the hint is %q", name, hint)
		}
	}
}
