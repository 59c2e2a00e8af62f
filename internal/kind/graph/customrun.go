package graph

import (
	"context"
	"encoding/json"
	"fmt"

	"weft.dev/weft/internal/compile/embedding"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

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

	if !in.isRemote() {
		return e.customRunOf(in, own, spec, e.bundle()), nil
	}
	return embedding.WithBundle(&spec, func(bundle string) plan.Body { return e.customRunOf(in, own, embedding.WithoutTarget(spec), bundle) }), nil
}

func (e *evaluator) customRunOf(in inputs, own children.Metadata, spec v1beta1.CustomRunSpec, bundle string) plan.Body {
	return e.child(children.CustomRun, in, own, func(meta metav1.ObjectMeta) (plan.Object, error) {
		if bundle != "" && e.task.goesWhole() {
			meta.Annotations[embedding.BundleAnnotation] = bundle
		}
		if in.podTemplate != nil {
			template, err := json.Marshal(in.podTemplate)
			if err != nil {
				return nil, fmt.Errorf("podTemplate: %w", err)
			}
			meta.Annotations[weft.PodTemplateAnnotation] = string(template)
		}
		return &v1beta1.CustomRun{ObjectMeta: meta, Spec: spec}, nil
	})
}
