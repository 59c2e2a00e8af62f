package executor

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// volumePrefix starts the name of each volume that the pod's author did not name.
const volumePrefix = "weft-"

func (b *podBuilder) addVolumes(pod *ir.Pod) {
	for i, use := range pod.SecretAsVolume {
		if name, ok := b.resolveName(fieldAt("secretAsVolume", i), use.Name, use.Input); ok {
			b.aliases[name] = b.ensureVolume(corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name, Optional: use.Optional}})
			b.mount(fieldAt("secretAsVolume", i), corev1.VolumeMount{Name: b.aliases[name], MountPath: use.MountPath})
		}
	}
	for i, use := range pod.ConfigMapAsVolume {
		if name, ok := b.resolveName(fieldAt("configMapAsVolume", i), use.Name, use.Input); ok {
			source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}, Optional: use.Optional}
			b.aliases[name] = b.ensureVolume(corev1.VolumeSource{ConfigMap: source})
			b.mount(fieldAt("configMapAsVolume", i), corev1.VolumeMount{Name: b.aliases[name], MountPath: use.MountPath})
		}
	}
	for i, use := range pod.Claims {
		if name, ok := b.resolveName(fieldAt("pvcMount", i), "", use.Name()); ok {
			b.aliases[name] = b.ensureVolume(claimSource(name))
			b.mount(fieldAt("pvcMount", i), corev1.VolumeMount{Name: b.aliases[name], MountPath: use.MountPath, SubPath: use.SubPath})
		}
	}
	for i, dir := range pod.EmptyDirs {
		b.addEmptyDir(fieldAt("emptyDirMounts", i), dir)
	}
	if shared := pod.SharedMemory; shared != nil {
		dir := ir.EmptyDir{Volume: shared.Volume, MountPath: "/dev/shm", Medium: string(corev1.StorageMediumMemory), SizeLimit: shared.Size}
		if dir.Volume == "" {
			dir.Volume = "shm"
		}
		b.addEmptyDir("kubernetes.enabledSharedMemory", dir)
	}
	for i, volume := range pod.Ephemerals {
		b.addEphemeral(fieldAt("genericEphemeralVolume", i), volume)
	}
}

func claimSource(name string) corev1.VolumeSource {
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
}

func (b *podBuilder) addEmptyDir(field string, dir ir.EmptyDir) {
	source := &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMedium(dir.Medium)}
	if dir.SizeLimit != "" {
		size, err := quantity(dir.SizeLimit)
		b.addError(field, err)
		if err == nil {
			source.SizeLimit = &size
		}
	}
	b.addNamed(field, dir.Volume, dir.MountPath, corev1.VolumeSource{EmptyDir: source})
}

func (b *podBuilder) addEphemeral(field string, volume ir.EphemeralVolume) {
	spec, err := claimSpec(volume.Size, volume.AccessModes...)
	b.addError(field, err)
	if !volume.DefaultClass {
		spec.StorageClassName = &volume.Class
	}
	template := &corev1.PersistentVolumeClaimTemplate{
		ObjectMeta: metav1.ObjectMeta{Labels: volume.Metadata.Labels, Annotations: volume.Metadata.Annotations}, Spec: spec,
	}
	b.addNamed(field, volume.Volume, volume.MountPath, corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: template}})
}

func (b *podBuilder) addNamed(field, name, mountPath string, source corev1.VolumeSource) {
	if len(validation.IsDNS1123Label(name)) > 0 || b.hasVolume(name) || strings.HasPrefix(name, volumePrefix) {
		b.add(field+".volumeName", "is %.100q; give it a name of its own, of lower-case letters, digits and '-', that does not start with %s", name, volumePrefix)
	}
	b.volumes = append(b.volumes, corev1.Volume{Name: name, VolumeSource: source})
	b.mount(field, corev1.VolumeMount{Name: name, MountPath: mountPath})
}

func (b *podBuilder) hasVolume(name string) bool {
	return slices.ContainsFunc(b.volumes, func(volume corev1.Volume) bool { return volume.Name == name })
}

// ensureVolume returns the name of the volume for a source, and adds the volume if there is none. The kubelet cannot start a pod
// that has two volumes for one claim.
func (b *podBuilder) ensureVolume(source corev1.VolumeSource) string {
	for _, volume := range b.volumes {
		if reflect.DeepEqual(volume.VolumeSource, source) {
			return volume.Name
		}
	}
	name := fmt.Sprintf("%svolume-%d", volumePrefix, len(b.volumes))
	b.volumes = append(b.volumes, corev1.Volume{Name: name, VolumeSource: source})
	return name
}

// addScratchDir adds an emptyDir, and returns a mount of it at dir.
func (b *podBuilder) addScratchDir(dir string) corev1.VolumeMount {
	name := volumePrefix + strings.TrimPrefix(path.Base(dir), volumePrefix)
	b.volumes = append(b.volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	return corev1.VolumeMount{Name: name, MountPath: dir}
}

func (b *podBuilder) mount(field string, mount corev1.VolumeMount) {
	b.checkMountPath(field+".mountPath", mount.MountPath)
	if slices.ContainsFunc(b.main.VolumeMounts, func(other corev1.VolumeMount) bool { return other.MountPath == mount.MountPath }) {
		b.add(field+".mountPath", "another volume is mounted at %.200q", mount.MountPath)
	}
	if strings.Contains(mount.SubPath, "$(") {
		b.add(field+".subPath", "holds $(, which Tekton would rewrite")
	}
	b.main.VolumeMounts = append(b.main.VolumeMounts, mount)
}

func (b *podBuilder) checkMountPath(field, mountPath string) {
	clean := path.Clean("/" + mountPath)
	taken := []string{protocol.SharedDir, protocol.ArtifactsDir, protocol.VolumeDir, protocol.WorkspaceDir}
	switch {
	case mountPath == "":
		b.add(field, "is missing")
	case strings.Contains(mountPath, "$("):
		b.add(field, "holds $(, which Tekton would rewrite")
	case slices.Contains(taken, clean), strings.HasPrefix(clean+"/", "/tekton/"):
		b.add(field, "%.200q is reserved; mount the volume elsewhere", mountPath)
	}
}

func claimSpec(size string, modes ...string) (corev1.PersistentVolumeClaimSpec, error) {
	var spec corev1.PersistentVolumeClaimSpec
	for _, mode := range modes {
		spec.AccessModes = append(spec.AccessModes, corev1.PersistentVolumeAccessMode(mode))
	}
	amount, err := quantity(size)
	if err != nil {
		return spec, fmt.Errorf("size: %w", err)
	}
	spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: amount}
	return spec, nil
}
