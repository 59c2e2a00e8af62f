package resolve

import (
	"context"
	"encoding/json"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	jobsmanager "weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// resources holds the kinds of definition that a plan may ask for by name.
var resources = map[string]schema.GroupVersionResource{
	compile.KindGraph:      v1alpha1.SchemeGroupVersion.WithResource("graphs"),
	compile.KindPipeline:   tektonv1.SchemeGroupVersion.WithResource("pipelines"),
	compile.KindTask:       tektonv1.SchemeGroupVersion.WithResource("tasks"),
	compile.KindStepAction: v1beta1.SchemeGroupVersion.WithResource("stepactions"),
	jobsmanager.Kind:       jobsmanager.ManagedJobs,
	keptnv1.Kind:           keptnv1.Resource,

	kfptekton.KindPipelineLoop: kfptekton.PipelineLoops,
	kfptekton.KindExitHandler:  kfptekton.ExitHandlers,

	v1alpha1.KindKFPPipeline: v1alpha1.SchemeGroupVersion.WithResource("kfppipelines"),
}

func (r Resolver) definition(ctx context.Context, namespace string, question plan.Question) ([]byte, error) {
	object, err := r.Dynamic.Resource(resources[question.Kind]).Namespace(namespace).Get(ctx, question.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	spec, err := json.Marshal(object.Object["spec"])
	if err != nil {
		return nil, err
	}
	annotations := object.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	return json.Marshal(compile.Definition{Labels: object.GetLabels(), Annotations: annotations, Spec: runtime.RawExtension{Raw: spec}})
}
