package descriptor

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfptekton/kfptask"
	"weft.dev/weft/internal/run/resolve"
	"weft.dev/weft/pkg/apis/weft"
)

// kfpHost is a PipelineRun that has KFPTasks among its tasks.
type kfpHost struct {
	*tektonv1.PipelineRun
	layout kfptask.Layout
	// asker names the task that is, or holds, the run that asks.
	asker string
}

func (q *kfpInquiry) remember(run *tektonv1.PipelineRun) *kfpHost {
	host := &kfpHost{PipelineRun: run}
	if spec := run.Status.PipelineSpec; spec != nil {
		host.layout = kfptask.LayoutOf(spec)
	}
	q.hosts[string(run.UID)] = host
	return host
}

// hostOf gives the PipelineRun that owns a run, or nil.
func (q *kfpInquiry) hostOf(ctx context.Context, run *v1beta1.CustomRun) (*kfpHost, error) {
	owner := metav1.GetControllerOf(run)
	if owner == nil || owner.Kind != tekton.PipelineRunControllerName {
		return nil, nil
	}
	if host, read := q.hosts[string(owner.UID)]; read {
		return host, nil
	}
	parent, err := q.Tekton.TektonV1().PipelineRuns(q.asker.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && parent.UID != owner.UID:
		return nil, nil
	case err != nil:
		return nil, err
	case parent.Status.PipelineSpec == nil && !parent.IsDone():
		// Tekton creates the first tasks before it writes the status.
		return nil, &resolve.NotYetError{Note: "waiting for the status of PipelineRun " + parent.Name}
	default:
		return q.remember(parent), nil
	}
}

// traceLineage goes up through loops and exit handlers.
func (q *kfpInquiry) traceLineage(ctx context.Context) error {
	if q.lineageKnown {
		return nil
	}
	q.lineageKnown = true
	for run := q.asker; ; {
		host, err := q.hostOf(ctx, run)
		if host == nil || slices.Contains(q.lineage, host) {
			return err
		}
		host.asker, q.lineage = run.Labels[tekton.PipelineTaskLabelKey], append(q.lineage, host)
		owner := metav1.GetControllerOf(host)
		if owner == nil || owner.Kind != tekton.CustomRunControllerName {
			return nil
		}
		run, err = q.Tekton.TektonV1beta1().CustomRuns(q.asker.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// iterationsOf gives the PipelineRun in which each iteration of a loop succeeded, by index.
func (q *kfpInquiry) iterationsOf(ctx context.Context, loop *v1beta1.CustomRun) (map[int]*kfpHost, error) {
	options := metav1.ListOptions{LabelSelector: labels.Set{weft.RunLabel: loop.Name}.String()}
	list, err := q.Tekton.TektonV1().PipelineRuns(q.asker.Namespace).List(ctx, options)
	if err != nil {
		return nil, err
	}
	hosts := map[int]*kfpHost{}
	for i := range list.Items {
		run := &list.Items[i]
		if index, err := strconv.Atoi(run.Labels[weft.IndexLabel]); err == nil && metav1.IsControlledBy(run, loop) && run.IsSuccessful() {
			hosts[index] = q.remember(run)
		}
	}
	return hosts, nil
}

// finishedIn gives the end of the pipeline task that pick finds for a DAG, with its run if it had one.
// That task is beside the one that opened the DAG or, in an iteration or an exit handler, beside the asker.
func (q *kfpInquiry) finishedIn(ctx context.Context, dag kfpDAG, pick func(kfptask.Layout, []string) string) (*v1beta1.CustomRun, plan.Outcome, error) {
	if err := q.traceLineage(ctx); err != nil {
		return nil, plan.Outcome{}, err
	}
	opener, err := q.hostOf(ctx, dag.holder)
	if err != nil {
		return nil, plan.Outcome{}, err
	}
	for _, host := range slices.Concat([]*kfpHost{dag.iteration}, q.lineage, []*kfpHost{opener}) {
		if host == nil {
			continue
		}
		parents := []string{dag.id.String()}
		if host == opener && dag.id.Iteration == nil {
			parents = append(parents, kfptask.Reference(dag.holder.Labels[tekton.PipelineTaskLabelKey]))
		}
		if task := pick(host.layout, parents); task != "" {
			return q.finished(ctx, host, task)
		}
	}
	return nil, neverRuns("the PipelineRun has no KFPTask for it"), nil
}

// finished waits only for a task that can still end without the asker.
func (q *kfpInquiry) finished(ctx context.Context, host *kfpHost, task string) (*v1beta1.CustomRun, plan.Outcome, error) {
	status := host.Status
	if at := slices.IndexFunc(status.ChildReferences, func(ref tektonv1.ChildStatusReference) bool { return ref.PipelineTaskName == task }); at >= 0 {
		run, err := q.Tekton.TektonV1beta1().CustomRuns(q.asker.Namespace).Get(ctx, status.ChildReferences[at].Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err), err == nil && !metav1.IsControlledBy(run, host):
			return nil, plan.Outcome{}, refusal("the CustomRun of pipeline task %q is gone; run the pipeline again from its start", task)
		case err != nil:
			return nil, plan.Outcome{}, err
		case run.IsDone():
			return run, endOf(run), nil
		}
	}
	at := slices.IndexFunc(status.SkippedTasks, func(skipped tektonv1.SkippedTask) bool { return skipped.Name == task })
	switch {
	case at >= 0 && status.SkippedTasks[at].Reason == tektonv1.WhenExpressionsSkip:
		return nil, plan.Outcome{State: plan.Skipped}, nil
	case at >= 0:
		return nil, neverRuns("pipeline task %q was skipped: %s", task, status.SkippedTasks[at].Reason), nil
	case host.IsDone():
		return nil, neverRuns("PipelineRun %s ended without it", host.Name), nil
	case host.layout.Awaits(task, host.asker):
		return nil, neverRuns("pipeline task %q waits for %q in turn; correct their order", task, host.asker), nil
	default:
		return nil, plan.Outcome{}, &resolve.NotYetError{Note: "waiting for " + task}
	}
}

func neverRuns(format string, args ...any) plan.Outcome {
	return plan.Outcome{State: plan.Cancelled, Message: fmt.Sprintf(format, args...)}
}
