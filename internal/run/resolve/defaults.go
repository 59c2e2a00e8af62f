package resolve

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/kube"
)

func readTektonDefaults(ctx context.Context, call Call, _ string) (agentstep.TektonDefaults, error) {
	return call.tektonDefaults(ctx, call.Run.Namespace, call.Run.Spec.ServiceAccountName)
}

// tektonDefaults creates a TaskRun as a dry run and reads what the webhook fills in, since Weft may not read Tekton's settings.
func (r Resolver) tektonDefaults(ctx context.Context, namespace, serviceAccount string) (none agentstep.TektonDefaults, _ error) {
	run := tektonv1.TaskRun{
		TypeMeta:   metav1.TypeMeta{APIVersion: tektonv1.SchemeGroupVersion.String(), Kind: children.TaskRun},
		ObjectMeta: metav1.ObjectMeta{GenerateName: "weft-defaults-"},
		Spec:       tektonv1.TaskRunSpec{TaskRef: &tektonv1.TaskRef{Name: "none"}, ServiceAccountName: serviceAccount},
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&run)
	if err != nil {
		return none, fmt.Errorf("encoding a TaskRun: %w", err)
	}
	defaulted, err := r.Dynamic.Resource(tektonv1.SchemeGroupVersion.WithResource("taskruns")).Namespace(namespace).
		Create(ctx, &unstructured.Unstructured{Object: fields}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(defaulted.Object, &run)
	}
	switch {
	case apierrors.IsForbidden(err) && !kube.IsMissingPermission(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
		return none, nil // a policy or a full quota, which must not keep the run from starting
	case err != nil:
		return none, fmt.Errorf("reading Tekton's defaults: %w", err)
	}
	template := cmp.Or(run.Spec.PodTemplate, &pod.Template{})
	kept := pod.Template{Affinity: template.Affinity, SecurityContext: template.SecurityContext, Env: template.Env}
	return agentstep.TektonDefaults{PodTemplate: kept, Timeout: run.Spec.Timeout}, nil
}
