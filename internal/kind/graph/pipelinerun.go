package graph

import (
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/snapshot"
	"weft.dev/weft/internal/core/plan"
)

func (e *evaluator) pipelineRun(in inputs) (plan.Body, error) {
	ref, err := expanded(e.expander(), "pipelineRef", e.task.PipelineRef)
	if err != nil {
		return nil, err
	}
	// In a run that a hub sent, this cluster's Tekton lacks the Pipeline's Tasks.
	if in.isRemote() || e.bundle() != "" && (ref == nil || ref.Resolver == "") {
		return e.remotePipelineRun(in, ref), nil
	}
	return snapshot.Take(e.source, ref, func(pipeline snapshot.Pipeline) plan.Body {
		in.pipeline = pipeline
		return e.pipelineRunOf(in, children.Metadata{}, ref, e.task.PipelineSpec)
	}), nil
}

func (e *evaluator) pipelineRunOf(in inputs, own children.Metadata, ref *tektonv1.PipelineRef, spec *tektonv1.PipelineSpec) plan.Body {
	return e.child(children.PipelineRun, in, own, func(meta metav1.ObjectMeta) (plan.Object, error) {
		own.NamePipeline(meta)
		run := &tektonv1.PipelineRun{ObjectMeta: meta, Spec: tektonv1.PipelineRunSpec{
			PipelineRef:     ref,
			PipelineSpec:    spec,
			Params:          in.params,
			Timeouts:        children.Timeouts(e.source, in.timeout, nil),
			Workspaces:      in.bindings(),
			TaskRunTemplate: tektonv1.PipelineTaskRunTemplate{ServiceAccountName: in.serviceAccount, PodTemplate: in.podTemplate},
		}}
		return run, nil
	})
}
