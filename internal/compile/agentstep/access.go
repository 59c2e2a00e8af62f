package agentstep

import (
	"cmp"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"weft.dev/weft/internal/agent/artifactstore"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/config"
)

// Access is what a container of Weft's own needs to reach a store.
type Access struct {
	Image, Program string
	// Mounts are of Volumes. They have the store's claim and the storage Secret, so no other container may get them.
	Volumes []corev1.Volume
	Mounts  []corev1.VolumeMount
}

const storeVolume = "weft-store"

// AccessTo returns the Access for a store on a claim, which may be empty. remote adds buckets, registries and web servers.
func AccessTo(settings config.Settings, claim string, remote bool) Access {
	access := Access{Image: settings.LauncherImage, Program: data.Launcher}
	add := func(name, dir string, readOnly bool, source corev1.VolumeSource) {
		access.Volumes = append(access.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		access.Mounts = append(access.Mounts, corev1.VolumeMount{Name: name, MountPath: dir, ReadOnly: readOnly})
	}
	if claim != "" {
		add(storeVolume, artifactstore.ClaimDir, false, corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}})
	}
	if remote {
		access.Image, access.Program = settings.TransferImage, data.Transfer
	}
	if remote && settings.StorageSecret != "" {
		add("weft-storage-secret", protocol.SecretDir, true, corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: settings.StorageSecret, Optional: new(true)}})
	}
	return access
}

// Scratch returns an emptyDir, and its mount at dir.
func Scratch(name, dir string) (corev1.Volume, corev1.VolumeMount) {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}, corev1.VolumeMount{Name: name, MountPath: dir}
}

// Restricted returns the security context that the restricted Pod Security level asks of a container.
func Restricted(podContext *corev1.PodSecurityContext, nonRoot bool) *corev1.SecurityContext {
	security := &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}}
	if podContext == nil || podContext.SeccompProfile == nil {
		security.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	}
	if nonRoot {
		security.RunAsNonRoot = new(true)
	}
	return security
}

// WithFSGroup returns a pod's security context with the setting kfp-fs-group, so that a user other than root can write to a new volume.
func WithFSGroup(podContext *corev1.PodSecurityContext, settings config.Settings) *corev1.PodSecurityContext {
	if settings.FSGroup == 0 || podContext != nil && podContext.FSGroup != nil {
		return podContext
	}
	podContext = cmp.Or(podContext.DeepCopy(), &corev1.PodSecurityContext{})
	podContext.FSGroup, podContext.FSGroupChangePolicy = new(int64(settings.FSGroup)), new(corev1.FSGroupChangeOnRootMismatch)
	return podContext
}

// addTo gives a TaskRun the volumes, and one of Weft's steps the mounts and the right to write there.
func (a Access) addTo(run *tektonv1.TaskRunSpec, step *tektonv1.Step, settings config.Settings) {
	template, mounts := cmp.Or(run.PodTemplate.DeepCopy(), &pod.Template{}), slices.Clone(a.Mounts)
	// The Task's own claims, with the name by which a step mounts each.
	claims := map[string]string{}
	for _, volume := range slices.Concat[[]corev1.Volume](run.TaskSpec.Volumes, template.Volumes) {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			claims[claim.ClaimName] = volume.Name
		}
	}
	for _, binding := range run.Workspaces {
		if claim := binding.PersistentVolumeClaim; claim != nil {
			claims[claim.ClaimName] = workspaceVolume(binding.Name)
		}
	}
	for i, volume := range a.Volumes {
		claim := volume.PersistentVolumeClaim
		switch {
		// The kubelet cannot start a pod that has two volumes for one claim.
		case claim != nil && claims[claim.ClaimName] != "":
			mounts[i].Name = claims[claim.ClaimName]
			continue
		// With an fsGroup, the kubelet would also change the owner of every file on the Task's own claims.
		case claim == nil || len(claims) > 0 || settings.FSGroup == 0:
		// That Task runs as root, so the added step may too, and root owns a new volume.
		case hasRootsSecret(run):
			step.SecurityContext = cmp.Or(step.SecurityContext.DeepCopy(), &corev1.SecurityContext{})
			step.SecurityContext.RunAsUser, step.SecurityContext.RunAsNonRoot = new(int64(0)), new(false)
		default:
			template.SecurityContext = WithFSGroup(template.SecurityContext, settings)
			run.PodTemplate = template
		}
		run.TaskSpec.Volumes = append(run.TaskSpec.Volumes, volume)
	}
	step.VolumeMounts = mounts
}

// hasRootsSecret reports whether a pod that may run as root mounts a Secret that only root may read, as an SSH key must be. An fsGroup would
// make that readable to the group, and ssh would refuse it.
func hasRootsSecret(run *tektonv1.TaskRunSpec) bool {
	template := cmp.Or(run.PodTemplate, &pod.Template{})
	ofPod := ptr.Deref(template.SecurityContext, corev1.PodSecurityContext{})
	contexts := []*corev1.SecurityContext{{RunAsUser: ofPod.RunAsUser, RunAsNonRoot: ofPod.RunAsNonRoot}, templateOf(run.TaskSpec).SecurityContext}
	for _, step := range run.TaskSpec.Steps {
		contexts = append(contexts, step.SecurityContext)
	}
	namesAnotherUser := func(security *corev1.SecurityContext) bool {
		return security != nil && (ptr.Deref(security.RunAsNonRoot, false) || ptr.Deref(security.RunAsUser, 0) != 0)
	}
	if ofPod.FSGroup != nil || slices.ContainsFunc(contexts, namesAnotherUser) {
		return false
	}
	volumes := slices.Concat[[]corev1.Volume](run.TaskSpec.Volumes, template.Volumes)
	for _, binding := range run.Workspaces {
		volumes = append(volumes, corev1.Volume{VolumeSource: corev1.VolumeSource{Secret: binding.Secret, Projected: binding.Projected}})
	}
	isPrivate := func(mode *int32) bool { return mode != nil && *mode&0o044 == 0 }
	hasPrivate := func(items []corev1.KeyToPath) bool {
		return slices.ContainsFunc(items, func(item corev1.KeyToPath) bool { return isPrivate(item.Mode) })
	}
	return slices.ContainsFunc(volumes, func(volume corev1.Volume) bool {
		if projected := volume.Projected; projected != nil {
			return slices.ContainsFunc(projected.Sources, func(source corev1.VolumeProjection) bool {
				return source.Secret != nil && (isPrivate(projected.DefaultMode) || hasPrivate(source.Secret.Items))
			})
		}
		return volume.Secret != nil && (isPrivate(volume.Secret.DefaultMode) || hasPrivate(volume.Secret.Items))
	})
}

func workspaceVolume(name string) string { return "$(workspaces." + name + ".volume)" }
