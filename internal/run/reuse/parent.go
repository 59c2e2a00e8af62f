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
	// rerunAll is set if every task that ran is about to run again. includePending is set if tasks that have not started count too.
	rerunAll, includePending bool
	// found contains the children that could be read.
	found  map[string]bool
	writes []*engine.Write
}

// loadParentWrites adds what the other tasks of a run's PipelineRun have written to otherWrites.
func (f *Finder) loadParentWrites(ctx context.Context, run *v1beta1.CustomRun) error {
	writes, err := (&parentReader{Finder: f, rerunAll: f.DryRun && run == f.Run}).read(ctx, run)
	for _, write := range writes {
		f.otherWrites.Add(write)
	}
	return err
}

// finalParentWrites returns the writes of the parent's other tasks, including those that have not started. Once this run
// has ended, nothing else would report them to the cache.
func (f *Finder) finalParentWrites(ctx context.Context) ([]*engine.Write, error) {
	bindsClaim := slices.ContainsFunc(f.Run.Spec.Workspaces, func(binding v1beta1.WorkspaceBinding) bool { return binding.PersistentVolumeClaim != nil })
	if !bindsClaim && !f.parentRequested {
		return nil, nil
	}
	return (&parentReader{Finder: f, includePending: true}).read(ctx, f.Run)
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

// taskOf returns the pipeline task of one of the parent's children. It returns "" for the run's own task, and for an
// object that the parent does not own.
func (r *parentReader) taskOf(child metav1.Object) string {
	if task := child.GetLabels()[tekton.PipelineTaskLabelKey]; metav1.IsControlledBy(child, r.parent) && task != r.own {
		return task
	}
	return ""
}

func (r *parentReader) taskRuns(ctx context.Context) error {
	// The children of the parent's custom tasks may have its labels too, and there can be thousands. RunLabel tells them
	// apart, since each has its own run's name there.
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
		if task == "" {
			continue
		}
		r.found[run.Name] = true
		// It ended before it had a pod, so it wrote nothing.
		if run.IsDone() && run.Status.PodName == "" && len(run.Status.RetriesStatus) == 0 {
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
		// The journal of an unfinished run does not show what it will still write, so leave that run to plannedTasks.
		if (run.IsDone() || !r.includePending) && r.taskOf(run) != "" {
			r.found[run.Name] = true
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

// latestOf keeps the last write to each folder. If there are many folders, as in a loop with a subPath for each item, the
// rest count as writes to the whole claim.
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

// plannedTasks uses the Pipeline's spec for the tasks that have not started, and for those whose child could not be read.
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

// mounts calls find with a fingerprint.Mounts that reads named definitions directly from the cluster.
func (r *parentReader) mounts(ctx context.Context, find func(fingerprint.Mounts) []plan.Mount) (mounts []plan.Mount, err error) {
	mounts = find(fingerprint.Mounts{Namespace: r.parent.Namespace, Answer: func(request plan.Request) (answer []byte) {
		if _, isDefinition := compile.SnapshotKind(request); isDefinition && err == nil {
			answer, err = r.Answer(ctx, r.Run, request)
		}
		return answer
	}})
	return mounts, err
}
