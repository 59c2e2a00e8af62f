package tracker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/child"
)

// innerTasks is what the informers show of the tasks inside a child PipelineRun.
type innerTasks struct {
	// runs are their TaskRuns and CustomRuns, oldest first.
	runs []child.Status
	// ended lists the tasks that have ended, sorted by name. It is empty unless the plan follows the tasks.
	ended []plan.Task
	// missing is set if the PipelineRun has ended, and the end of a task that it began has not been seen.
	missing bool
}

// tasksOf finds the tasks of a child PipelineRun. That costs a look at each, so it skips a running child unless the plan
// follows its tasks.
func (t *Tracker) tasksOf(seen child.Status, followed bool) (found innerTasks) {
	if seen.Kind != children.PipelineRun || !followed && !seen.Done() {
		return found
	}
	found.runs = t.Owned(t.namespace, seen.UID)
	known := map[string]bool{}
	for _, run := range found.runs {
		if run.Done() {
			found.ended, known[run.Inner.Task] = append(found.ended, run.AsTask()), true
		}
	}
	// The PipelineRun's informer may be ahead of its tasks' informers, and list a task whose end they have not shown.
	for _, task := range seen.Tasks {
		if !known[task.Name] {
			found.ended, found.missing = append(found.ended, task), found.missing || task.State == ""
		}
	}
	slices.SortStableFunc(found.ended, func(a, b plan.Task) int { return strings.Compare(a.Name, b.Name) })
	if !followed {
		found.ended = nil
	}
	return found
}

// addTo completes the status of a PipelineRun that has ended.
func (inner innerTasks) addTo(seen child.Status) child.Status {
	if seen.Done() {
		seen.Outcome.Tasks = inner.ended
		// A PipelineRun can succeed and leave a pod running: that of a task with onError: continue, or of an attempt that
		// Tekton retried.
		seen.PodsMayLive = seen.PodsMayLive || inner.missing ||
			slices.ContainsFunc(inner.runs, func(run child.Status) bool { return run.PodsMayLive || !run.Done() })
	}
	return seen
}

// diagnose adds the cause to a failure. Tekton reports a drained pod as it does
// any other exit code, and says of a PipelineRun only how many of its tasks failed.
func (t *Tracker) diagnose(ctx context.Context, e *entry) error {
	if e.Kind != children.PipelineRun {
		outcome, settled, err := t.explain(ctx, e, e.Seen)
		if err == nil {
			t.apply(e, Diagnosed{Outcome: outcome, Settled: settled})
		}
		return err
	}

	followed := e.launch.Child.OnTaskCompleted != nil
	inner := t.tasksOf(e.Seen, followed)
	outcome := inner.addTo(e.Seen).Outcome
	first := slices.IndexFunc(inner.runs, func(run child.Status) bool { return run.AsTask().State == plan.Failed })
	// Tekton ends a PipelineRun as Cancelled when someone cancels one of its tasks.
	if first < 0 && outcome.Reason == plan.ReasonCancelled && !e.Seen.Cancelling && e.StoppingSince.IsZero() {
		first = slices.IndexFunc(inner.runs, func(run child.Status) bool { return run.AsTask().State == plan.Cancelled })
	}
	// With any other reason, Tekton may have ended the PipelineRun before its tasks.
	byTask := outcome.Reason == plan.ReasonFailed && outcome.ChildReason == ""
	// A plan that follows the tasks may excuse some failures, so it must see the end of every task.
	settled := !byTask || !inner.missing || first >= 0 && !followed
	if first >= 0 {
		cause, causeSettled, err := t.explain(ctx, e, inner.runs[first])
		if err != nil {
			return err
		}
		outcome.Message, settled = withCause(outcome.Message, inner.runs[first].Inner, cause), settled && causeSettled
	}
	t.apply(e, Diagnosed{Outcome: outcome, Settled: settled})
	return nil
}

func withCause(message string, task child.InnerTask, cause plan.Outcome) string {
	reason := cause.ChildReason
	if reason == "" || cause.Reason == plan.ReasonEvicted {
		reason = cause.Reason
	}
	return strings.TrimPrefix(message+"; "+task.Describe(fmt.Sprintf("%s: %s", reason, cause.Message)), "; ")
}

func (t *Tracker) explain(ctx context.Context, e *entry, failed child.Status) (outcome plan.Outcome, settled bool, err error) {
	if failed.FailedPod.Name == "" {
		return failed.Outcome, true, nil
	}
	outcome, settled, err = t.Core.Explain(ctx, t.namespace, failed.FailedPod, failed.Outcome)
	// Tekton's own message will do, so this is not worth a wait for the role to be corrected either.
	if kube.IsRefused(err) || kube.IsMissingPermission(err) {
		return failed.Outcome, true, nil
	}
	// No retry follows a cancel, so the cause is not worth a wait.
	return outcome, settled || !e.StoppingSince.IsZero(), err
}
