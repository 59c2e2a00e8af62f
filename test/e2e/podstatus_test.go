package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"weft.dev/weft/test/harness"
)

// A statusChange turns the status of a pod whose containers all run into the one that Kubernetes writes after some fault.
type statusChange func(*corev1.PodStatus)

// writeStatus starts a held pod on the kwok node, and applies the change in the same write.
func writeStatus(t *testing.T, ns *harness.Namespace, name string, change statusChange) {
	t.Helper()
	ns.Check(tryWriteStatus(t.Context(), ns, name, change))
}

func tryWriteStatus(ctx context.Context, ns *harness.Namespace, name string, change statusChange) error {
	pods := ns.Kube.CoreV1().Pods(ns.Name)
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		pod, err := pods.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		now, status := metav1.Now(), &pod.Status
		status.Phase, status.StartTime, status.InitContainerStatuses, status.ContainerStatuses = corev1.PodRunning, &now, nil, nil
		for _, container := range pod.Spec.InitContainers {
			status.InitContainerStatuses = append(status.InitContainerStatuses,
				corev1.ContainerStatus{Name: container.Name, Image: container.Image, State: harness.Terminated("Completed", 0)})
		}
		for _, container := range pod.Spec.Containers {
			status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
				Name: container.Name, Image: container.Image, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
			})
		}
		change(status)
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	})
}

func stillRunning(*corev1.PodStatus) {}

// setStates gives a state to each container whose name has the prefix, and ends the pod if no container is left.
func setStates(status *corev1.PodStatus, prefix string, state corev1.ContainerState) {
	containers := status.ContainerStatuses
	for i := range containers {
		if strings.HasPrefix(containers[i].Name, prefix) {
			containers[i].State = state
		}
	}
	switch {
	case slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return c.State.Waiting != nil }):
		status.Phase = corev1.PodPending
	case slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return c.State.Running != nil }):
		status.Phase = corev1.PodRunning
	case slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return c.State.Terminated.ExitCode != 0 }):
		status.Phase = corev1.PodFailed
	default:
		status.Phase = corev1.PodSucceeded
	}
}

func containersWait(reason, message string) statusChange {
	return func(status *corev1.PodStatus) {
		setStates(status, "", corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}})
	}
}

// The kill takes Tekton's entrypoint with it, so later steps wait for ever for their turn.
func firstStepOOM(status *corev1.PodStatus) {
	setStates(status, status.ContainerStatuses[0].Name, harness.Terminated("OOMKilled", 137))
}

func lastStepOOM(status *corev1.PodStatus) {
	setStates(status, "step-", harness.Terminated("Completed", 0))
	setStates(status, status.ContainerStatuses[len(status.ContainerStatuses)-1].Name, harness.Terminated("OOMKilled", 137))
}

func stepsFail(status *corev1.PodStatus) { setStates(status, "step-", harness.Terminated("Error", 3)) }

// A sidecar's death ends nothing by itself. The steps that needed it fail.
func sidecarDies(reason string, exitCode int32) statusChange {
	return func(status *corev1.PodStatus) {
		setStates(status, "sidecar-", harness.Terminated(reason, exitCode))
		stepsFail(status)
	}
}

func initContainerDies(reason string, exitCode int32) statusChange {
	return func(status *corev1.PodStatus) {
		containersWait("PodInitializing", "")(status)
		status.InitContainerStatuses[len(status.InitContainerStatuses)-1].State = harness.Terminated(reason, exitCode)
		status.Phase = corev1.PodFailed
	}
}

func stepsReport(terminationMessage string) statusChange {
	return func(status *corev1.PodStatus) {
		state := harness.Terminated("Completed", 0)
		state.Terminated.Message = terminationMessage
		setStates(status, "step-", state)
	}
}

func kubeletEvicts(status *corev1.PodStatus) {
	setStates(status, "", harness.Terminated("Error", 137))
	status.Reason, status.Message = "Evicted", "The node was low on resource: memory."
}

func kubeletRejects(status *corev1.PodStatus) {
	status.Phase, status.InitContainerStatuses, status.ContainerStatuses = corev1.PodFailed, nil, nil
	status.Reason, status.Message = "OutOfcpu", "Pod was rejected: Node didn't have enough resource: cpu"
}

// Kubernetes' pod collector writes this before it deletes the pod. No kubelet is left to say that the containers have stopped.
func nodeIsGone(status *corev1.PodStatus) {
	status.Phase = corev1.PodFailed
	status.Conditions = append(status.Conditions, corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "DeletionByPodGC", Message: "PodGC: node no longer exists",
	})
}
