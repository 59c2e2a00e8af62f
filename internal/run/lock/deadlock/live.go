package deadlock

import (
	"context"
	"fmt"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// liveReader reads from the API server, and uses no cache.
type liveReader struct {
	*Detector
	namespace string
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (r liveReader) semaphore(ctx context.Context, name string) (*v1alpha1.Semaphore, error) {
	semaphore, err := r.SemaphoreClient(r.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	return semaphore, nil
}

func (r liveReader) customRun(ctx context.Context, name string) (runWaits, error) {
	run, err := r.Tekton.TektonV1beta1().CustomRuns(r.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil || run.IsDone() || run.DeletionTimestamp != nil {
		return runWaits{}, ignoreNotFound(err)
	}
	state, err := r.Replay(ctx, run)
	if err != nil {
		return runWaits{}, err
	}
	waits, _ := state.waits() // a run in the middle of a step has none
	return runWaits{run.UID, waits}, nil
}

func (r liveReader) pipelineRun(ctx context.Context, name string) ([]engine.ChildRef, error) {
	run, err := r.Tekton.TektonV1().PipelineRuns(r.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil || run.IsDone() || run.DeletionTimestamp != nil || run.IsCancelled() {
		return nil, ignoreNotFound(err)
	}
	// Most PipelineRuns have only TaskRuns, and then none needs to be read.
	refs := run.Status.ChildReferences
	if !slices.ContainsFunc(refs, func(ref tektonv1.ChildStatusReference) bool { return ref.Kind != children.TaskRun }) {
		return nil, nil
	}
	var unfinished []engine.ChildRef
	// finished has an entry for each task that Tekton has started or skipped, which is false while the task runs.
	finished := map[string]bool{}
	for _, skipped := range run.Status.SkippedTasks {
		finished[skipped.Name] = true
	}
	for _, ref := range slices.Backward(refs) {
		done, err := r.isDone(ctx, ref)
		if err != nil {
			return nil, ignoreNotFound(err) // Tekton creates a missing child again
		}
		if others, seen := finished[ref.PipelineTaskName]; !seen || others {
			finished[ref.PipelineTaskName] = done
		}
		switch {
		case done:
		case ref.Kind == children.TaskRun:
			return nil, nil
		default:
			unfinished = append(unfinished, engine.ChildRef{Kind: ref.Kind, Name: ref.Name})
		}
	}
	if hasRunnableTask(run.Status.PipelineSpec, finished) {
		return nil, nil
	}
	return unfinished, nil
}

func (r liveReader) isDone(ctx context.Context, ref tektonv1.ChildStatusReference) (bool, error) {
	switch ref.Kind {
	case children.TaskRun:
		run, err := r.Tekton.TektonV1().TaskRuns(r.namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		return err == nil && run.IsDone(), err
	case children.PipelineRun:
		run, err := r.Tekton.TektonV1().PipelineRuns(r.namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		return err == nil && run.IsDone(), err
	case children.CustomRun:
		run, err := r.Tekton.TektonV1beta1().CustomRuns(r.namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		return err == nil && run.IsDone(), err
	default:
		return false, fmt.Errorf("a PipelineRun's child %s is of the unknown kind %q", ref.Name, ref.Kind)
	}
}

// hasRunnableTask reports whether a task's dependencies have all finished, but Tekton has not started or skipped it yet. Tekton
// may be slow or down, and such a PipelineRun is not blocked.
func hasRunnableTask(spec *tektonv1.PipelineSpec, finished map[string]bool) bool {
	if spec == nil {
		return true
	}
	runnable := func(task tektonv1.PipelineTask, after []string) bool {
		_, started := finished[task.Name]
		return !started && !slices.ContainsFunc(after, func(name string) bool { return !finished[name] })
	}
	var all []string
	for _, task := range spec.Tasks {
		if runnable(task, task.Deps()) {
			return true
		}
		all = append(all, task.Name)
	}
	return slices.ContainsFunc(spec.Finally, func(task tektonv1.PipelineTask) bool { return runnable(task, all) })
}
