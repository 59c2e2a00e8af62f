// Package siblings reads the tasks of a PipelineRun for a sequencer that is one of them.
package siblings

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"knative.dev/pkg/kmeta"

	"weft.dev/weft/internal/kind/kfptekton/sequencer"
)

var resources = map[string]schema.GroupVersionResource{
	tekton.TaskRunControllerName:     tektonv1.SchemeGroupVersion.WithResource("taskruns"),
	tekton.PipelineRunControllerName: tektonv1.SchemeGroupVersion.WithResource("pipelineruns"),
	tekton.CustomRunControllerName:   v1beta1.SchemeGroupVersion.WithResource("customruns"),
}

// Reader reads one PipelineRun from the API server, without a cache.
type Reader struct {
	Client          dynamic.Interface
	Namespace, Name string
	// UID, if set, makes Read return NotFound for a PipelineRun that has the same name and another UID.
	UID types.UID
	// Task names the sequencer's own pipeline task. A sequencer that runs in a pod sets Pod instead.
	Task, Pod string
}

// Read returns the pipeline's state. Only the states of the watched tasks are accurate.
func (r Reader) Read(ctx context.Context, watched []string) (sequencer.Pipeline, error) {
	parent, err := r.parent(ctx)
	if err != nil {
		return sequencer.Pipeline{}, fmt.Errorf("reading PipelineRun %q: %w", r.Name, err)
	}
	wanted := slices.Concat(watched, producers(parent, watched))
	var children []child
	for kind, tasks := range startedByKind(parent, wanted) {
		found, err := r.children(ctx, kind, tasks)
		if err != nil {
			return sequencer.Pipeline{}, fmt.Errorf("listing the %ss of PipelineRun %q: %w", kind, r.Name, err)
		}
		children = append(children, found...)
	}
	pipeline := summarize(parent, children)
	pipeline.Self = r.self(parent)
	return pipeline, nil
}

func (r Reader) parent(ctx context.Context) (*tektonv1.PipelineRun, error) {
	resource := resources[tekton.PipelineRunControllerName]
	object, err := r.Client.Resource(resource).Namespace(r.Namespace).Get(ctx, r.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if r.UID != "" && object.GetUID() != r.UID {
		return nil, apierrors.NewNotFound(resource.GroupResource(), r.Name)
	}
	parent := &tektonv1.PipelineRun{}
	return parent, decode(object, parent)
}

// startedByKind groups the wanted tasks that have started by their kind of run. Read lists only those kinds, and so needs no
// permission for the others.
func startedByKind(parent *tektonv1.PipelineRun, wanted []string) map[string][]string {
	tasks := map[string][]string{}
	for _, ref := range parent.Status.ChildReferences {
		if _, known := resources[ref.Kind]; known && slices.Contains(wanted, ref.PipelineTaskName) && !slices.Contains(tasks[ref.Kind], ref.PipelineTaskName) {
			tasks[ref.Kind] = append(tasks[ref.Kind], ref.PipelineTaskName)
		}
	}
	return tasks
}

func (r Reader) children(ctx context.Context, kind string, tasks []string) ([]child, error) {
	selector := fmt.Sprintf("%s=%s,%s in (%s)", tekton.PipelineRunLabelKey, r.Name, tekton.PipelineTaskLabelKey, strings.Join(tasks, ","))
	list, err := r.Client.Resource(resources[kind]).Namespace(r.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	children := make([]child, len(list.Items))
	for i := range list.Items {
		if err := decode(&list.Items[i], &children[i]); err != nil {
			return nil, err
		}
	}
	return children, nil
}

// self returns the sequencer's own pipeline task. In a pod, it finds the TaskRun by the name that Tekton gives a TaskRun's first pod.
func (r Reader) self(parent *tektonv1.PipelineRun) string {
	for _, ref := range parent.Status.ChildReferences {
		if r.Pod != "" && ref.Kind == tekton.TaskRunControllerName && kmeta.ChildName(ref.Name, "-pod") == r.Pod {
			return ref.PipelineTaskName
		}
	}
	return r.Task
}

func decode[T any](object json.Marshaler, target *T) error {
	data, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	return json.Unmarshal(data, target)
}
