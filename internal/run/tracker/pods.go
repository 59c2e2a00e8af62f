package tracker

import (
	"context"
	"slices"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/kube/backoff"
	"weft.dev/weft/internal/run/child"
)

// podPoller is the state of the one pod list that serves all of a run's Terminating children.
type podPoller struct {
	terminating []*entry
	backoff     backoff.Backoff
	// failure says why the list failed last time.
	failure string
}

// stopPods stops the pods that Tekton has left running for children that have ended. It finishes each child once none of
// its steps can run, so that a retry or the next task cannot overlap it.
func (t *Tracker) stopPods(ctx context.Context) {
	w := &t.pods
	defer func() {
		w.terminating = slices.DeleteFunc(w.terminating, func(e *entry) bool { return e.Phase == Finished })
	}()
	if t.mode.Aborted {
		// An abort does not wait. The reconciler's cleanup stops the pods once the run has ended.
		for _, e := range w.terminating {
			t.apply(e, PodsListed{})
		}
		return
	}
	if len(w.terminating) == 0 || t.Clock.Now().Before(w.backoff.Until) {
		return
	}
	live, err := t.Core.LivePods(ctx, t.namespace, t.run.UID)
	if err != nil {
		w.backoff, w.failure = w.backoff.Failed(t.Clock.Now()), waitingTo(ctx, "see that pods have stopped", err)
		return
	}
	byChild := map[child.Ref][]child.Pod{}
	for _, pod := range live {
		for _, ref := range pod.Children(t.run.UID) {
			byChild[ref] = append(byChild[ref], pod)
		}
	}
	calls := budget(CallsPerSync)
	w.backoff, w.failure = backoff.Backoff{}, ""
	for _, e := range w.terminating {
		if !t.Clock.Now().Before(e.Backoff.Until) {
			if err := t.stopPodsOf(ctx, e, byChild[e.ref()], &calls); err != nil {
				t.apply(e, CallFailed{Why: waitingTo(ctx, "stop what is left of "+e.subject(), err)})
			}
		}
		if e.Phase != Finished {
			w.backoff.Until = t.Clock.Now().Add(pollEvery)
		}
	}
}

// budget is how many more calls a Sync may make.
type budget int

func (t *Tracker) stopPodsOf(ctx context.Context, e *entry, pods []child.Pod, calls *budget) error {
	if err := t.cancelTasksOf(ctx, e, calls); err != nil {
		return err
	}
	running := ""
	for _, pod := range pods {
		// A service's server is usually a sidecar.
		if pod.MayRunSteps() || e.Service != NoService {
			running = "pod " + pod.Name
		}
		// Leave the pod of a TaskRun that is still at work. It may be a finally task of a Graph inside the cancelled
		// child.
		taskRun, cached := t.Children[children.TaskRun].Cached(t.keyOf("", pod.TaskRun()))
		if cached && !taskRun.Done() && !taskRun.Deleted && !taskRun.Cancelling || pod.Stopping(t.Clock.Now()) {
			continue
		}
		if *calls == 0 {
			return nil
		}
		*calls--
		if err := t.Core.StopLeftoverPod(ctx, pod, t.Clock.Now()); err != nil {
			return err
		}
	}
	if selector := child.TasksBeneath(t.run.UID, e.ref(), e.UID); running == "" && e.isLost() && selector != "" {
		if t.Clock.Now().Before(e.QuietSince.Add(quietFor)) || *calls == 0 {
			return nil
		}
		*calls--
		task, err := t.Core.LiveTask(ctx, t.namespace, selector)
		if err != nil {
			return err
		}
		if task != "" {
			running = "TaskRun " + task
		}
	}
	t.apply(e, PodsListed{Running: running})
	return nil
}

// cancelTasksOf stops the tasks that Tekton leaves running when it fails a PipelineRun
// for a fault of its own, as when a Task is missing, or when the PipelineRun is being deleted.
func (t *Tracker) cancelTasksOf(ctx context.Context, e *entry, calls *budget) error {
	if e.Kind != children.PipelineRun || e.UID == "" || e.Seen.Outcome.State == plan.Succeeded {
		return nil
	}
	for _, task := range t.Owned(t.namespace, e.UID) {
		if task.Done() || task.Deleted || task.Cancelling || *calls == 0 {
			continue
		}
		*calls--
		if err := t.Children[task.Kind].Cancel(ctx, task.Key()); err != nil && !kube.IsRefused(err) {
			return err
		}
	}
	return nil
}
