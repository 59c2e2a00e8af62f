package sizelimit

import (
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
)

const (
	// smallRun is under the limit of an argument in base64, and under etcd's when stored three times with each byte escaped.
	smallRun = 64 << 10
	// partOverhead covers what Tekton adds to the pod or the status for one step or task.
	partOverhead = 256
)

// estimate is an upper bound on a run's text after substitution. It allocates nothing, and spares most runs the exact count.
type estimate struct {
	bytes, references int
	// largest bounds what one reference can stand for.
	largest int
}

func (e *estimate) small() bool { return e.total() < smallRun }

// total is capped, so that no number of references overflows it.
func (e *estimate) total() int {
	return min(smallRun, e.bytes+min(e.references, smallRun)*min(e.largest, smallRun))
}

func (e *estimate) addText(text string) {
	e.bytes += len(text) + len(`"",`)
	e.references += strings.Count(text, "$(")
}

// addValue counts a param's value as it stands.
func (e *estimate) addValue(value tektonv1.ParamValue) {
	before := e.bytes
	valueTexts(value, func(text string) { e.bytes += len(text) + len(`"",`) })
	e.largest = max(e.largest, e.bytes-before)
}

func (e *estimate) addParams(params tektonv1.Params) {
	for i := range params {
		e.addValue(params[i].Value)
	}
}

func (e *estimate) addDefaults(declared tektonv1.ParamSpecs) {
	for i := range declared {
		e.bytes += len(declared[i].Description)
		if declared[i].Default != nil {
			e.addValue(*declared[i].Default)
		}
	}
}

func (e *estimate) addTask(spec *tektonv1.TaskSpec, template *pod.Template) {
	if spec == nil {
		return
	}
	e.addDefaults(spec.Params)
	e.bytes += len(spec.Description) + partOverhead*(len(spec.Steps)+len(spec.Sidecars))
	taskTexts(spec, e.addText)

	// The pod has these once for each step.
	var shared estimate
	if spec.StepTemplate != nil {
		containerTexts(spec.StepTemplate.Command, spec.StepTemplate.Args, spec.StepTemplate.Env, shared.addText)
	}
	if template != nil {
		containerTexts(nil, nil, template.Env, shared.addText)
	}
	e.bytes += shared.bytes * len(spec.Steps)
	e.references += shared.references * len(spec.Steps)
}

func (e *estimate) addPipeline(spec *tektonv1.PipelineSpec) {
	if spec == nil {
		return
	}
	e.addDefaults(spec.Params)
	e.bytes += len(spec.Description)
	outer := e.largest
	for _, tasks := range [][]tektonv1.PipelineTask{spec.Tasks, spec.Finally} {
		for i := range tasks {
			task, own := &tasks[i], estimate{largest: outer}
			pipelineTaskTexts(task, own.addText)
			// In the Task, a reference stands for one of these params or for one of the Pipeline's.
			inner := estimate{largest: max(outer, own.total())}
			if task.TaskSpec != nil {
				inner.addTask(&task.TaskSpec.TaskSpec, nil)
				inner.bytes += len(task.TaskSpec.Spec.Raw)
			}
			e.bytes += partOverhead + own.total() + inner.total()
		}
	}
}
