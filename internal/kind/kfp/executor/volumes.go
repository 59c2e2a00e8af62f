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

// ownVolumes starts the name of each volume that the pod's author did not name.
const ownVolumes = "weft-"

func (d *draft) addVolumes(pod *ir.Pod) {
	for i, use := range pod.SecretAsVolume {
		if name, ok := d.objectName(at("secretAsVolume", i), use.Name, use.Input); ok {
			d.aliases[name] = d.volumeOf(corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name, Optional: use.Optional}})
			d.mount(at("secretAsVolume", i), corev1.VolumeMount{Name: d.aliases[name], MountPath: use.MountPath})
		}
	}
	for i, use := range pod.ConfigMapAsVolume {
		if name, ok := d.objectName(at("configMapAsVolume", i), use.Name, use.Input); ok {
			source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}, Optional: use.Optional}
			d.aliases[name] = d.volumeOf(corev1.VolumeSource{ConfigMap: source})
			d.mount(at("configMapAsVolume", i), corev1.VolumeMount{Name: d.aliases[name], MountPath: use.MountPath})
		}
	}
	for i, use := range pod.Claims {
		if name, ok := d.objectName(at("pvcMount", i), "", use.Name()); ok {
			d.aliases[name] = d.volumeOf(claimSource(name))
			d.mount(at("pvcMount", i), corev1.VolumeMount{Name: d.aliases[name], MountPath: use.MountPath, SubPath: use.SubPath})
		}
	}
	for i, dir := range pod.EmptyDirs {
		d.addEmptyDir(at("emptyDirMounts", i), dir)
	}
	if finder := pod.SharedMemory; finder != nil {
		dir := ir.EmptyDir{Volume: finder.Volume, MountPath: "/dev/shm", Medium: string(corev1.StorageMediumMemory), SizeLimit: finder.Size}
		if dir.Volume == "" {
			dir.Volume = "shm"
		}
		d.addEmptyDir("kubernetes.enabledSharedMemory", dir)
	}
	for i, volume := range pod.Ephemerals {
		d.addEphemeral(at("genericEphemeralVolume", i), volume)
	}
}

func claimSource(name string) corev1.VolumeSource {
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
}

func (d *draft) addEmptyDir(field string, dir ir.EmptyDir) {
	source := &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMedium(dir.Medium)}
	if dir.SizeLimit != "" {
		if size, err := quantity(dir.SizeLimit); d.ok(field, err) {
			source.SizeLimit = &size
		}
	}
	d.addNamed(field, dir.Volume, dir.MountPath, corev1.VolumeSource{EmptyDir: source})
}

func (d *draft) addEphemeral(field string, volume ir.EphemeralVolume) {
	spec, err := claimSpec(volume.Size, volume.AccessModes...)
	d.ok(field, err)
	if !volume.DefaultClass {
		spec.StorageClassName = &volume.Class
	}
	template := &corev1.PersistentVolumeClaimTemplate{
		ObjectMeta: metav1.ObjectMeta{Labels: volume.Metadata.Labels, Annotations: volume.Metadata.Annotations}, Spec: spec,
	}
	d.addNamed(field, volume.Volume, volume.MountPath, corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: template}})
}

func (d *draft) addNamed(field, name, mountPath string, source corev1.VolumeSource) {
	if len(validation.IsDNS1123Label(name)) > 0 || d.hasVolume(name) || strings.HasPrefix(name, ownVolumes) {
		d.add(field+".volumeName", "is %.100q; give it a name of its own, of lower-case letters, digits and '-', that does not start with %s", name, ownVolumes)
	}
	d.volumes = append(d.volumes, corev1.Volume{Name: name, VolumeSource: source})
	d.mount(field, corev1.VolumeMount{Name: name, MountPath: mountPath})
}

func (d *draft) hasVolume(name string) bool {
	return slices.ContainsFunc(d.volumes, func(volume corev1.Volume) bool { return volume.Name == name })
}

// volumeOf names the one volume of a source. The kubelet cannot start a pod that has two of one claim.
func (d *draft) volumeOf(source corev1.VolumeSource) string {
	for _, volume := range d.volumes {
		if reflect.DeepEqual(volume.VolumeSource, source) {
			return volume.Name
		}
	}
	name := fmt.Sprintf("%svolume-%d", ownVolumes, len(d.volumes))
	d.volumes = append(d.volumes, corev1.Volume{Name: name, VolumeSource: source})
	return name
}

// scratch mounts a new emptyDir.
func (d *draft) scratch(dir string) corev1.VolumeMount {
	name := ownVolumes + strings.TrimPrefix(path.Base(dir), ownVolumes)
	d.volumes = append(d.volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	return corev1.VolumeMount{Name: name, MountPath: dir}
}

func (d *draft) mount(field string, mount corev1.VolumeMount) {
	d.checkMountPath(field+".mountPath", mount.MountPath)
	if slices.ContainsFunc(d.main.VolumeMounts, func(other corev1.VolumeMount) bool { return other.MountPath == mount.MountPath }) {
		d.add(field+".mountPath", "another volume is mounted at %.200q", mount.MountPath)
	}
	if strings.Contains(mount.SubPath, "$(") {
		d.add(field+".subPath", "holds $(, which Tekton would rewrite")
	}
	d.main.VolumeMounts = append(d.main.VolumeMounts, mount)
}

func (d *draft) checkMountPath(field, mountPath string) {
	clean := path.Clean("/" + mountPath)
	taken := []string{protocol.SharedDir, protocol.ArtifactsDir, protocol.VolumeDir, protocol.WorkspaceDir}
	switch {
	case mountPath == "":
		d.add(field, "is missing")
	case strings.Contains(mountPath, "$("):
		d.add(field, "holds $(, which Tekton would rewrite")
	case slices.Contains(taken, clean), strings.HasPrefix(clean+"/", "/tekton/"):
		d.add(field, "%.200q is reserved; mount the volume elsewhere", mountPath)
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
