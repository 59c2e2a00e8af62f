package children

import (
	"crypto/sha256"
	"fmt"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
)

// AssistantName is Tekton's name for the affinity assistant of a PipelineRun's workspace or, with no workspace, of the whole run.
func AssistantName(workspace, pipelineRun string) string {
	sum := sha256.Sum256([]byte(workspace + pipelineRun))
	return fmt.Sprintf("%s%x", assistantPrefix, sum[:5])
}

const assistantPrefix = "affinity-assistant-"

// claim is a PersistentVolumeClaim that a child mounts.
type claim struct {
	name string
	compile.ClaimUse
	// own is set for one that the run creates.
	own bool
}

// isSingleNode reports whether the claim is known to be mountable on one node at a time.
func (c claim) isSingleNode() bool {
	return slices.Contains(c.AccessModes, corev1.ReadWriteOnce) && !c.needsNoAffinity() && !slices.Contains(c.AccessModes, corev1.ReadOnlyMany)
}

// needsNoAffinity reports whether the claim is known to need no affinity. The scheduler enforces ReadWriteOncePod by itself.
func (c claim) needsNoAffinity() bool {
	return slices.Contains(c.AccessModes, corev1.ReadWriteMany) || len(c.AccessModes) > 0 && !slices.Contains(c.AccessModes, corev1.ReadWriteOnce)
}

func (in inheritor) claim(name string) claim {
	c := claim{name: name, ClaimUse: in.source.Inherited.Claims[name]}
	if len(c.AccessModes) == 0 {
		c.AccessModes = in.AccessModes[name]
	}
	for _, need := range in.needs {
		shared, _ := need.(plan.SharedObject)
		if created, ok := shared.Object.(*corev1.PersistentVolumeClaim); ok && created.Name == name {
			c.AccessModes, c.own = created.Spec.AccessModes, true
		}
	}
	// Tekton's annotation names the assistant of the last claim that it passes.
	if passed := ClaimNames(Bindings(in.source)); c.Assistant == "" && len(passed) > 0 && passed[len(passed)-1] == name {
		c.Assistant = in.source.Annotations[AffinityAssistant]
	}
	return c
}

// claims describes the named claims, in an order on which all pods agree: the run's own, which most of them share, come first.
func (in inheritor) claims(names []string) []claim {
	var own, others []claim
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if c := in.claim(name); c.own {
			own = append(own, c)
		} else {
			others = append(others, c)
		}
	}
	return append(own, others...)
}

// ClaimNames names the PersistentVolumeClaims that workspaces are bound to.
func ClaimNames(bindings []tektonv1.WorkspaceBinding) []string {
	var names []string
	for _, binding := range bindings {
		if volume := binding.PersistentVolumeClaim; volume != nil {
			names = append(names, volume.ClaimName)
		}
	}
	return names
}

// volumeClaims leaves out a volume that no step or sidecar mounts, as when a ManagedJob lists its volumes once for all jobs.
func volumeClaims(task *tektonv1.TaskSpec) []string {
	var mounts []corev1.VolumeMount
	for _, step := range task.Steps {
		mounts = append(mounts, step.VolumeMounts...)
	}
	for _, sidecar := range task.Sidecars {
		mounts = append(mounts, sidecar.VolumeMounts...)
	}
	var names []string
	for _, volume := range task.Volumes {
		if volume.PersistentVolumeClaim != nil && slices.ContainsFunc(mounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name }) {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return names
}
