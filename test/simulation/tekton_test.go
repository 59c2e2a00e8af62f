package simulation

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile/children"
)

// taskRun is Tekton's controller at work on one TaskRun, after pkg/reconciler/taskrun and pkg/pod/status.go of v1.16.0.
type taskRun struct {
	world *world
	child *child
	name  string
	uid   types.UID
	// podName is set once it has had a pod.
	podName string
	// overdue is set once its timeout has passed.
	overdue bool
	// storesCancel is set if a status that is otherwise too large fits when it says only that the TaskRun was cancelled.
	storesCancel bool
	// offering is set once its last step waits for the link.
	offering bool
	// agent is that of a worker's latest pod.
	agent *agent
}

var taskRunType = runtime.TypeMeta{APIVersion: tektonv1.SchemeGroupVersion.String(), Kind: children.TaskRun}

func (c *child) follow(made *tektonv1.TaskRun) {
	w := c.ledger.world
	c.taskRun = &taskRun{world: w, child: c, name: made.Name, uid: made.UID, storesCancel: w.roll("status", 2) == 0}
	if c.failsBy(byLostStatus) {
		w.end = w.end.Add(lostStatusPatience)
	}
	w.after(w.lag("start", 1500), func() {
		c.taskRun.reconcile()
		// Tekton counts from the start time in the status, so one that is never stored never times out.
		if !c.failsBy(byLostStatus) {
			w.onTimeout(made, made.Spec.Timeout, c.taskRun.timeOut)
		}
	})
}

// times returns the start and completion times of a status that is written now. Tekton's clock agrees
// with Weft's, but it puts no start before the creation, which is by the API server's clock.
func (w *world) times(of object, condition apis.Condition) (began, ended *metav1.Time) {
	now := metav1.NewTime(w.now.Truncate(time.Second))
	began = &now
	if of.GetCreationTimestamp().After(now.Time) {
		began = new(of.GetCreationTimestamp())
	}
	if condition.IsUnknown() {
		return began, nil
	}
	return began, &now
}

func first(stored, now *metav1.Time) *metav1.Time {
	if stored != nil {
		return stored
	}
	return now
}

func (w *world) onTimeout(of object, timeout *metav1.Duration, do func()) {
	if timeout != nil && timeout.Duration > 0 && timeout.Duration < patience {
		w.after(max(0, of.GetCreationTimestamp().Sub(w.now))+timeout.Duration, do)
	}
}

// open returns the TaskRun if Tekton still works on it. It has no FinalizeKind, so it leaves alone one that is being deleted.
func (x *taskRun) open() *tektonv1.TaskRun {
	run, _ := x.world.taskRuns.objects[x.name].(*tektonv1.TaskRun)
	if run == nil || run.UID != x.uid || run.DeletionTimestamp != nil || run.IsDone() {
		return nil
	}
	return run
}

// atWork reports whether it has a live pod, or is about to get one.
func (x *taskRun) atWork() bool {
	if x.podName == "" {
		run := x.open()
		return run != nil && !run.IsCancelled()
	}
	return isLive(x.pod())
}

func (x *taskRun) poke() { x.world.after(x.world.lag("tekton", 500), x.reconcile) }

func (x *taskRun) timeOut() {
	x.overdue = true
	x.reconcile()
}

func (x *taskRun) reconcile() {
	switch run := x.open(); {
	case run == nil:
	case run.IsCancelled():
		x.fail(run, tektonv1.TaskRunReasonCancelled)
	case x.overdue:
		x.fail(run, tektonv1.TaskRunReasonTimedOut)
	case x.pod() != nil:
		x.store(run, conditionOf(x.pod()))
	case x.world.terminating:
	case x.podName != "":
		x.world.violate(once, "the pod of %s was deleted while that ran, so Tekton makes another", x.name)
	default:
		x.createPod(run)
		x.store(run, conditionOf(x.pod()))
	}
}

// conditionOf ends a TaskRun in two cases while its pod lives on. Tekton does not look at that pod again.
func conditionOf(pod *corev1.Pod) apis.Condition {
	var step corev1.ContainerState
	if len(pod.Status.ContainerStatuses) > 0 {
		step = pod.Status.ContainerStatuses[0].State
	}
	switch {
	case step.Terminated != nil && step.Terminated.Reason == oomKilled:
		return failure(tektonv1.TaskRunReasonStepOOM)
	case pod.Status.Phase == corev1.PodSucceeded:
		return success
	case pod.Status.Phase == corev1.PodFailed:
		return failure(tektonv1.TaskRunReasonFailed)
	case pod.Status.Phase == corev1.PodRunning:
		return ongoing(tektonv1.TaskRunReasonRunning)
	case step.Waiting != nil:
		return failure(tektonv1.TaskRunReasonCreateContainerConfigError)
	default:
		pending := ongoing("Pending")
		pending.Message = `pod status "PodScheduled":"False"; message: "` + pod.Status.Conditions[0].Message + `"`
		return pending
	}
}

