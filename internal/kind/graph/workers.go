package graph

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/workerstep"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// whyNoWorker says why the task cannot run in a worker, or returns "". taskDef is nil if Weft does not have the Task's spec.
func (t *task) whyNoWorker(taskDef *taskDefinition) string {
	hasURL := slices.ContainsFunc(t.Inputs, func(input v1alpha1.Input) bool { return input.URL != "" }) ||
		slices.ContainsFunc(t.Outputs, func(output v1alpha1.Output) bool { return output.URL != "" })
	switch {
	case !t.makesTaskRun():
		return "it runs no Task"
	case t.Service:
		return "it is a service"
	case t.isRequest():
		return "it is a request, whose Secrets and rights a worker must not share"
	case t.setsTarget():
		return "it runs on another cluster"
	case t.TaskRef != nil && t.TaskRef.Resolver != "":
		return "a resolver fetches its Task"
	case hasURL:
		return "an input or an output has a url, whose credentials a worker must not share"
	case taskDef == nil || taskDef.whyNoWorker == nil:
		return ""
	default:
		return taskDef.whyNoWorker()
	}
}

// whyNoWorker adds what depends on the enclosing graphs and the settings.
func (f *frame) whyNoWorker(t *task, taskDef *taskDefinition) string {
	switch why := t.whyNoWorker(nil); {
	case why != "":
		return why
	case f.isRemote():
		return "it runs on another cluster"
	case t.TaskRef != nil && !f.source.Settings.EmbedTasks:
		return "the setting embed-tasks is false"
	default:
		return cmp.Or(workerstep.WhyNotTemplate(f.podTemplate), workerstep.WhyNotTemplate(t.PodTemplate), t.whyNoWorker(taskDef))
	}
}

func (t *task) asksForWorkers() bool { return ptr.Deref(t.Workers, 0) > 0 }

const noWorker = "the task cannot run in a worker, since %s; remove workers, or set it to 0"

// checkWorkers refuses a task that asks for workers itself, and cannot run in one.
func (t *task) checkWorkers(taskDef *taskDefinition, s site) {
	if !t.asksForWorkers() || t.runsGraph() && !t.setsTarget() {
		return
	}
	if why := t.whyNoWorker(taskDef); why != "" {
		s.at("workers").report(noWorker, why)
	}
}

// withWorker continues with the task's pool, or with none if it cannot run in a worker.
func (e *evaluator) withWorker(in inputs, taskDef *taskDefinition, then func(inputs) plan.Body) plan.Body {
	if in.pool.Size == 0 {
		return then(in)
	}
	switch why := e.whyNoWorker(e.task, taskDef); {
	case why != "" && e.task.asksForWorkers() && !e.previewing():
		return plan.Fail(plan.ReasonInvalid, "workers: "+noWorker, why)
	case why != "":
		in.pool = plan.Pool{}
		return then(in)
	}
	// Tekton gives these to a TaskRun, and never sees a call.
	return agentstep.WithTektonDefaults(func(defaults agentstep.TektonDefaults) plan.Body {
		in := in
		in.timeout, in.defaultEnv = cmp.Or(in.timeout, defaults.Timeout), defaults.PodTemplate.Env
		return then(in)
	})
}

// aboutWorkers says for a preview whether a task in a pool runs in a worker.
func (f *frame) aboutWorkers(t *task) string {
	size := ptr.Deref(t.Workers, f.pool.Size)
	taskDef := t.embedded
	if request, named := f.staticRequest(t); named && f.library[request] != nil {
		taskDef = f.library[request].task
	}
	switch why := f.whyNoWorker(t, taskDef); {
	case t.asksForWorkers():
		return fmt.Sprintf(", in workers (at most %d)", size)
	case size == 0 || !t.makesTaskRun():
		return ""
	case why != "":
		return ", not in a worker since " + why
	default:
		return ", in a worker"
	}
}
