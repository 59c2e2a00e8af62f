package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"knative.dev/pkg/kmap"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/embedding"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// CustomRunFor returns the CustomRun that sends a PipelineRun to another cluster. The PipelineRun is one that the hub's Tekton
// ignores because of its managedBy.
func CustomRunFor(pipelineRun *tektonv1.PipelineRun) (*v1beta1.CustomRun, error) {
	switch target, err := embedding.TargetIn(pipelineRun.Annotations); {
	case err != nil:
		return nil, err
	case target == plan.Target{}:
		return nil, fmt.Errorf("it names no cluster; set the annotation %s or %s", weft.ClusterAnnotation, weft.PlacementAnnotation)
	}
	spec, err := customRunSpec(pipelineRun.Spec)
	if err != nil {
		return nil, err
	}
	extras, err := json.Marshal(Extras{
		Timeouts: pipelineRun.Spec.Timeouts, TaskRunSpecs: pipelineRun.Spec.TaskRunSpecs, PodTemplate: pipelineRun.Spec.TaskRunTemplate.PodTemplate,
	})
	return &v1beta1.CustomRun{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Name:        pipelineRun.Name,
		Labels:      kmap.ExcludeKeys(pipelineRun.Labels, weft.RemoteLabel),
		Annotations: kmap.Union(kmap.ExcludeKeys(pipelineRun.Annotations, corev1.LastAppliedConfigAnnotation), map[string]string{ExtrasAnnotation: string(extras)}),
		// This must not be a controller reference. Tekton reconciles the PipelineRun that controls a CustomRun whatever its
		// managedBy, and would run it on the hub.
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: tektonv1.SchemeGroupVersion.String(), Kind: children.PipelineRun, Name: pipelineRun.Name, UID: pipelineRun.UID,
		}},
	}}, err
}

// OwnerOf returns the reference to the PipelineRun for which CustomRunFor made a run, or false for any other run.
func OwnerOf(run metav1.Object) (metav1.OwnerReference, bool) {
	for _, owner := range run.GetOwnerReferences() {
		if owner.Kind == children.PipelineRun && owner.Name == run.GetName() && run.GetAnnotations()[ExtrasAnnotation] != "" {
			return owner, true
		}
	}
	return metav1.OwnerReference{}, false
}

func customRunSpec(from tektonv1.PipelineRunSpec) (spec v1beta1.CustomRunSpec, err error) {
	ctx := context.Background() // Tekton's conversions take one and do not use it
	spec.ServiceAccountName, spec.Params = from.TaskRunTemplate.ServiceAccountName, make(v1beta1.Params, len(from.Params))
	for i, param := range from.Params {
		spec.Params[i].ConvertFrom(ctx, param)
	}
	for _, binding := range from.Workspaces {
		spec.Workspaces = append(spec.Workspaces, v1beta1.WorkspaceBinding(binding))
	}
	if timeouts := from.Timeouts; timeouts != nil && timeouts.Pipeline != nil {
		spec.Timeout = &metav1.Duration{Duration: embedding.HubTimeout(timeouts.Pipeline.Duration)}
	}
	switch version := tektonv1.SchemeGroupVersion.String(); {
	case from.PipelineRef != nil:
		spec.CustomRef = &v1beta1.TaskRef{}
		spec.CustomRef.ConvertFrom(ctx, tektonv1.TaskRef{
			APIVersion: version, Kind: compile.KindPipeline, Name: from.PipelineRef.Name, ResolverRef: from.PipelineRef.ResolverRef,
		})
	case from.PipelineSpec != nil:
		spec.CustomSpec = &v1beta1.EmbeddedCustomRunSpec{TypeMeta: runtime.TypeMeta{APIVersion: version, Kind: compile.KindPipeline}}
		spec.CustomSpec.Spec.Raw, err = json.Marshal(from.PipelineSpec)
	default:
		err = errors.New("it has no Pipeline; set pipelineRef or pipelineSpec")
	}
	return spec, err
}
