package reuse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// parentReader finds what the other tasks of a run's PipelineRun write.
type parentReader struct {
	*Finder
	parent *tektonv1.PipelineRun
	// own is the run's pipeline task.
	own string
	// rerunAll is set if all that ran is about to run again, and includePending if the tasks that have not begun count too.
	rerunAll, includePending bool
	// found holds the children that could be read.
	found  map[string]bool
	writes []*engine.Write
}

// loadParentWrites notes what the other tasks of a run's PipelineRun have written.
func (m *Finder) loadParentWrites(ctx context.Context, run *v1beta1.CustomRun) error {
	writes, err := (&parentReader{Finder: m, rerunAll: m.Forecast && run == m.Run}).read(ctx, run)
	for _, write := range writes {
		m.otherWrites.Add(write)
	}
	return err
}

// finalParentWrites gives the writes of the parent's tasks, those still to come included: once the run has ended, nobody tells the cache of them.
func (m *Finder) finalParentWrites(ctx context.Context) ([]*engine.Write, error) {
	bindsClaim := slices.ContainsFunc(m.Run.Spec.Workspaces, func(binding v1beta1.WorkspaceBinding) bool { return binding.PersistentVolumeClaim != nil })
	if !bindsClaim && !m.parentRequested {
		return nil, nil
	}
	return (&parentReader{Finder: m, includePending: true}).read(ctx, m.Run)
}

func (r *parentReader) read(ctx context.Context, run *v1beta1.CustomRun) (_ []*engine.Write, err error) {
	owner := compile.PipelineRunOf(run)
	if owner == nil {
		return nil, nil
	}
	r.parent, err = r.Tekton.TektonV1().PipelineRuns(run.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil // the run is about to be deleted with it
	}
	if err != nil {
		return nil, fmt.Errorf("reading PipelineRun %s: %w", owner.Name, err)
	}
	r.own, r.found = run.Labels[tekton.PipelineTaskLabelKey], map[string]bool{}
	err = errors.Join(r.taskRuns(ctx), r.customRuns(ctx), r.plannedTasks(ctx))
	return r.writes, err
}

func (r *parentReader) add(task string, mounts []plan.Mount, ended engine.Micros) *engine.Write {
	write := externalWrite("PipelineRun "+r.parent.Name, task, mounts, ended)
	r.writes = append(r.writes, write)
	return write
}

// taskOf gives the pipeline task of one of the parent's children, or nothing for the run's own and for any other object.
func (r *parentReader) taskOf(child metav1.Object) string {
	if task := child.GetLabels()[tekton.PipelineTaskLabelKey]; metav1.IsControlledBy(child, r.parent) && task != r.own {
		r.found[child.GetName()] = true
		return task
	}
	return ""
}

func (r *parentReader) taskRuns(ctx context.Context) error {
	// The many children of its custom tasks may carry the parent's labels too, but each with its own run's name.
	ofParent := "!" + weft.RunLabel
	if run, beneath := r.parent.Labels[weft.RunLabel]; beneath {
		ofParent = weft.RunLabel + "=" + run
	}
	options := metav1.ListOptions{LabelSelector: tekton.PipelineRunLabelKey + "=" + r.parent.Name + "," + ofParent}
	list, err := r.Tekton.TektonV1().TaskRuns(r.parent.Namespace).List(ctx, options)
	if err != nil {
		return fmt.Errorf("listing the TaskRuns of %s: %w", r.parent.Name, err)
	}
	for i := range list.Items {
		run := &list.Items[i]
		task := r.taskOf(run)
		if task == "" || run.IsDone() && run.Status.PodName == "" && len(run.Status.RetriesStatus) == 0 {
			continue
		}
		// The status has the Task, whichever resolver fetched it.
		run.Spec.TaskSpec = cmp.Or(run.Status.TaskSpec, run.Spec.TaskSpec)
		mounts, err := r.mounts(ctx, func(m fingerprint.Mounts) []plan.Mount { return m.OfTaskRun(run) })
		if err != nil {
			return err
		}
		ended := endOf(run.Status.CompletionTime)
		if r.rerunAll {
			ended = engine.NotEnded
		}
		r.add(task, mounts, ended)
	}
	return nil
}

