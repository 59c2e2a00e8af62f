package child

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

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
