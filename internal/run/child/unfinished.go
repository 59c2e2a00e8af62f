package child

import (
	"context"
	"errors"
	"fmt"

	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/pkg/apis/weft"
)

// CountUnfinished reads live how many of a run's own children on this cluster have neither finished nor been deleted.
func (c Core) CountUnfinished(ctx context.Context, namespace string, run types.UID) (int, error) {
	beneath := metav1.ListOptions{LabelSelector: weft.BeneathLabelPrefix + string(run)}
	customRuns, errCustomRuns := c.Tekton.TektonV1beta1().CustomRuns(namespace).List(ctx, beneath)
	pipelineRuns, errPipelineRuns := c.Tekton.TektonV1().PipelineRuns(namespace).List(ctx, beneath)
	taskRuns, errTaskRuns := c.Tekton.TektonV1().TaskRuns(namespace).List(ctx, beneath)
	if err := errors.Join(errCustomRuns, errPipelineRuns, errTaskRuns); err != nil {
		return 0, fmt.Errorf("listing the run's children: %w", err)
	}
	return unfinished(customRuns.Items, run) + unfinished(pipelineRuns.Items, run) + unfinished(taskRuns.Items, run), nil
}

// LiveWorkers reads live the workers of a run that have not finished. Each Status only identifies one.
func LiveWorkers(ctx context.Context, tekton versioned.Interface, namespace string, run types.UID) (workers []Status, _ error) {
	selector := weft.WorkerLabel + "=true," + weft.BeneathLabelPrefix + string(run)
	list, err := tekton.TektonV1().TaskRuns(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, fmt.Errorf("listing the run's workers: %w", err)
	}
	for i := range list.Items {
		if worker := &list.Items[i]; !worker.IsDone() {
			workers = append(workers, Status{Kind: children.TaskRun, Name: worker.Name, UID: worker.UID, Owner: ownerOf(worker)})
		}
	}
	return workers, nil
}

// TasksBeneath returns the label selector of the TaskRuns inside one of a run's children. It is empty if there can be
// none.
func TasksBeneath(run types.UID, child Ref, uid types.UID) string {
	switch {
	case child.Kind == children.PipelineRun:
		return children.ThroughLabel(run) + "=" + child.Name
	case child.Kind == children.CustomRun && uid != "":
		return weft.BeneathLabelPrefix + string(uid)
	default:
		return ""
	}
}

// LiveTask names a selected TaskRun that may yet get a pod, if there is one. It reads live.
func (c Core) LiveTask(ctx context.Context, namespace, selector string) (string, error) {
	tasks, err := c.Tekton.TektonV1().TaskRuns(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return "", fmt.Errorf("listing the TaskRuns of a lost child: %w", err)
	}
	for _, task := range tasks.Items {
		if !task.IsDone() && task.DeletionTimestamp == nil {
			return task.Name, nil
		}
	}
	return "", nil
}

func unfinished[T any, Pointer interface {
	*T
	metav1.Object
	IsDone() bool
}](items []T, run types.UID) (count int) {
	for i := range items {
		if item := Pointer(&items[i]); ownerOf(item).UID == run && !item.IsDone() && item.GetDeletionTimestamp() == nil {
			count++
		}
	}
	return count
}