func (r *parentReader) customRuns(ctx context.Context) error {
	var siblings []*v1beta1.CustomRun
	err := r.eachRun(ctx, metav1.ListOptions{LabelSelector: tekton.PipelineRunLabelKey + "=" + r.parent.Name}, func(run *v1beta1.CustomRun) {
		// The journal of one that is still going does not show what it will do.
		if (run.IsDone() || !r.includePending) && r.taskOf(run) != "" {
			siblings = append(siblings, run)
		}
	})
	if err != nil {
		return err
	}
	for _, run := range siblings {
		writes, err := r.writesOf(ctx, run, nil)
		if err != nil {
			return err
		}
		for _, inner := range latestOf(writes) {
			r.add(strings.TrimSuffix(run.Labels[tekton.PipelineTaskLabelKey]+"/"+inner.Path, "/"), inner.Mounts, inner.Ended).ID = inner.ID
		}
	}
	return nil
}

// latestOf keeps the last write to each folder. Past a few folders, as in a loop with a subPath for each item, it keeps one for each claim.
func latestOf(writes []*engine.Write) (latest []*engine.Write) {
	const mostFolders = 16
	slices.SortStableFunc(writes, func(a, b *engine.Write) int { return cmp.Compare(b.Ended, a.Ended) })
	var covered []plan.Mount
	for _, write := range writes {
		for _, mount := range write.Mounts {
			if slices.ContainsFunc(covered, func(later plan.Mount) bool { return later.Contains(mount) }) {
				continue
			}
			if len(covered) >= mostFolders {
				mount.Path = ""
			}
			covered, latest = append(covered, mount), append(latest, &engine.Write{Origin: write.Origin, Mounts: []plan.Mount{mount}})
		}
	}
	return latest
}

// plannedTasks goes by the Pipeline for the tasks that have not begun, and for those whose child cannot be read.
func (r *parentReader) plannedTasks(ctx context.Context) error {
	status := &r.parent.Status
	pipeline := cmp.Or(status.PipelineSpec, r.parent.Spec.PipelineSpec, &tektonv1.PipelineSpec{})
	for _, task := range slices.Concat(pipeline.Tasks, pipeline.Finally) {
		begun, unread := r.progressOf(task.Name)
		skipped := slices.ContainsFunc(status.SkippedTasks, func(s tektonv1.SkippedTask) bool { return s.Name == task.Name })
		if pending := r.includePending && !begun && !r.parent.IsDone(); task.Name == r.own || skipped || !pending && !unread {
			continue
		}
		mounts, err := r.mounts(ctx, func(m fingerprint.Mounts) []plan.Mount { return m.OfPipelineTask(r.parent, pipeline.Params, task) })
		if err != nil {
			return err
		}
		r.add(task.Name, mounts, endOf(status.CompletionTime))
	}
	return nil
}

func (r *parentReader) progressOf(task string) (begun, unread bool) {
	for _, child := range r.parent.Status.ChildReferences {
		if child.PipelineTaskName == task {
			begun, unread = true, unread || !r.found[child.Name]
		}
	}
	return begun, unread
}

// mounts calls find with a way to read named definitions at once.
func (r *parentReader) mounts(ctx context.Context, find func(fingerprint.Mounts) []plan.Mount) (mounts []plan.Mount, err error) {
	mounts = find(fingerprint.Mounts{Namespace: r.parent.Namespace, Answer: func(request plan.Request) (answer []byte) {
		if _, isDefinition := compile.SnapshotKind(request); isDefinition && err == nil {
			answer, err = r.Answer(ctx, r.Run, request)
		}
		return answer
	}})
	return mounts, err
}
