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

// kfpPipelineRun is a PipelineRun that has KFPTasks among its tasks.
type kfpPipelineRun struct {
	*tektonv1.PipelineRun
	layout kfptask.Layout
	// requesterTask names the pipeline task that is the requester, or contains it.
	requesterTask string
}

func (r *kfpReader) addToCache(run *tektonv1.PipelineRun) *kfpPipelineRun {
	pr := &kfpPipelineRun{PipelineRun: run}
	if spec := run.Status.PipelineSpec; spec != nil {
		pr.layout = kfptask.LayoutOf(spec)
	}
	r.pipelineRuns[string(run.UID)] = pr
	return pr
}

// pipelineRunOf returns the PipelineRun that owns a run, or nil.
func (r *kfpReader) pipelineRunOf(ctx context.Context, run *v1beta1.CustomRun) (*kfpPipelineRun, error) {
	owner := metav1.GetControllerOf(run)
	if owner == nil || owner.Kind != tekton.PipelineRunControllerName {
		return nil, nil
	}
	if pr, read := r.pipelineRuns[string(owner.UID)]; read {
		return pr, nil
	}
	parent, err := r.Tekton.TektonV1().PipelineRuns(r.requester.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && parent.UID != owner.UID:
		return nil, nil
	case err != nil:
		return nil, err
	case parent.Status.PipelineSpec == nil && !parent.IsDone():
		// Tekton creates the first tasks before it writes the status.
		return nil, &resolve.NotYetError{Note: "waiting for the status of PipelineRun " + parent.Name}
	default:
		return r.addToCache(parent), nil
	}
}

// loadAncestors follows owner references up from the requester, through loops and exit handlers.
func (r *kfpReader) loadAncestors(ctx context.Context) error {
	if r.ancestorsLoaded {
		return nil
	}
	r.ancestorsLoaded = true
	for run := r.requester; ; {
		pr, err := r.pipelineRunOf(ctx, run)
		if pr == nil || slices.Contains(r.ancestors, pr) {
			return err
		}
		pr.requesterTask, r.ancestors = run.Labels[tekton.PipelineTaskLabelKey], append(r.ancestors, pr)
		owner := metav1.GetControllerOf(pr)
		if owner == nil || owner.Kind != tekton.CustomRunControllerName {
			return nil
		}
		run, err = r.Tekton.TektonV1beta1().CustomRuns(r.requester.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// iterationsOf returns the PipelineRun in which each iteration of a loop succeeded, by index.
func (r *kfpReader) iterationsOf(ctx context.Context, loop *v1beta1.CustomRun) (map[int]*kfpPipelineRun, error) {
	options := metav1.ListOptions{LabelSelector: labels.Set{weft.RunLabel: loop.Name}.String()}
	list, err := r.Tekton.TektonV1().PipelineRuns(r.requester.Namespace).List(ctx, options)
	if err != nil {
		return nil, err
	}
	byIndex := map[int]*kfpPipelineRun{}
	for i := range list.Items {
		run := &list.Items[i]
		if index, err := strconv.Atoi(run.Labels[weft.IndexLabel]); err == nil && metav1.IsControlledBy(run, loop) && run.IsSuccessful() {
			byIndex[index] = r.addToCache(run)
		}
	}
	return byIndex, nil
}

// findOutcome returns the outcome of the pipeline task that pick selects for a DAG, and its CustomRun if it had one. The task is
// normally in the same PipelineRun as the DAG's driver. Inside an iteration or an exit handler, it is in one of the requester's
// ancestors instead.
func (r *kfpReader) findOutcome(ctx context.Context, dag kfpDAG, pick func(kfptask.Layout, []string) string) (*v1beta1.CustomRun, plan.Outcome, error) {
	if err := r.loadAncestors(ctx); err != nil {
		return nil, plan.Outcome{}, err
	}
	driverParent, err := r.pipelineRunOf(ctx, dag.driver)
	if err != nil {
		return nil, plan.Outcome{}, err
	}
	for _, pr := range slices.Concat([]*kfpPipelineRun{dag.iteration}, r.ancestors, []*kfpPipelineRun{driverParent}) {
		if pr == nil {
			continue
		}
		parents := []string{dag.id.String()}
		if pr == driverParent && dag.id.Iteration == nil {
			parents = append(parents, kfptask.Reference(dag.driver.Labels[tekton.PipelineTaskLabelKey]))
		}
		if task := pick(pr.layout, parents); task != "" {
			return r.pipelineTaskOutcome(ctx, pr, task)
		}
	}
	return nil, neverRuns("the PipelineRun has no KFPTask for it"), nil
}

// pipelineTaskOutcome returns a pipeline task's outcome, or a NotYetError if it has not finished. A task that depends on the
// requester could never finish first, so it counts as cancelled.
func (r *kfpReader) pipelineTaskOutcome(ctx context.Context, pr *kfpPipelineRun, task string) (*v1beta1.CustomRun, plan.Outcome, error) {
	status := pr.Status
	if at := slices.IndexFunc(status.ChildReferences, func(ref tektonv1.ChildStatusReference) bool { return ref.PipelineTaskName == task }); at >= 0 {
		run, err := r.Tekton.TektonV1beta1().CustomRuns(r.requester.Namespace).Get(ctx, status.ChildReferences[at].Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err), err == nil && !metav1.IsControlledBy(run, pr):
			return nil, plan.Outcome{}, badRequest("the CustomRun of pipeline task %q is gone; run the pipeline again from its start", task)
		case err != nil:
			return nil, plan.Outcome{}, err
		case run.IsDone():
			return run, outcomeOf(run), nil
		}
	}
	at := slices.IndexFunc(status.SkippedTasks, func(skipped tektonv1.SkippedTask) bool { return skipped.Name == task })
	switch {
	case at >= 0 && status.SkippedTasks[at].Reason == tektonv1.WhenExpressionsSkip:
		return nil, plan.Outcome{State: plan.Skipped}, nil
	case at >= 0:
		return nil, neverRuns("pipeline task %q was skipped: %s", task, status.SkippedTasks[at].Reason), nil
	case pr.IsDone():
		return nil, neverRuns("PipelineRun %s ended without it", pr.Name), nil
	case pr.layout.DependsOn(task, pr.requesterTask):
		return nil, neverRuns("pipeline task %q waits for %q in turn; correct their order", task, pr.requesterTask), nil
	default:
		return nil, plan.Outcome{}, &resolve.NotYetError{Note: "waiting for " + task}
	}
}

func neverRuns(format string, args ...any) plan.Outcome {
	return plan.Outcome{State: plan.Cancelled, Message: fmt.Sprintf(format, args...)}
}
