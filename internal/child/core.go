package child

import (
	"context"
	"fmt"
	"slices"
	"strings"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// Core handles the plain Kubernetes objects around children.
type Core struct {
	Client kubernetes.Interface
	Tekton versioned.Interface
}

// Ensure creates an object that children need, unless it exists.
func (c Core) Ensure(ctx context.Context, object plan.Object) error {
	var err error
	switch need := object.(type) {
	case *corev1.PersistentVolumeClaim:
		_, err = c.Client.CoreV1().PersistentVolumeClaims(need.Namespace).Create(ctx, need, metav1.CreateOptions{})
	case *corev1.ConfigMap:
		_, err = c.Client.CoreV1().ConfigMaps(need.Namespace).Create(ctx, need, metav1.CreateOptions{})
	case *children.Finalizer:
		err = c.addFinalizer(ctx, need)
	case *children.RunMetadata:
		patch := metadataPatch(metav1.ObjectMeta{UID: need.UID, Labels: need.Labels, Annotations: need.Annotations})
		_, err = c.Tekton.TektonV1beta1().CustomRuns(need.Namespace).Patch(ctx, need.Run, types.MergePatchType, patch, metav1.PatchOptions{})
	default:
		panic(fmt.Sprintf("a child needs a %T, which cannot be created", object))
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// Ref names a child.
type Ref struct{ Kind, Name string }

// LivePods names the pods beneath a run that may still run a step, by the child that each belongs to. Pods are
// listed, not watched, since they matter only in the moments after a child is stopped or lost.
func (c Core) LivePods(ctx context.Context, namespace string, run types.UID) (map[Ref]string, error) {
	pods, err := c.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{
		LabelSelector: weft.BeneathLabelPrefix + string(run),
		FieldSelector: "status.phase!=Succeeded,status.phase!=Failed",
	})
	if err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	live := map[Ref]string{}
	for _, pod := range pods.Items {
		if !mayRunSteps(&pod) {
			continue
		}
		live[Ref{children.TaskRun, pod.Labels[tekton.TaskRunLabelKey]}] = pod.Name
		live[Ref{children.PipelineRun, pod.Labels[tekton.PipelineRunLabelKey]}] = pod.Name
		live[Ref{children.PipelineRun, pod.Labels[children.ThroughLabel(run)]}] = pod.Name
		live[Ref{children.CustomRun, pod.Labels[weft.RunLabel]}] = pod.Name
	}
	return live, nil
}

// mayRunSteps leaves out sidecars, which Tekton cannot always stop, and the affinity assistant, which has no steps.
func mayRunSteps(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(container corev1.Container) bool {
		return strings.HasPrefix(container.Name, "step-") && !slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
			return s.Name == container.Name && s.State.Terminated != nil
		})
	})
}