// fail is failTaskRun, which stops only the pod that the status names.
func (x *taskRun) fail(run *tektonv1.TaskRun, reason tektonv1.TaskRunReason) {
	switch w := x.world; {
	case run.Status.PodName == "" || x.pod() == nil:
	case w.KeepsPods:
		x.signalCancel()
	default:
		must(w.pods.delete(x.podName, nil))
	}
	x.store(run, failure(reason))
}

func (x *taskRun) store(run *tektonv1.TaskRun, condition apis.Condition) {
	w, c := x.world, x.child
	lost := c.failsBy(byLostStatus)
	nextStep := x.offering && run.Status.Steps != nil && run.Status.Steps[0].Terminated == nil
	if old := run.Status.GetCondition(apis.ConditionSucceeded); old != nil && old.Reason == condition.Reason && !nextStep || lost && (!x.storesCancel || !run.IsCancelled()) {
		return
	}
	if c.table == w.taskRuns {
		c.noteEnd(condition)
	} else if !condition.IsUnknown() {
		w.after(w.lag("tekton", 500), func() { c.endPipeline(condition) })
	}
	began, ended := w.times(run, condition)
	edit(w.taskRuns, x.name, func(run *tektonv1.TaskRun) {
		status := &run.Status
		status.Conditions, status.StartTime, status.CompletionTime = stamped(condition), first(status.StartTime, began), ended
		if pod := x.pod(); pod != nil && !lost {
			status.PodName, status.Steps = pod.Name, nil
			for _, step := range pod.Status.ContainerStatuses {
				status.Steps = append(status.Steps, tektonv1.StepState{Container: step.Name, ContainerState: step.State})
			}
		}
		if condition.IsTrue() {
			status.Results = []tektonv1.TaskRunResult{
				{Name: "out", Value: *tektonv1.NewStructuredValues(c.out)},
				{Name: "launch", Value: *tektonv1.NewStructuredValues(strconv.Itoa(c.ordinal))},
			}
			if x.offering {
				status.Results = status.Results[1:]
			}
		}
	})
}

// beneath is the metadata of what Tekton makes for an object, which hands its labels down.
func beneath(owner object, kind, label, name string) metav1.ObjectMeta {
	labels := map[string]string{}
	maps.Copy(labels, owner.GetLabels())
	labels[label] = owner.GetName()
	return metav1.ObjectMeta{
		Name: name, Labels: labels,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, tektonv1.SchemeGroupVersion.WithKind(kind))},
	}
}

// onlyTask is the one task of each child PipelineRun.
const onlyTask = "only"

func (c *child) startPipeline(run *tektonv1.PipelineRun) {
	w := c.ledger.world
	if !c.unfinished() || c.cancelled {
		return
	}
	task := &tektonv1.TaskRun{ObjectMeta: beneath(run, children.PipelineRun, pipeline.PipelineRunLabelKey, c.name+"-"+onlyTask)}
	task.Labels[pipeline.PipelineTaskLabelKey], task.Labels[pipeline.PipelineRunUIDLabelKey] = onlyTask, string(run.UID)
	task.Annotations = maps.Clone(run.Annotations)
	if err := w.taskRuns.create(task); err != nil {
		return // the namespace is being deleted
	}
	c.follow(task)
	c.report(ongoing(tektonv1.PipelineRunReasonRunning))
	if run.Spec.Timeouts != nil {
		w.onTimeout(run, run.Spec.Timeouts.Pipeline, func() { c.stopPipeline(tektonv1.PipelineRunReasonTimedOut) })
	}
}

func (c *child) endPipeline(ofTask apis.Condition) {
	if ofTask.IsTrue() {
		c.report(success)
	} else {
		c.report(failure(tektonv1.PipelineRunReasonFailed))
	}
}

// stopPipeline ends a PipelineRun as soon as its task has been told to stop.
func (c *child) stopPipeline(reason tektonv1.PipelineRunReason) {
	if x := c.taskRun; c.unfinished() && x != nil && x.open() != nil {
		edit(x.world.taskRuns, x.name, func(run *tektonv1.TaskRun) { run.Spec.Status = tektonv1.TaskRunSpecStatusCancelled })
	}
	c.report(failure(reason))
}

// taskRunOf finds the TaskRun that has a UID, even one that is gone.
func (w *world) taskRunOf(uid types.UID) *taskRun {
	return w.children[slices.IndexFunc(w.children, func(c *child) bool { return c.taskRun != nil && c.taskRun.uid == uid })].taskRun
}
