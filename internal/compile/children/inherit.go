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

// InheritedAnnotation passes a compile.Inherited, as JSON, to a child CustomRun.
const InheritedAnnotation = weft.GroupName + "/inherited"

// AccessModes are those of the claims that a plan has looked up, by name.
type AccessModes map[string][]corev1.PersistentVolumeAccessMode

// Options is what a compiler knows of a child that the built object does not show.
type Options struct {
	AccessModes AccessModes
	// Claims are those that a TaskRun will mount beside its own.
	Claims []string
	// DefaultAffinity stands in for the source's, which is read only if the run is known to mount claims.
	DefaultAffinity *corev1.Affinity
	// Tasks are those of a PipelineRun that refers to its Pipeline, finally included.
	Tasks []tektonv1.PipelineTask
	// FromContainer is for kinds whose tasks are containers: their resources are on a step, and their claims among the volumes.
	FromContainer bool
	// InFinally is set for a child that may start after the parent has ended.
	InFinally bool
}

// Inherit gives a child the parent's computeResources and the affinity for its claims, and removes what would make
// another controller mistake it for the parent. None of that is part of the work, so take the fingerprint first.
func Inherit(source *compile.Source, child plan.Child, options Options) plan.Child {
	build, fallback := child.Build, child.Fallback
	in := inheritor{source: source, needs: child.Needs, Options: options}
	child.Build = func(attempt plan.Attempt) (plan.Object, error) { return in.complete(build(attempt)) }
	if fallback != nil {
		child.Fallback = func(attempt plan.Attempt) (plan.Object, error) {
			// The fallback only refers to the Pipeline, so take its tasks from the first form, which embeds it.
			in := in
			if first, err := build(attempt); err == nil {
				if run, ok := first.(*tektonv1.PipelineRun); ok {
					in.Tasks = in.tasksOf(run)
				}
			}
			return in.complete(fallback(attempt))
		}
	}
	return child
}

// inheritor applies Inherit to the objects of one child. Their specs may share pointers with the source, so it copies what it changes.
type inheritor struct {
	Options
	source *compile.Source
	needs  []plan.Need
}

func (in inheritor) complete(object plan.Object, err error) (plan.Object, error) {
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
		removeParentMetadata(in.source, &run.ObjectMeta, TaskRun, remote)
		// A TaskRun's computeResources replace those of its steps, a GPU included.
		if !in.FromContainer || !hasStepResources(run.Spec.TaskSpec) {
			run.Spec.ComputeResources = cmp.Or(run.Spec.ComputeResources, in.source.Inherited.ComputeResources)
		}
		if !remote {
			in.setTaskRunAffinity(run)
		}
	case *tektonv1.PipelineRun:
		removeParentMetadata(in.source, &run.ObjectMeta, PipelineRun, remote)
		in.markCleanup(&run.ObjectMeta)
		run.Spec.TaskRunSpecs = slices.Clone(run.Spec.TaskRunSpecs)
		in.setTaskResources(run)
		setTaskTimeouts(run)
		if !remote {
			err = in.setPipelineRunAffinity(run)
		}
	case *v1beta1.CustomRun:
		removeParentMetadata(in.source, &run.ObjectMeta, CustomRun, remote)
		in.markCleanup(&run.ObjectMeta)
		err = in.passInherited(run, remote)
	}
	return object, err
}

func (in inheritor) markCleanup(meta *metav1.ObjectMeta) {
	if in.inFinally() || in.source.IsCleanup() {
		metav1.SetMetaDataAnnotation(meta, compile.CleanupAnnotation, "true")
	}
}

func hasStepResources(task *tektonv1.TaskSpec) bool {
	return task != nil && slices.ContainsFunc(task.Steps, func(step tektonv1.Step) bool { return step.ComputeResources.Size() > 0 })
}

func (in inheritor) tasksOf(run *tektonv1.PipelineRun) []tektonv1.PipelineTask {
	if spec := run.Spec.PipelineSpec; spec != nil {
		return slices.Concat(spec.Tasks, spec.Finally)
	}
	return in.Tasks
}

// setTaskResources sets the inherited computeResources for each task in taskRunSpecs, since a PipelineRun has no field for all of them.
func (in inheritor) setTaskResources(run *tektonv1.PipelineRun) {
	resources := in.source.Inherited.ComputeResources
	if resources == nil {
		return
	}
	for _, task := range in.tasksOf(run) {
		spec := taskRunSpec(run, task.Name)
		// Tekton refuses computeResources beside those of a step.
		if !slices.ContainsFunc(spec.StepSpecs, func(step tektonv1.TaskRunStepSpec) bool { return step.ComputeResources.Size() > 0 }) {
			spec.ComputeResources = cmp.Or(spec.ComputeResources, resources)
		}
	}
}

// taskRunSpec returns a task's entry in taskRunSpecs, and adds one if there is none. Of several, Tekton uses the last.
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
func (in inheritor) passInherited(run *v1beta1.CustomRun, remote bool) error {
	inherited := in.source.Inherited
	if remote {
		inherited = compile.Inherited{Metadata: inherited.Metadata, ComputeResources: inherited.ComputeResources} // the rest is of this cluster
	}
	inherited.Claims, inherited.InFinally = map[string]compile.ClaimUse{}, in.inFinally()
	for _, binding := range run.Spec.Workspaces {
		if volume := binding.PersistentVolumeClaim; volume != nil {
			use := in.claim(volume.ClaimName).ClaimUse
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

func (in inheritor) inFinally() bool { return in.InFinally || in.source.Inherited.InFinally }
