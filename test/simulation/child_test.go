package simulation

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"weft.dev/weft/pkg/apis/weft"
)

// child is the truth about one object that Weft created. It outlives the object.
type child struct {
	*attempt
	table *table
	uid   types.UID
	// out is its result, which depends on its params alone.
	out string
	// taskRun is the child itself or, once Tekton has made it, a PipelineRun's only task.
	taskRun *taskRun

	// endedAt is when its final status was stored.
	endedAt                        time.Time
	succeeded, cancelled, timedOut bool
	// deleted is set from the moment that its deletion begins, and removed if that was not Weft's doing.
	deleted, removed bool
	// isLateWorker is set for a worker whose Create landed after its leader had lost the answer, or the run.
	isLateWorker bool
	// sent is set while the agent of another cluster has a run for it.
	sent bool
}

func (c *child) done() bool { return !c.endedAt.IsZero() }

func (c *child) unfinished() bool { return !c.done() && !c.deleted }

// atWork reports whether the child, or anything beneath it, may yet run a step.
func (c *child) atWork() bool {
	return c.unfinished() || c.sent && !c.done() || c.taskRun != nil && c.taskRun.atWork()
}

func (a *attempt) task() *task { return a.levels[len(a.levels)-1].task }

func (a *attempt) fails() bool {
	odd := strings.HasSuffix(a.node, "[#1]") || strings.HasSuffix(a.node, "[#3]")
	return a.ordinal < a.task().Fails && !odd
}

func (a *attempt) failsBy(way string) bool { return a.fails() && a.task().FailsBy == way }

// childChanged follows a child, and wakes its controller.
func (w *world) childChanged(t *table, owner *ledger, old, next object, gone bool) {
	if old == nil {
		c := &child{attempt: owner.attempts[next.GetName()], table: t, uid: next.GetUID(), out: digest(next)}
		if next.GetLabels()[weft.WorkerLabel] != "" {
			c.attempt = owner.workerAttempt(next.GetName())
			c.isLateWorker = w.sender.gaveUp || owner.known[w.sender.replica] != owner.writes
		} else {
			owner.created(c, next.GetName())
		}
		if w.violation == nil {
			w.children = append(w.children, c)
			c.start(next)
		}
		return
	}
	switch c := w.children[slices.IndexFunc(w.children, func(c *child) bool { return c.uid == next.GetUID() })]; {
	case c.deleted:
	case gone || next.GetDeletionTimestamp() != nil:
		w.tracef("  %s (%s) is being deleted", c.name, c.uid)
		c.deleted, c.removed = true, w.sender.replica == nil
		if c.isWorker && c.removed && !c.done() {
			c.ledger.lostWorker, w.altered = true, true
		}
		if c.sent {
			w.after(w.lag("agent", 3000), c.letGo)
		}
	case !c.cancelled && isCancelled(next):
		c.cancelled = true
		w.after(w.lag("cancel", 1500), c.cancel)
	}
}

func isCancelled(o object) bool {
	run, ok := o.(interface{ IsCancelled() bool })
	return ok && run.IsCancelled() || o.GetAnnotations()[cancelling] != ""
}

func digest(made object) string {
	var params any
	switch made := made.(type) {
	case *tektonv1.TaskRun:
		params = made.Spec.Params
	case *tektonv1.PipelineRun:
		params = made.Spec.Params
	case *v1beta1.CustomRun:
		params = made.Spec.Params
	case *workv1.ManifestWork:
		var sent tektonv1.TaskRun
		must(json.Unmarshal(made.Spec.Workload.Manifests[0].Raw, &sent))
		params = sent.Spec.Params
	}
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(encode(params)))
}

func (c *child) start(made object) {
	w := c.ledger.world
	switch made := made.(type) {
	case *tektonv1.TaskRun:
		c.follow(made)
	case *tektonv1.PipelineRun:
		w.after(w.lag("start", 1500), func() { c.startPipeline(made) })
	default:
		w.after(w.lag("start", 1500), c.workWithoutPod)
	}
}

func (c *child) cancel() {
	switch w := c.ledger.world; c.table {
	case w.taskRuns:
		c.taskRun.reconcile()
	case w.pipelineRuns:
		c.stopPipeline(tektonv1.PipelineRunReasonCancelled)
	case w.customRuns:
		c.report(failure(v1beta1.CustomRunReasonCancelled))
	default:
		c.report(failure(tektonv1.TaskRunReasonCancelled))
	}
}

// workWithoutPod is the controller of a custom task, or another cluster, whose pods a hub cannot see.
func (c *child) workWithoutPod() {
	w := c.ledger.world
	c.report(ongoing(tektonv1.TaskRunReasonRunning))
	w.after(c.task().Takes.duration(), func() {
		switch {
		case !c.fails():
			c.report(success)
		case c.failsBy(byMemory) && c.table == w.works:
			c.report(failure(tektonv1.TaskRunReasonStepOOM))
		default:
			c.report(failure(tektonv1.TaskRunReasonFailed))
		}
	})
}

var success = apis.Condition{Type: apis.ConditionSucceeded, Status: corev1.ConditionTrue, Reason: "Succeeded"}

func ongoing[R ~string](reason R) apis.Condition {
	return apis.Condition{Type: apis.ConditionSucceeded, Status: corev1.ConditionUnknown, Reason: string(reason)}
}

func failure[R ~string](reason R) apis.Condition {
	return apis.Condition{Type: apis.ConditionSucceeded, Status: corev1.ConditionFalse, Reason: string(reason)}
}

// report stores the status of a child that is no TaskRun. No knative controller reconciles what is being deleted.
func (c *child) report(condition apis.Condition) {
	if !c.unfinished() {
		return
	}
	c.noteEnd(condition)
	began, ended := c.ledger.world.times(c.table.objects[c.name], condition)
	edit(c.table, c.name, func(stored object) {
		switch stored := stored.(type) {
		case *workv1.ManifestWork:
			c.feedBack(stored, condition)
		case *v1beta1.CustomRun:
			status := &stored.Status
			status.Conditions, status.StartTime, status.CompletionTime = stamped(condition), first(status.StartTime, began), ended
		case *tektonv1.PipelineRun:
			status := &stored.Status
			status.Conditions, status.StartTime, status.CompletionTime = stamped(condition), first(status.StartTime, began), ended
			if c.taskRun != nil {
				status.ChildReferences = []tektonv1.ChildStatusReference{{TypeMeta: taskRunType, Name: c.taskRun.name, PipelineTaskName: onlyTask}}
			}
		}
	})
}

func stamped(condition apis.Condition) duckv1.Conditions {
	condition.LastTransitionTime.Inner.Time = time.Now().Truncate(time.Second)
	return duckv1.Conditions{condition}
}

// noteEnd is told each status of the child that is stored.
func (c *child) noteEnd(condition apis.Condition) {
	w := c.ledger.world
	if condition.IsUnknown() {
		return
	}
	c.endedAt, c.succeeded = w.now, condition.IsTrue()
	c.timedOut = condition.Reason == tektonv1.TaskRunReasonTimedOut.String() || condition.Reason == tektonv1.PipelineRunReasonTimedOut.String()
	w.tracef("  %s (%s) ends: %s", c.name, c.uid, condition.Reason)
	if w.Pruner {
		w.after(w.lag("pruner", 3000), c.prune)
	}
}

// prune is a pruner, which knows nothing of runs or of who leads.
func (c *child) prune() {
	if w := c.ledger.world; !c.deleted {
		must(c.table.delete(c.name, nil))
		w.tally[pruned]++
		if w.leader.dead {
			w.tally[prunedUnwatched]++
		}
	}
}
