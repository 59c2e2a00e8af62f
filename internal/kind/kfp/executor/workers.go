package executor

import (
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/workerstep"
	"weft.dev/weft/internal/core/plan"
)

// inWorker says how the task runs in the run's pool, or returns false if it needs a pod of its own. It does if it has
// sidecars or init containers, or moves files to or from a bucket, whose credentials a worker must not share.
func (j Job) inWorker(b *podBuilder, task *tektonv1.TaskSpec) (workerstep.Task, bool) {
	transfers := slices.ContainsFunc(task.Steps, func(step tektonv1.Step) bool { return slices.Contains(step.Command, protocol.SecretDir) })
	if j.Workers == 0 || j.Executor.Container == nil || transfers || len(b.initSteps) > 0 {
		return workerstep.Task{}, false
	}
	pooled := workerstep.Task{Pool: plan.Pool{Size: j.Workers}, Data: &agentstep.Task{}}
	for _, name := range j.linkedOutputs() {
		pooled.Data.LargeResults = append(pooled.Data.LargeResults, protocol.LinkedResult(name))
	}
	pooled.Prepare = func(task *tektonv1.TaskSpec) {
		task.Steps = slices.DeleteFunc(task.Steps, func(step tektonv1.Step) bool { return step.Name == data.OutputsStep })
		task.Volumes = slices.DeleteFunc(task.Volumes, func(volume corev1.Volume) bool { return volume.Name == data.OutputsStep })
		// The worker has the launcher already, so the install step runs in the component's image too.
		if install, main := &task.Steps[0], task.Steps[len(task.Steps)-1]; install.Name == installStep {
			main.Name, main.Command, main.Args = install.Name, append([]string{data.AgentFile}, install.Command[1:]...), nil
			*install = main
		}
		for _, name := range pooled.Data.LargeResults {
			task.Results = append(task.Results, tektonv1.TaskResult{Name: name, Type: tektonv1.ResultsType(data.ResultAny)})
		}
	}
	prepared := task.DeepCopy()
	pooled.Prepare(prepared)
	return pooled, workerstep.WhyNot(prepared) == ""
}
