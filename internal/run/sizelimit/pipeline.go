package sizelimit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
)

func checkPipelineRun(run *tektonv1.PipelineRun) error {
	spec := run.Spec.PipelineSpec
	var rough estimate
	rough.addParams(run.Spec.Params)
	rough.addPipeline(spec)
	if rough.small() {
		return nil
	}
	given := scope(nil).bind(run.Spec.Params)
	stored := given.stored(jsonLength(run))
	if spec == nil {
		return checkStored("PipelineRun", stored)
	}
	params := given.withDefaults(spec.Params)
	stored.json += jsonLength(spec)
	// Only a task that is certain to run may fail the check. Skipping a task can skip those after it, and a finally task
	// is skipped if a result is missing.
	branches := slices.ContainsFunc(spec.Tasks, func(task tektonv1.PipelineTask) bool { return isOptional(&task) })
	for i, task := range slices.Concat(spec.Tasks, spec.Finally) {
		pipelineTaskTexts(&task, params.substituting(&stored))
		if task.TaskSpec == nil || task.TaskSpec.IsCustomTask() {
			continue
		}
		own := params.bind(task.Params)
		embedded := params.shadowedBy(own).task(&task.TaskSpec.TaskSpec)
		stored.add(embedded)
		stored.json -= jsonLength(&task.TaskSpec.TaskSpec)
		if isOptional(&task) || len(task.Deps()) > 0 && (branches || i >= len(spec.Tasks)) {
			continue
		}
		if err := checkPipelineTask(&task.TaskSpec.TaskSpec, podTemplateOf(run, task.Name), params, own, embedded); err != nil {
			return fmt.Errorf("in the Pipeline's task %.253q, %w", task.Name, err)
		}
	}
	return checkStored("PipelineRun", stored)
}

// isOptional reports whether a PipelineRun might succeed though the task cannot.
func isOptional(task *tektonv1.PipelineTask) bool {
	return len(task.When) > 0 || task.IsMatrixed() || task.OnError != "" && task.OnError != tektonv1.PipelineTaskStopAndFail
}

// checkPipelineTask checks the TaskRun that Tekton will make. Its spec has the Task as it is embedded in the PipelineRun's status.
func checkPipelineTask(spec *tektonv1.TaskSpec, template *pod.Template, outer, own scope, embedded size) error {
	params := maps.Clone(outer)
	maps.Copy(params, own)
	params = params.withDefaults(spec.Params)
	if err := checkPod(spec, template, params); err != nil {
		return err
	}
	stored := own.stored(0)
	for _, param := range own {
		stored.json += param.json
	}
	stored.add(embedded)
	stored.add(params.statusTask(spec))
	return checkStored("TaskRun", stored)
}

// shadowedBy returns what Tekton substitutes into an embedded Task: the Pipeline's params, or the task's own of the same name.
func (s scope) shadowedBy(own scope) scope {
	visible := maps.Clone(s)
	for name, param := range own {
		if outer, shadowed := s[name]; shadowed && outer.kind == param.kind {
			visible[name] = param
		} else {
			delete(visible, name)
		}
	}
	return visible
}

// podTemplateOf returns a task's pod template, from a copy, since Tekton's merge changes what it is given.
func podTemplateOf(run *tektonv1.PipelineRun, task string) *pod.Template {
	templates := tektonv1.PipelineRunSpec{TaskRunTemplate: run.Spec.TaskRunTemplate, TaskRunSpecs: run.Spec.TaskRunSpecs}
	return (&tektonv1.PipelineRun{Spec: *templates.DeepCopy()}).GetTaskRunSpec(task).PodTemplate
}
