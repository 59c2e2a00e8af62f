package simulation

import (
	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

func parentName(run string) string { return "parentof" + run }

// adopt makes the PipelineRun that a run is a task of, and the claim that Tekton would make for that.
func (l *ledger) adopt(run *v1beta1.CustomRun) error {
	const taskName = "graph"
	w, own, other := l.world, []tektonv1.PipelineTask{{Name: taskName}}, []tektonv1.PipelineTask{{Name: "other"}}
	spec := &tektonv1.PipelineSpec{Tasks: own, Finally: other}
	if l.spec.MemberOf == tektonv1.PipelineFinallyTasks {
		spec = &tektonv1.PipelineSpec{Tasks: other, Finally: own}
	}
	parent := &tektonv1.PipelineRun{ObjectMeta: metav1.ObjectMeta{Name: parentName(l.name)}, Spec: tektonv1.PipelineRunSpec{PipelineSpec: spec}}
	parent.Status.Conditions, parent.Status.PipelineSpec = stamped(ongoing(tektonv1.PipelineRunReasonRunning)), spec
	if err := w.pipelineRuns.create(parent); err != nil {
		return err
	}
	meta := beneath(parent, children.PipelineRun, pipeline.PipelineRunLabelKey, l.name)
	meta.Labels[pipeline.PipelineTaskLabelKey], meta.Labels[pipeline.MemberOfLabelKey] = taskName, l.spec.MemberOf
	meta.Annotations = run.Annotations
	run.ObjectMeta = meta
	if len(run.Spec.Workspaces) == 0 {
		return nil
	}
	run.Spec.Workspaces[0] = v1beta1.WorkspaceBinding{Name: "data", PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: parent.Name}}
	return w.claims.create(&corev1.PersistentVolumeClaim{ObjectMeta: beneath(parent, children.PipelineRun, pipeline.PipelineRunLabelKey, parent.Name)})
}

// stopParent leaves the run itself alone: Tekton starts no further task, and waits for those that have begun.
func (l *ledger) stopParent() {
	edit(l.world.pipelineRuns, parentName(l.name), func(parent *tektonv1.PipelineRun) {
		parent.Spec.Status = tektonv1.PipelineRunSpecStatusStoppedRunFinally
	})
}

// endParent fails the parent as a Task that has gone missing does. Tekton cancels nothing, and deletes the claim.
func (l *ledger) endParent() {
	w, name := l.world, parentName(l.name)
	edit(w.pipelineRuns, name, func(parent *tektonv1.PipelineRun) {
		parent.Status.Conditions = stamped(failure(tektonv1.PipelineRunReasonCouldntGetTask))
	})
	w.after(w.lag("tekton", 500), func() { _ = w.claims.delete(name, nil) }) // it may have none
}

// stopFor returns how hard a parent in this state stops its run.
func (l *ledger) stopFor(parent *tektonv1.PipelineRun) plan.Mode {
	switch {
	case parent == nil:
		return plan.Continue
	case parent.IsDone():
		return plan.Cancel
	case parent.IsGracefullyStopped() && l.spec.MemberOf != tektonv1.PipelineFinallyTasks:
		return plan.Drain
	default:
		return plan.Continue
	}
}
