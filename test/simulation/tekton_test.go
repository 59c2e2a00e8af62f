package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	workv1 "open-cluster-management.io/api/work/v1"
)

// child is the truth about one object that Weft created, and its pod. It outlives both.
type child struct {
	*attempt
	table  *table
	uid    types.UID
	labels map[string]string
	// out is its result, which depends on its params alone.
	out string

	done, succeeded, cancelled bool
	// removed is set where someone other than Weft deleted it.
	deleted, removed bool
	podRuns, evicted bool
	// stray is set for a child that a late request made. It runs until it is cancelled.
	stray bool
	// forgotten is set for one that was deleted before the journal had its UID, and then made again.
	unknownAtDeletion, forgotten bool
}

func (c *child) unfinished() bool { return !c.done && !c.deleted }

// counts reports whether the child is at work, as far as the rules of a run go.
func (c *child) counts() bool { return (c.unfinished() || c.podRuns) && !c.stray && !c.forgotten }

func (a *attempt) task() *task { return a.levels[len(a.levels)-1].task }

func (a *attempt) fails() bool {
	odd := strings.HasSuffix(a.node, "[#1]") || strings.HasSuffix(a.node, "[#3]")
	return a.ordinal < a.task().Fails && !odd
}

// admit is Tekton's webhook.
func (w *world) admit(old, next object) error {
	switch next := next.(type) {
	case *tektonv1.TaskRun:
		if old, _ := old.(*tektonv1.TaskRun); old != nil && old.IsDone() && old.Spec.Status != next.Spec.Status {
			return apierrors.NewBadRequest("once the TaskRun is complete, no updates are allowed")
		}
		if a := w.ownerOf(next).attempts[next.Name]; old == nil && a != nil && a.fails() && a.task().FailsBy == byRefusal {
			return apierrors.NewBadRequest("a policy denies this TaskRun")
		}
	case *tektonv1.PipelineRun:
		if old, _ := old.(*tektonv1.PipelineRun); old != nil && old.IsDone() && old.Spec.Status != next.Spec.Status {
			return apierrors.NewBadRequest("once the PipelineRun is complete, no updates are allowed")
		}
	}
	return nil
}

// childChanged is Tekton's controller, and that of a custom task.
func (w *world) childChanged(t *table, owner *ledger, old, next object, deleted bool) {
	if old == nil {
		c := &child{attempt: owner.attempts[next.GetName()], table: t, uid: next.GetUID(), labels: next.GetLabels(), out: digest(next)}
		if owner.created(c, next.GetName()); w.violation == nil {
			w.children = append(w.children, c)
			w.after(w.lag("start", 1500), c.start)
		}
		return
	}
	at := slices.IndexFunc(w.children, func(c *child) bool { return c.uid == next.GetUID() })
	switch c := w.children[at]; {
	case old.GetDeletionTimestamp() != nil:
		c.deleted = deleted
	case deleted || next.GetDeletionTimestamp() != nil:
		w.tracef("  %s (%s) is deleted", c.name, c.uid)
		c.deleted, c.removed, c.unknownAtDeletion = deleted, w.sender.replica == nil, c.boundTo == "" && !c.closed
		if c.stopPod(); !deleted {
			w.after(w.lag("agent", 3000), c.letGo)
		}
	case !c.cancelled && isCancelled(next):
		c.cancelled = true
		w.after(w.lag("cancel", 1500), func() {
			c.finish(false, cmp.Or(map[*table]string{w.pipelineRuns: "Cancelled", w.customRuns: "CustomRunCancelled"}[t], "TaskRunCancelled"), 0)
			c.stopPod()
		})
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

func (c *child) start() {
	w := c.ledger.world
	if !c.unfinished() {
		return
	}
	// A hub cannot see the pods of another cluster, so the rules leave them out.
	c.podRuns = c.table != w.customRuns && c.table != w.works
	c.report(corev1.ConditionUnknown, "Running", 0)
	w.after(c.task().Takes.duration(), c.endWork)
}

func (c *child) endWork() {
	if !c.unfinished() || c.stray {
		return
	}
	switch by := c.task().FailsBy; {
	case !c.fails():
		c.finish(true, "Succeeded", 0)
	case by == byTimeout && c.podRuns:
		c.finish(false, c.table.kind()+"Timeout", 0)
		c.stopPod()
		return
	case by == byMemory && c.task().makesTaskRun():
		c.finish(false, tektonv1.TaskRunReasonStepOOM.String(), 137)
	case by == byEviction:
		c.evicted = true
		c.finish(false, "Failed", 143)
	default:
		c.finish(false, "Failed", 2)
	}
	c.podRuns = false
}

func (t *table) kind() string {
	if t == t.world.pipelineRuns {
		return "PipelineRun"
	}
	return "TaskRun"
}

// stopPod takes its time, as a pod's grace period does.
func (c *child) stopPod() {
	if w := c.ledger.world; c.podRuns {
		w.after(millis(w.roll("grace", 2500)).duration(), func() {
			w.tracef("  the pod of %s (%s) stops", c.name, c.uid)
			c.podRuns = false
		})
	}
}

func (c *child) finish(succeeded bool, reason string, exitCode int32) {
	if !c.unfinished() {
		return
	}
	c.done, c.succeeded = true, succeeded
	c.ledger.world.tracef("  %s (%s) ends: %s", c.name, c.uid, reason)
	if succeeded {
		c.report(corev1.ConditionTrue, reason, 0)
	} else {
		c.report(corev1.ConditionFalse, reason, exitCode)
	}
}

func (c *child) podName() string { return string(c.uid) + "-pod" }

func (c *child) report(status corev1.ConditionStatus, reason string, exitCode int32) {
	conditions := duckv1.Conditions{{Type: apis.ConditionSucceeded, Status: status, Reason: reason}}
	edit(c.table, c.name, func(stored object) {
		switch stored := stored.(type) {
		case *workv1.ManifestWork:
			c.feedBack(stored, status, reason)
		case *tektonv1.PipelineRun:
			stored.Status.Conditions = conditions
		case *v1beta1.CustomRun:
			stored.Status.Conditions = conditions
		case *tektonv1.TaskRun:
			stored.Status.Conditions, stored.Status.PodName = conditions, c.podName()
			if exitCode != 0 {
				stored.Status.Steps = []tektonv1.StepState{{ContainerState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: exitCode}}}}
			}
			if c.succeeded {
				stored.Status.Results = []tektonv1.TaskRunResult{
					{Name: "out", Value: *tektonv1.NewStructuredValues(c.out)},
					{Name: "launch", Value: *tektonv1.NewStructuredValues(strconv.Itoa(c.ordinal))},
				}
			}
		}
	})
}

// pods serves the controller's two lists: the live pods that have a label, and the pod of one name.
func (w *world) pods(options metav1.ListOptions) []corev1.Pod {
	var pods []corev1.Pod
	for _, c := range w.children {
		_, labelled := c.labels[options.LabelSelector]
		named := options.FieldSelector == "metadata.name="+c.podName()
		if listed := labelled && c.podRuns || named && !c.deleted; !listed {
			continue
		}
		pod := corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: c.podName(), Labels: maps.Clone(c.labels)},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "step-work"}}},
		}
		if c.table == w.pipelineRuns {
			pod.Labels[pipeline.PipelineRunLabelKey] = c.name
		} else {
			pod.Labels[pipeline.TaskRunLabelKey] = c.name
		}
		if c.evicted {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}}
		}
		pods = append(pods, pod)
	}
	return pods
}
