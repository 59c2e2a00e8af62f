package executor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// at names an item of one of the platform spec's lists.
func at(list string, index int) string { return fmt.Sprintf("kubernetes.%s[%d]", list, index) }

func (d *draft) addPlatform(pod *ir.Pod) {
	d.addVariables(pod)
	d.addVolumes(pod)
	d.addScheduling(pod)
	for i, container := range pod.InitContainers {
		d.addInitContainer(at("initContainers", i), container)
	}
	for i, use := range pod.ImagePullSecrets {
		if name, ok := d.objectName(at("imagePullSecret", i), use.Name, use.Input); ok {
			d.template.ImagePullSecrets = append(d.template.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
		}
	}
	if security := pod.Security; security.User != nil || security.Group != nil || security.NonRoot != nil {
		d.main.SecurityContext = &corev1.SecurityContext{
			RunAsUser: (*int64)(security.User), RunAsGroup: (*int64)(security.Group), RunAsNonRoot: security.NonRoot,
		}
	}
	d.main.ImagePullPolicy = corev1.PullPolicy(pod.ImagePullPolicy)
	if !slices.Contains([]corev1.PullPolicy{"", corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever}, d.main.ImagePullPolicy) {
		d.add("kubernetes.imagePullPolicy", "is %.100q; use Always, IfNotPresent or Never", pod.ImagePullPolicy)
	}
	if pod.ActiveDeadline < 0 {
		d.add("kubernetes.activeDeadlineSeconds", "is negative; give seconds, or leave it out")
	}
	for _, key := range kfpvalue.SortedKeys(pod.Metadata.Labels) {
		if faults := slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(pod.Metadata.Labels[key])); len(faults) > 0 {
			d.add("kubernetes.podMetadata.labels", "%.100q: %s", key, faults[0])
		}
	}
}

func (d *draft) addVariables(pod *ir.Pod) {
	set := func(name string, source corev1.EnvVarSource) {
		d.main.Env = append(d.main.Env, corev1.EnvVar{Name: name, ValueFrom: &source})
	}
	for i, use := range pod.SecretAsEnv {
		if name, ok := d.objectName(at("secretAsEnv", i), use.Name, use.Input); ok {
			for _, key := range use.Keys {
				set(key.Variable, corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
					LocalObjectReference: corev1.LocalObjectReference{Name: name}, Key: key.SecretKey, Optional: use.Optional,
				}})
			}
		}
	}
	for i, use := range pod.ConfigMapAsEnv {
		if name, ok := d.objectName(at("configMapAsEnv", i), use.Name, use.Input); ok {
			for _, key := range use.Keys {
				set(key.Variable, corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{
					LocalObjectReference: corev1.LocalObjectReference{Name: name}, Key: key.ConfigMapKey, Optional: use.Optional,
				}})
			}
		}
	}
	for _, field := range pod.FieldPathAsEnv {
		set(field.Name, corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: field.FieldPath}})
	}
}

// addInitContainer adds a step or a sidecar, since a TaskRun has no init containers.
func (d *draft) addInitContainer(field string, container ir.InitContainer) {
	step := tektonv1.Step{Name: "init-" + container.Name, Image: d.image(field+".image", container.Image)}
	if len(validation.IsDNS1123Label(step.Name)) > 0 || slices.ContainsFunc(d.before, func(s tektonv1.Step) bool { return s.Name == step.Name }) {
		d.add(field+".name", "is %.100q; give it a name of its own, of up to 58 lower-case letters, digits and '-'", container.Name)
	}
	step.Command, step.Args, step.Env = hideFromTekton(container.Command, container.Args, container.Env)
	for _, name := range kfpvalue.SortedKeys(container.Resources.Requests) {
		d.amount(field+".resources.requests", &step.ComputeResources.Requests, corev1.ResourceName(name), container.Resources.Requests[name])
	}
	for _, name := range kfpvalue.SortedKeys(container.Resources.Limits) {
		d.amount(field+".resources.limits", &step.ComputeResources.Limits, corev1.ResourceName(name), container.Resources.Limits[name])
	}
	for _, mount := range container.Mounts {
		volume := mount.Volume
		if !d.hasVolume(volume) {
			volume = cmp.Or(d.aliases[volume], volume)
		}
		if !d.hasVolume(volume) && !d.partial {
			d.add(field+".volumeMounts", "the task has no volume %.100q; mount it in the task as well", mount.Volume)
		}
		d.checkMountPath(field+".volumeMounts", mount.MountPath)
		step.VolumeMounts = append(step.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: mount.MountPath})
	}
	switch container.RestartPolicy {
	case "":
		d.before = append(d.before, step)
	case string(corev1.ContainerRestartPolicyAlways):
		d.sidecars = append(d.sidecars, tektonv1.Sidecar{
			Name: strings.TrimPrefix(step.Name, "init-"), Image: step.Image, Command: step.Command, Args: step.Args, Env: step.Env,
			ComputeResources: step.ComputeResources, VolumeMounts: step.VolumeMounts,
		})
	default:
		d.add(field+".restartPolicy", "%.100q is not supported; use Always, or leave it out", container.RestartPolicy)
	}
}
