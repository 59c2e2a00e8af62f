package children

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// InheritedAnnotation hands a compile.Inherited, as JSON, to a child CustomRun.
const InheritedAnnotation = weft.GroupName + "/inherited"

// AccessModes are those of the claims that a plan has looked up, by name.
type AccessModes map[string][]corev1.PersistentVolumeAccessMode

// Options is what a compiler knows of a child that the built object does not show.
type Options struct {
	AccessModes AccessModes
	// Tasks are those of a PipelineRun that refers to its Pipeline, finally included.
	Tasks []tektonv1.PipelineTask
	// FromContainer is for kinds whose tasks are containers: their resources are on a step, and their claims among the volumes.
	FromContainer bool
	// InFinally is set for a child that may start after the parent has ended.
	InFinally bool
}

// Inherit gives a child the parent's computeResources and the node of its claims, and removes what would make
// another controller take it for the parent. None of that is part of the work, so take the fingerprint first.
func Inherit(source *compile.Source, child plan.Child, options Options) plan.Child {
	build, fallback := child.Build, child.Fallback
	h := inheritor{source: source, needs: child.Needs, Options: options}
	child.Build = func(attempt plan.Attempt) (plan.Object, error) { return h.complete(build(attempt)) }
	if fallback != nil {
		child.Fallback = func(attempt plan.Attempt) (plan.Object, error) {
			// This form refers to the Pipeline that the first embeds.
			h := h
			if first, err := build(attempt); err == nil {
				if run, ok := first.(*tektonv1.PipelineRun); ok {
					h.Tasks = h.tasksOf(run)
				}
			}
			return h.complete(fallback(attempt))
		}
	}
	return child
}

// inheritor completes the objects of one child. Their specs may share pointers with the source, so it copies what it changes.
type inheritor struct {
	Options
	source *compile.Source
	needs  []plan.Need
}

func (h inheritor) complete(object plan.Object, err error) (plan.Object, error) {
	if err != nil {
		return nil, err
	}
	inner := object
	sent, remote := object.(*Remote)
	if remote {
		inner = sent.Object
	}
	switch run := inner.(type) {
	case *tektonv1.TaskRun:
		removeParentMetadata(h.source, &run.ObjectMeta, TaskRun, remote)
		// A TaskRun's computeResources replace those of its steps, a GPU included.
		if !h.FromContainer || !hasStepResources(run.Spec.TaskSpec) {
			run.Spec.ComputeResources = cmp.Or(run.Spec.ComputeResources, h.source.Inherited.ComputeResources)
		}
		if !remote {
			h.setTaskRunAffinity(run)
		}
	case *tektonv1.PipelineRun:
		removeParentMetadata(h.source, &run.ObjectMeta, PipelineRun, remote)
		h.markCleanup(&run.ObjectMeta)
		run.Spec.TaskRunSpecs = slices.Clone(run.Spec.TaskRunSpecs)
		h.setTaskResources(run)
		if !remote {
			err = h.setPipelineRunAffinity(run)
		}
	case *v1beta1.CustomRun:
		removeParentMetadata(h.source, &run.ObjectMeta, CustomRun, remote)
		h.markCleanup(&run.ObjectMeta)
		err = h.passInherited(run)
	}
	return object, err
}

func (h inheritor) markCleanup(meta *metav1.ObjectMeta) {
	if h.inFinally() || h.source.IsCleanup() {
		metav1.SetMetaDataAnnotation(meta, compile.CleanupAnnotation, "true")
	}
}

func hasStepResources(task *tektonv1.TaskSpec) bool {
	return task != nil && slices.ContainsFunc(task.Steps, func(step tektonv1.Step) bool { return step.ComputeResources.Size() > 0 })
}

func (h inheritor) tasksOf(run *tektonv1.PipelineRun) []tektonv1.PipelineTask {
	if spec := run.Spec.PipelineSpec; spec != nil {
		return slices.Concat(spec.Tasks, spec.Finally)
	}
	return h.Tasks
}

// setTaskResources names each task in taskRunSpecs, since a PipelineRun has no computeResources for all of them.
func (h inheritor) setTaskResources(run *tektonv1.PipelineRun) {
	resources := h.source.Inherited.ComputeResources
	if resources == nil {
		return
	}
	for _, task := range h.tasksOf(run) {
		spec := taskRunSpec(run, task.Name)
		// Tekton refuses computeResources beside those of a step.
		if !slices.ContainsFunc(spec.StepSpecs, func(step tektonv1.TaskRunStepSpec) bool { return step.ComputeResources.Size() > 0 }) {
			spec.ComputeResources = cmp.Or(spec.ComputeResources, resources)
		}
	}
}

// taskRunSpec gives a task's entry in taskRunSpecs, and adds one if there is none. Of several, Tekton uses the last.
func taskRunSpec(run *tektonv1.PipelineRun, task string) *tektonv1.PipelineTaskRunSpec {
	for i, spec := range slices.Backward(run.Spec.TaskRunSpecs) {
		if spec.PipelineTaskName == task {
			return &run.Spec.TaskRunSpecs[i]
		}
	}
	run.Spec.TaskRunSpecs = append(run.Spec.TaskRunSpecs, tektonv1.PipelineTaskRunSpec{PipelineTaskName: task})
	return &run.Spec.TaskRunSpecs[len(run.Spec.TaskRunSpecs)-1]
}

// passInherited lets a nested custom task pass on what this run inherited.
func (h inheritor) passInherited(run *v1beta1.CustomRun) error {
	inherited := h.source.Inherited
	inherited.Claims, inherited.InFinally = map[string]compile.ClaimUse{}, h.inFinally()
	for _, binding := range run.Spec.Workspaces {
		if volume := binding.PersistentVolumeClaim; volume != nil {
			use := h.claim(volume.ClaimName).ClaimUse
			inherited.Claims[volume.ClaimName] = use
			// Another project's controller knows only Tekton's annotation.
			if use.Assistant != "" && !inherited.InFinally {
				run.Annotations[AffinityAssistant] = use.Assistant
			}
		}
	}
	data, err := json.Marshal(inherited)
	if err != nil {
		return fmt.Errorf("encoding the annotation %s: %w", InheritedAnnotation, err)
	}
	if string(data) != "{}" {
		run.Annotations[InheritedAnnotation] = string(data)
	}
	return nil
}

func (h inheritor) inFinally() bool { return h.InFinally || h.source.Inherited.InFinally }

// Timeouts gives a child PipelineRun its time: the first of own and the run's timeout, for itself and for each
// of its TaskRuns. With neither, it has as long as the parent, and its TaskRuns have Tekton's default as the parent's do.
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
