package child

import (
	"context"
	"fmt"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/data"
)

// ServiceAddress returns a pod's IP once its sidecars are ready and the last of its Task's steps has begun. Until then it returns "".
func (c Core) ServiceAddress(ctx context.Context, namespace, name string) (string, error) {
	pod, err := c.readPod(ctx, namespace, name)
	if pod == nil || !isServing(pod) {
		return "", err
	}
	return pod.Status.PodIP, nil
}

// isServing cannot go by the pod's condition Ready, which is false once an earlier step has ended.
func isServing(pod *corev1.Pod) bool {
	// The containers of all steps start at once. Tekton lets the first one's command run with this annotation.
	if pod.Annotations["tekton.dev/ready"] == "" || pod.DeletionTimestamp != nil {
		return false
	}
	statuses := map[string]corev1.ContainerStatus{}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		statuses[status.Name] = status
	}
	for _, container := range pod.Spec.InitContainers {
		if container.RestartPolicy != nil && !statuses[container.Name].Ready {
			return false
		}
	}
	var steps []corev1.ContainerState
	for _, container := range pod.Spec.Containers {
		switch step, isStep := strings.CutPrefix(container.Name, StepPrefix); {
		case !isStep && !statuses[container.Name].Ready:
			return false
		case isStep && step != data.OutputsStep && step != data.PackStep:
			steps = append(steps, statuses[container.Name].State)
		}
	}
	// After a step has failed, the container of the last one runs for up to a second more.
	current := slices.IndexFunc(steps, func(step corev1.ContainerState) bool { return step.Terminated == nil || step.Terminated.ExitCode != 0 })
	return current >= 0 && current == len(steps)-1 && steps[current].Running != nil
}

// trimmedSidecars returns what the informer keeps of an unfinished TaskRun's sidecars.
func trimmedSidecars(sidecars []tektonv1.SidecarState) (kept []tektonv1.SidecarState) {
	for _, sidecar := range sidecars {
		kept = append(kept, tektonv1.SidecarState{Name: sidecar.Name, Container: sidecar.Container, ContainerState: corev1.ContainerState{Terminated: sidecar.Terminated}})
	}
	return kept
}

func observeSidecars(run *tektonv1.TaskRun, status *Status) {
	for _, sidecar := range run.Status.Sidecars {
		status.Sidecars = append(status.Sidecars, sidecar.Container)
		if end := sidecar.Terminated; end != nil && status.EndedSidecar == "" {
			status.EndedSidecar = fmt.Sprintf("sidecar %q ended with code %d (%s)", sidecar.Name, end.ExitCode, end.Reason)
		}
	}
}
