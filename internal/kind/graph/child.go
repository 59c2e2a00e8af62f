package graph

import (
	"context"
	"encoding/json"
	"fmt"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/snapshot"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// child plans an object that mounts the workspaces of in.
func (e *evaluator) child(kind string, in inputs, own children.Metadata, build func(metav1.ObjectMeta) (plan.Object, error)) plan.Body {
	child := plan.Child{Kind: kind}
	if kind == children.CustomRun {
		child.Timeout = compile.Duration(e.task.Timeout)
	}
	for _, w := range in.workspaces {
		if w.Claim != nil {
			child.Needs = append(child.Needs, plan.SharedObject{Object: w.Claim})
		}
	}
	child.Build = func(attempt plan.Attempt) (plan.Object, error) {
		meta := children.Meta(e.source, attempt, own)
		meta.Labels[weft.TaskLabel], meta.Labels[tekton.PipelineTaskLabelKey] = e.task.Name, e.task.Name
		meta.Labels[tekton.MemberOfLabelKey] = tektonv1.PipelineTasks
		if in.inFinally {
			meta.Labels[tekton.MemberOfLabelKey] = tektonv1.PipelineFinallyTasks
		}
		if in.index != "" {
			meta.Labels[weft.IndexLabel] = in.index
		}
		if kind == children.PipelineRun {
			meta.Labels[children.ThroughLabel(e.source.UID)] = attempt.Name
		}
		return build(meta)
	}
	if in.isRemote() {
		child = e.remoteChild(child, in.target)
	}
	return e.reusableChild(in, child)
}

func (in inputs) bindings() []tektonv1.WorkspaceBinding {
	var bindings []tektonv1.WorkspaceBinding
	for _, w := range in.workspaces {
		bindings = append(bindings, w.WorkspaceBinding)
	}
	return bindings
}

func (e *evaluator) pipelineRun(in inputs) (plan.Body, error) {
	ref, err := expanded(e.expander(), "pipelineRef", e.task.PipelineRef)
	if err != nil {
		return nil, err
	}
	if in.isRemote() {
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

func (e *evaluator) customRun(in inputs) (plan.Body, error) {
	ref, err := expanded(e.expander(), "taskRef", e.task.TaskRef)
	if err != nil {
		return nil, err
	}
	ctx := context.Background() // Tekton's conversions take one and do not use it
	spec := v1beta1.CustomRunSpec{ServiceAccountName: in.serviceAccount, Timeout: in.timeout, Params: make(v1beta1.Params, len(in.params))}
	for i, param := range in.params {
		spec.Params[i].ConvertFrom(ctx, param)
	}
	for _, binding := range in.bindings() {
		spec.Workspaces = append(spec.Workspaces, v1beta1.WorkspaceBinding(binding))
	}
	var own children.Metadata
	if embedded := e.task.TaskSpec; embedded != nil {
		own = children.Metadata(embedded.Metadata)
		spec.CustomSpec = &v1beta1.EmbeddedCustomRunSpec{
			TypeMeta: embedded.TypeMeta, Metadata: v1beta1.PipelineTaskMetadata(embedded.Metadata), Spec: embedded.Spec,
		}
	} else {
		spec.CustomRef = &v1beta1.TaskRef{}
		spec.CustomRef.ConvertFrom(ctx, *ref)
	}

	return e.child(children.CustomRun, in, own, func(meta metav1.ObjectMeta) (plan.Object, error) {
		if in.podTemplate != nil {
			template, err := json.Marshal(in.podTemplate)
			if err != nil {
				return nil, fmt.Errorf("podTemplate: %w", err)
			}
			meta.Annotations[weft.PodTemplateAnnotation] = string(template)
		}
		return &v1beta1.CustomRun{ObjectMeta: meta, Spec: spec}, nil
	}), nil
}
