package children

import (
	"cmp"
	"slices"
	"time"

	tektonconfig "github.com/tektoncd/pipeline/pkg/apis/config"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
)

// Timeouts returns the timeouts of a child PipelineRun. own, or else the run's timeout, applies to the PipelineRun and to
// each of its TaskRuns. With neither, it gets the parent's timeout, and its TaskRuns get Tekton's default as the parent's
// do.
func Timeouts(source *compile.Source, own *metav1.Duration, specs []tektonv1.PipelineTaskRunSpec) *tektonv1.TimeoutFields {
	budget := cmp.Or(own, source.Spec.Timeout)
	whole := cmp.Or(budget, source.Inherited.PipelineTimeout)
	if whole == nil {
		return nil
	}
	for _, spec := range specs {
		// Tekton refuses a task that may take longer than its PipelineRun. The parent's limit still ends it.
		if own == nil && whole.Duration > 0 && compile.Duration(spec.Timeout) > whole.Duration {
			whole = spec.Timeout
		}
	}
	switch {
	case budget == nil:
		return &tektonv1.TimeoutFields{Pipeline: whole}
	case whole.Duration == 0:
		return &tektonv1.TimeoutFields{Pipeline: whole, Tasks: whole, Finally: whole}
	default:
		// A TaskRun's timeout comes from tasks, never from pipeline. Tekton gives finally the
		// difference, and reads that zero as no limit but the PipelineRun's.
		return &tektonv1.TimeoutFields{Pipeline: whole, Tasks: whole}
	}
}

// setTaskTimeouts gives the tasks of an embedded Pipeline the PipelineRun's timeouts, as Tekton does itself from v1.16.
// An older one would end each task after its default timeout.
func setTaskTimeouts(run *tektonv1.PipelineRun) {
	if run.Spec.PipelineSpec == nil {
		return
	}
	spec := *run.Spec.PipelineSpec
	spec.Tasks, spec.Finally = withTimeout(spec.Tasks, run.TasksTimeout()), withTimeout(spec.Finally, run.FinallyTimeout())
	run.Spec.PipelineSpec = &spec
}

func withTimeout(tasks []tektonv1.PipelineTask, timeout *metav1.Duration) []tektonv1.PipelineTask {
	if timeout == nil {
		return tasks
	}
	hour := &metav1.Duration{Duration: tektonconfig.DefaultTimeoutMinutes * time.Minute}
	tasks = slices.Clone(tasks)
	for i, task := range tasks {
		switch {
		case timeout.Duration == 0 || timeout.Duration > hour.Duration:
			tasks[i].Timeout = cmp.Or(task.Timeout, timeout)
		// The PipelineRun's own timer ends the task first, and names the cause. The hour replaces a default that was lowered.
		case !task.TaskRef.IsCustomTask() && !task.TaskSpec.IsCustomTask():
			tasks[i].Timeout = cmp.Or(task.Timeout, hour)
		}
	}
	return tasks
}
