package simulation

import (
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile/children"
)

const oomKilled = "OOMKilled"

// cancelAnnotation is how Tekton tells a pod's entrypoint to stop, under keep-pod-on-cancel.
const cancelAnnotation = "tekton.dev/cancel"

var steps = []corev1.Container{{Name: "step-first"}, {Name: "step-last"}}

func isLive(pod *corev1.Pod) bool {
	return pod != nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

func (x *taskRun) pod() *corev1.Pod {
	pod, _ := x.world.pods.objects[x.podName].(*corev1.Pod)
	return pod
}

// createPod is Tekton and the scheduler. A pod that can start at once does so in the same write, which keeps a seed cheap.
func (x *taskRun) createPod(run *tektonv1.TaskRun) {
	w, c := x.world, x.child
	x.podName = x.name + "-pod"
	pod := &corev1.Pod{
		ObjectMeta: beneath(run, children.TaskRun, pipeline.TaskRunLabelKey, x.podName),
		// Tekton's own deadline is 1.5 times its default timeout, and so beyond the end of any simulation.
		Spec: corev1.PodSpec{Containers: steps, ActiveDeadlineSeconds: new(int64(5400))},
	}
	pod.Labels[pipeline.TaskRunUIDLabelKey] = string(run.UID)
	claimless := slices.ContainsFunc(run.Spec.Workspaces, func(binding tektonv1.WorkspaceBinding) bool {
		return binding.PersistentVolumeClaim != nil && w.claims.objects[binding.PersistentVolumeClaim.ClaimName] == nil
	})
	switch {
	case claimless:
		leavePending(pod, "0/1 nodes are available: persistentvolumeclaim not found")
	case c.failsBy(byNoNode):
		leavePending(pod, "0/1 nodes are available: 1 node(s) had untolerated taint")
	case c.task().Pends > 0:
		leavePending(pod, "0/1 nodes are available: 1 node(s) didn't have free ports")
		w.after(c.task().Pends.duration(), func() { x.editPod(x.startPod) })
	default:
		x.startPod(pod)
	}
	must(w.pods.create(pod))
}

func leavePending(pod *corev1.Pod, why string) {
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: why},
	}}
}

// editPod changes a pod that is still live.
func (x *taskRun) editPod(alter func(*corev1.Pod)) {
	if isLive(x.pod()) {
		edit(x.world.pods, x.podName, alter)
	}
}

func (x *taskRun) startPod(pod *corev1.Pod) {
	w, c := x.world, x.child
	pod.Spec.NodeName, pod.Status = "node", corev1.PodStatus{StartTime: new(metav1.NewTime(w.now.Truncate(time.Second)))}
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	switch {
	case c.failsBy(byNoSecret):
		waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: `secret "token" not found`}}
		setSteps(pod, corev1.PodPending, waiting, waiting)
	case pod.Annotations[cancelAnnotation] != "":
		exit(pod, 1, "Error")
	case c.isWorker:
		x.startAgent(pod)
	case c.failsBy(byLostStatus) && w.roll("status", 2) == 0: // its work is endless, and only Weft can stop it
		setSteps(pod, corev1.PodRunning, running, running)
	default:
		setSteps(pod, corev1.PodRunning, running, running)
		w.after(c.task().Takes.duration(), x.endWork)
	}
}

func (x *taskRun) endWork() {
	w, c := x.world, x.child
	switch {
	case c.failsBy(byTimeout) && c.table == w.pipelineRuns:
		c.stopPipeline(tektonv1.PipelineRunReasonTimedOut)
		return
	case c.failsBy(byTimeout):
		x.timeOut()
		return
	}
	x.editPod(func(pod *corev1.Pod) {
		switch {
		case !c.fails() && c.task().handsOver():
			x.offer(pod)
		case !c.fails():
			exit(pod, 0, "Completed")
		case c.failsBy(byMemory):
			exit(pod, 137, oomKilled)
		case c.failsBy(byMemoryEarly):
			// The entrypoint dies with its step, so the next one waits for ever for a file that says so.
			pod.Status.ContainerStatuses[0].State = terminated(137, oomKilled)
		case c.failsBy(byEviction):
			exit(pod, 143, "Error")
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}}
		default:
			exit(pod, 2, "Error")
		}
	})
}

func terminated(code int32, reason string) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason}}
}

func exit(pod *corev1.Pod, code int32, reason string) {
	phase := corev1.PodFailed
	if code == 0 {
		phase = corev1.PodSucceeded
	}
	setSteps(pod, phase, terminated(code, reason), terminated(code, reason))
}

func setSteps(pod *corev1.Pod, phase corev1.PodPhase, first, last corev1.ContainerState) {
	pod.Status.Phase = phase
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: steps[0].Name, State: first}, {Name: steps[1].Name, State: last}}
}

// signalCancel reaches only an entrypoint that runs, so a pending pod stays.
func (x *taskRun) signalCancel() {
	x.editPod(func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, cancelAnnotation, "CANCEL") })
	if x.pod().Status.Phase == corev1.PodRunning {
		x.kill(func() {})
	}
}

// kill takes its time, as a pod's grace period does.
func (x *taskRun) kill(then func()) {
	w := x.world
	if x.agent != nil {
		x.agent.signalled = true
	}
	w.after(millis(w.roll("grace", 2500)).duration(), func() {
		x.editPod(func(pod *corev1.Pod) {
			w.tracef("  pod %s stops", pod.Name)
			exit(pod, 143, "Error")
		})
		then()
	})
}

// podChanged is the kubelet, and wakes Tekton.
func (w *world) podChanged(old, pod *corev1.Pod, gone bool) {
	x := w.taskRunOf(pod.OwnerReferences[0].UID)
	if gone || !isLive(pod) {
		x.agent.die()
	}
	switch {
	case gone:
		w.tracef("  pod %s is gone", pod.Name)
	case old.DeletionTimestamp == nil && pod.DeletionTimestamp != nil:
		x.kill(func() {
			if last := x.pod(); last != nil {
				w.pods.commit(last, copyOf(last), true)
			}
		})
	// The deadline counts from the start time, which only a kubelet sets.
	case *pod.Spec.ActiveDeadlineSeconds != *old.Spec.ActiveDeadlineSeconds && pod.Status.StartTime != nil && !w.IgnoresDeadlines:
		due := pod.Status.StartTime.Add(time.Duration(*pod.Spec.ActiveDeadlineSeconds) * time.Second)
		w.after(max(0, due.Sub(w.now)), func() { x.kill(func() {}) })
	}
	if x.open() != nil {
		x.poke()
	}
}
