// Package resolve reads what a plan depends on from the cluster. Each thing is read once a run, so it reads live.
package resolve

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/plan"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Resolver reads definitions and parents.
type Resolver struct {
	Tekton versioned.Interface
	// Dynamic reads a definition as it is stored, so that the compiler sees a field that a typed client would drop.
	Dynamic  dynamic.Interface
	Settings func() config.Settings
}

var resources = map[string]schema.GroupVersionResource{
	compile.KindGraph:    v1alpha1.SchemeGroupVersion.WithResource("graphs"),
	compile.KindPipeline: tektonv1.SchemeGroupVersion.WithResource("pipelines"),
	compile.KindTask:     tektonv1.SchemeGroupVersion.WithResource("tasks"),
}

// Answer gives a compile.Definition as JSON, or the API server's error.
func (r Resolver) Answer(ctx context.Context, namespace string, question plan.Question) ([]byte, error) {
	if len(validation.IsDNS1123Subdomain(question.Name)) > 0 {
		return nil, apierrors.NewBadRequest("that is not an object's name; use lower-case letters, digits, '-' and '.'")
	}
	object, err := r.Dynamic.Resource(resources[question.Kind]).Namespace(namespace).Get(ctx, question.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	spec, err := json.Marshal(object.Object["spec"])
	if err != nil {
		return nil, err
	}
	annotations := object.GetAnnotations()
	delete(annotations, "kubectl.kubernetes.io/last-applied-configuration")
	return json.Marshal(compile.Definition{Labels: object.GetLabels(), Annotations: annotations, Spec: runtime.RawExtension{Raw: spec}})
}

// Source freezes a run that is starting.
func (r Resolver) Source(ctx context.Context, run *v1beta1.CustomRun, now time.Time) (*compile.Source, error) {
	template, err := r.parentPodTemplate(ctx, run)
	if err != nil {
		return nil, err
	}
	return &compile.Source{
		Compiler:    compile.Version,
		Started:     now,
		Name:        run.Name,
		Namespace:   run.Namespace,
		UID:         run.UID,
		Labels:      run.Labels,
		Annotations: run.Annotations,
		Spec:        run.Spec,
		PodTemplate: template,
		Settings:    r.Settings(),
	}, nil
}

func (r Resolver) parentPodTemplate(ctx context.Context, run *v1beta1.CustomRun) (*pod.Template, error) {
	if handed, ok := run.Annotations[weft.PodTemplateAnnotation]; ok {
		var template *pod.Template
		if err := json.Unmarshal([]byte(handed), &template); err != nil {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("annotation %s: %v; give a pod template as JSON", weft.PodTemplateAnnotation, err))
		}
		return template, nil
	}
	owner := metav1.GetControllerOf(run)
	if owner == nil || owner.Kind != tekton.PipelineRunControllerName {
		return nil, nil
	}
	parent, err := r.Tekton.TektonV1().PipelineRuns(run.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	if err != nil {
		// Even NotFound only waits: the run is about to be deleted with its parent.
		return nil, fmt.Errorf("reading the parent PipelineRun: %w", err)
	}
	return parent.GetTaskRunSpec(run.Labels[tekton.PipelineTaskLabelKey]).PodTemplate, nil
}
