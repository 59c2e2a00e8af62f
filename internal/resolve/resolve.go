// Package resolve reads what a plan depends on from the cluster. Each thing is read once a run, so it reads live.
package resolve

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/anysequencer"
	"weft.dev/weft/internal/compile/keptn"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/journal"
	"weft.dev/weft/internal/plan"
	jobsmanager "weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Resolver reads definitions and parents.
type Resolver struct {
	Tekton versioned.Interface
	// Dynamic reads a definition as it is stored, so that the compiler sees a field that a typed client would drop.
	Dynamic  dynamic.Interface
	Settings func() config.Settings
	Journals func(namespace string) journal.Store
	// Placements is nil outside the controller.
	Placements Placements
}

var resources = map[string]schema.GroupVersionResource{
	compile.KindGraph:    v1alpha1.SchemeGroupVersion.WithResource("graphs"),
	compile.KindPipeline: tektonv1.SchemeGroupVersion.WithResource("pipelines"),
	compile.KindTask:     tektonv1.SchemeGroupVersion.WithResource("tasks"),
	jobsmanager.Kind:     jobsmanager.ManagedJobs,
	keptnv1.Kind:         keptnv1.Resource,

	kfptekton.KindPipelineLoop: kfptekton.PipelineLoops,
	kfptekton.KindExitHandler:  kfptekton.ExitHandlers,

	v1alpha1.KindKFPPipeline: v1alpha1.SchemeGroupVersion.WithResource("kfppipelines"),
}

// Answer gives a compile.Definition or a compile.Identity as JSON, or the API server's error.
func (r Resolver) Answer(ctx context.Context, run *v1beta1.CustomRun, question plan.Question) ([]byte, error) {
	if question.Kind == compile.KindImage {
		return r.image(ctx, run.Namespace, compile.ImageOf(question))
	}
	if isKFPQuestion(question) {
		return r.kfpAnswer(ctx, run, question)
	}
	if question.Kind == anysequencer.KindVerdict {
		return r.verdict(ctx, run, question)
	}
	if len(validation.IsDNS1123Subdomain(question.Name)) > 0 {
		return nil, apierrors.NewBadRequest("that is not an object's name; use lower-case letters, digits, '-' and '.'")
	}
	var found compile.Identity
	var err error
	switch question.Kind {
	case compile.KindRun:
		found, err = r.runNamed(ctx, run, question.Name)
	case compile.KindResumeKey:
		found, err = r.runWithKey(ctx, run, question.Name)
	case compile.KindPlacement:
		return r.placement(run.Namespace, question.Name)
	case compile.KindClaim:
		found, err = r.claim(ctx, run.Namespace, question.Name)
	case keptnv1.Kind:
		return r.keptnDefinition(ctx, run.Namespace, question)
	case keptn.KindConfigMap, keptn.KindSharedConfigMap:
		return r.keptnCode(ctx, run.Namespace, question)
	default:
		return r.definition(ctx, run.Namespace, question)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(found)
}

func (r Resolver) claim(ctx context.Context, namespace, name string) (compile.Identity, error) {
	claim, err := r.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return compile.Identity{}, nil
	case err != nil:
		return compile.Identity{}, err
	default:
		return identity(claim), nil
	}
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

// Source freezes a run that is starting.
func (r Resolver) Source(ctx context.Context, run *v1beta1.CustomRun, now time.Time) (*compile.Source, error) {
	source := &compile.Source{
		Compiler:    compile.Version,
		Started:     now,
		Name:        run.Name,
		Namespace:   run.Namespace,
		UID:         run.UID,
		Labels:      run.Labels,
		Annotations: run.Annotations,
		Spec:        run.Spec,
		Seniority:   seniority(run, run),
		Settings:    r.Settings(),
	}
	if owner := metav1.GetControllerOf(run); owner != nil && owner.Kind == tekton.PipelineRunControllerName {
		parent, err := r.Tekton.TektonV1().PipelineRuns(run.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		if err != nil {
			// Even NotFound only waits: the run is about to be deleted with its parent.
			return nil, fmt.Errorf("reading the parent PipelineRun: %w", err)
		}
		source.Seniority, source.ParentTrace = seniority(parent, run), parent.Status.SpanContext
		source.PodTemplate = parent.GetTaskRunSpec(run.Labels[tekton.PipelineTaskLabelKey]).PodTemplate
	}
	if handed, ok := run.Annotations[weft.PodTemplateAnnotation]; ok {
		source.PodTemplate = nil
		if err := json.Unmarshal([]byte(handed), &source.PodTemplate); err != nil {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("annotation %s: %v; give a pod template as JSON", weft.PodTemplateAnnotation, err))
		}
	}
	return source, nil
}

// seniority goes by the parent first, so that an old pipeline that is slow to reach
// its Graph does not count as new. Times are in seconds, so the version breaks ties.
func seniority(parent, run metav1.Object) string {
	return fmt.Sprintf("%012d-%012d-%020s", parent.GetCreationTimestamp().Unix(), run.GetCreationTimestamp().Unix(), run.GetResourceVersion())
}
