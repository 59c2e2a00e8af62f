package harness

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/weft"
)

// Child is one attempt of one node. Of TaskRun, PipelineRun and CustomRun, the one that Kind names is set.
type Child struct {
	metav1.ObjectMeta
	Kind    string
	Path    string
	Attempt int
	State   State

	TaskRun     *tektonv1.TaskRun
	PipelineRun *tektonv1.PipelineRun
	CustomRun   *v1beta1.CustomRun
}

// Ended returns when a CustomRun or TaskRun finished, or the current time if it has not. For a TaskRun it
// uses the steps' times, since Tekton sets a later completion time whenever it reconciles from a stale cache.
func (c Child) Ended() (ended time.Time) {
	var completed *metav1.Time
	if c.CustomRun != nil {
		completed = c.CustomRun.Status.CompletionTime
	} else {
		completed = c.TaskRun.Status.CompletionTime
		for _, step := range c.TaskRun.Status.Steps {
			if step.Terminated != nil && step.Terminated.FinishedAt.After(ended) {
				ended = step.Terminated.FinishedAt.Time
			}
		}
	}
	if completed == nil {
		return time.Now()
	}
	return cmp.Or(ended, completed.Time)
}

// Children are a run's children by path, such as load[orders]/step, each path's in order of attempt.
type Children map[string][]Child

// Paths lists the paths, sorted.
func (c Children) Paths() []string { return slices.Sorted(maps.Keys(c)) }

// Attempts counts the children at each path.
func (c Children) Attempts() map[string]int {
	attempts := map[string]int{}
	for path, children := range c {
		attempts[path] = len(children)
	}
	return attempts
}

// Children lists the children that a CustomRun has now.
func (ns *Namespace) Children(run string) Children {
	ns.t.Helper()
	found, err := ns.listRuns(ns.t.Context(), weft.RunLabel+"="+run)
	ns.Check(err)
	slices.SortStableFunc(found, func(a, b Child) int { return cmp.Compare(a.Attempt, b.Attempt) })
	children := Children{}
	for _, child := range found {
		// Tekton copies a child PipelineRun's labels to the TaskRuns below it.
		if owner := metav1.GetControllerOf(&child); owner != nil && owner.Kind == "CustomRun" && owner.Name == run {
			children[child.Path] = append(children[child.Path], child)
		}
	}
	return children
}

// Runs lists every TaskRun, PipelineRun and CustomRun of the namespace.
func (ns *Namespace) Runs() []Child {
	ns.t.Helper()
	runs, err := ns.listRuns(ns.t.Context(), "")
	ns.Check(err)
	return runs
}

func (ns *Namespace) listRuns(ctx context.Context, selector string) ([]Child, error) {
	options := metav1.ListOptions{LabelSelector: selector}
	pipelineRuns, pipelineErr := ns.Tekton.TektonV1().PipelineRuns(ns.Name).List(ctx, options)
	customRuns, customErr := ns.Tekton.TektonV1beta1().CustomRuns(ns.Name).List(ctx, options)
	taskRuns, taskErr := ns.Tekton.TektonV1().TaskRuns(ns.Name).List(ctx, options)
	if err := errors.Join(pipelineErr, customErr, taskErr); err != nil {
		return nil, err
	}
	var runs []Child
	for _, run := range pipelineRuns.Items {
		runs = append(runs, Child{ObjectMeta: run.ObjectMeta, Kind: "PipelineRun", State: StateOf(&run.Status), PipelineRun: &run})
	}
	for _, run := range customRuns.Items {
		runs = append(runs, Child{ObjectMeta: run.ObjectMeta, Kind: "CustomRun", State: StateOf(&run.Status), CustomRun: &run})
	}
	for _, run := range taskRuns.Items {
		runs = append(runs, Child{ObjectMeta: run.ObjectMeta, Kind: "TaskRun", State: StateOf(&run.Status), TaskRun: &run})
	}
	for i := range runs {
		runs[i].Path = runs[i].Annotations[weft.PathAnnotation]
		runs[i].Attempt, _ = strconv.Atoi(runs[i].Labels[weft.AttemptLabel]) // 0 for a run that Weft did not create
	}
	return runs, nil
}
