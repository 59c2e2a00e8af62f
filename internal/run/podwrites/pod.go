package podwrites

import (
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// StoreOnlyLabel is on a pod of Weft's that changes only an artifact store, even if tasks use the same claim.
const StoreOnlyLabel = weft.GroupName + "/store-only"

// pod is what the informer keeps of a Pod. Most have no writable claim, and are only a name.
type pod struct {
	metav1.ObjectMeta
	// mounts are the writable ones.
	mounts    []plan.Mount
	scheduled bool
	// ended is nil while a container may still write.
	ended *metav1.MicroTime
	// run is the name of the CustomRun that the pod works for, if any. beneath has the UIDs of that run and of those around it.
	run     string
	beneath []types.UID
}

func summarize(from *corev1.Pod) *pod {
	p := &pod{ObjectMeta: metav1.ObjectMeta{Name: from.Name, Namespace: from.Namespace, UID: from.UID, ResourceVersion: from.ResourceVersion}}
	claims := map[string]string{}
	for _, volume := range from.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil && !claim.ReadOnly {
			claims[volume.Name] = claim.ClaimName
		}
	}
	if _, storeOnly := from.Labels[StoreOnlyLabel]; storeOnly || len(claims) == 0 {
		return p
	}
	p.scheduled = from.Spec.NodeName != ""
	mayWrite := false
	for _, container := range containersOf(from) {
		for _, mount := range writableMounts(&container, claims) {
			mayWrite = mayWrite || !hasEnded(from, &container)
			if !slices.Contains(p.mounts, mount) {
				p.mounts = append(p.mounts, mount)
			}
		}
	}
	if !mayWrite {
		p.ended = new(metav1.NewMicroTime(reportedEnd(from)))
	}
	p.run = from.Labels[weft.RunLabel]
	for label := range from.Labels {
		if uid, found := strings.CutPrefix(label, weft.BeneathLabelPrefix); found {
			p.beneath = append(p.beneath, types.UID(uid))
		}
	}
	return p
}

func containersOf(p *corev1.Pod) []corev1.Container {
	containers := slices.Concat(p.Spec.InitContainers, p.Spec.Containers)
	for _, debugger := range p.Spec.EphemeralContainers {
		containers = append(containers, corev1.Container(debugger.EphemeralContainerCommon))
	}
	return containers
}

// writableMounts leaves out a volume that no container mounts, as in the pod of Tekton's affinity assistant.
func writableMounts(container *corev1.Container, claims map[string]string) (mounts []plan.Mount) {
	for _, mount := range container.VolumeMounts {
		if claim := claims[mount.Name]; claim != "" && !mount.ReadOnly {
			// With a subPathExpr, SubPath is empty, and so the whole claim counts.
			mounts = append(mounts, plan.Mount{Claim: claim, Path: path.Clean("/" + mount.SubPath)[1:]})
		}
	}
	for _, device := range container.VolumeDevices {
		if claim := claims[device.Name]; claim != "" {
			mounts = append(mounts, plan.Mount{Claim: claim})
		}
	}
	return mounts
}

func statusesOf(p *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses, p.Status.EphemeralContainerStatuses)
}

// hasEnded does not wait for the pod's phase, which can change a second after Tekton has ended the TaskRun.
func hasEnded(p *corev1.Pod, container *corev1.Container) bool {
	if p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed {
		return true
	}
	return p.Spec.RestartPolicy == corev1.RestartPolicyNever && container.RestartPolicy == nil &&
		slices.ContainsFunc(statusesOf(p), func(status corev1.ContainerStatus) bool {
			return status.Name == container.Name && status.State.Terminated != nil
		})
}

// reportedEnd rounds up, since a pod's status has whole seconds. A pod whose node was lost has no container's end, but its
// conditions have changed.
func reportedEnd(p *corev1.Pod) time.Time {
	times := []time.Time{p.CreationTimestamp.Time}
	for _, condition := range p.Status.Conditions {
		times = append(times, condition.LastTransitionTime.Time)
	}
	var ends []time.Time
	for _, status := range statusesOf(p) {
		if ended := status.State.Terminated; ended != nil && !ended.FinishedAt.IsZero() {
			ends = append(ends, ended.FinishedAt.Time)
		}
	}
	if len(ends) > 0 && len(ends) == len(statusesOf(p)) {
		times = ends
	}
	return slices.MaxFunc(times, time.Time.Compare).Add(time.Second)
}
