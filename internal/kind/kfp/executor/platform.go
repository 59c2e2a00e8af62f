package executor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/kind/kfp/ir"
)

// fieldAt names an item of one of the platform spec's lists.
func fieldAt(list string, index int) string { return fmt.Sprintf("kubernetes.%s[%d]", list, index) }

func (b *podBuilder) addPlatform(pod *ir.Pod) {
	b.addVariables(pod)
	b.addVolumes(pod)
	b.addScheduling(pod)
	for i, container := range pod.InitContainers {
		b.addInitContainer(fieldAt("initContainers", i), container)
	}
	for i, use := range pod.ImagePullSecrets {
		if name, ok := b.resolveName(fieldAt("imagePullSecret", i), use.Name, use.Input); ok {
			b.template.ImagePullSecrets = append(b.template.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
		}
	}
	if security := pod.Security; security.User != nil || security.Group != nil || security.NonRoot != nil {
		b.main.SecurityContext = &corev1.SecurityContext{
			RunAsUser: (*int64)(security.User), RunAsGroup: (*int64)(security.Group), RunAsNonRoot: security.NonRoot,
		}
	}
	b.main.ImagePullPolicy = corev1.PullPolicy(pod.ImagePullPolicy)
	if !slices.Contains([]corev1.PullPolicy{"", corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever}, b.main.ImagePullPolicy) {
		b.add("kubernetes.imagePullPolicy", "is %.100q; use Always, IfNotPresent or Never", pod.ImagePullPolicy)
	}
	if pod.ActiveDeadline < 0 {
		b.add("kubernetes.activeDeadlineSeconds", "is negative; give seconds, or leave it out")
	}
	for _, key := range slices.Sorted(maps.Keys(pod.Metadata.Labels)) {
		if messages := slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(pod.Metadata.Labels[key])); len(messages) > 0 {
			b.add("kubernetes.podMetadata.labels", "%.100q: %s", key, messages[0])
		}
	}
}

func (b *podBuilder) addVariables(pod *ir.Pod) {
	set := func(name string, source corev1.EnvVarSource) {
		b.main.Env = append(b.main.Env, corev1.EnvVar{Name: name, ValueFrom: &source})
	}
	for i, use := range pod.SecretAsEnv {
		if name, ok := b.resolveName(fieldAt("secretAsEnv", i), use.Name, use.Input); ok {
			for _, key := range use.Keys {
				set(key.Variable, corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
					LocalObjectReference: corev1.LocalObjectReference{Name: name}, Key: key.SecretKey, Optional: use.Optional,
				}})
			}
		}
	}
	for i, use := range pod.ConfigMapAsEnv {
		if name, ok := b.resolveName(fieldAt("configMapAsEnv", i), use.Name, use.Input); ok {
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
func (b *podBuilder) addInitContainer(field string, container ir.InitContainer) {
	step := tektonv1.Step{Name: "init-" + container.Name, Image: b.resolveImage(field+".image", container.Image)}
	if len(validation.IsDNS1123Label(step.Name)) > 0 || slices.ContainsFunc(b.initSteps, func(s tektonv1.Step) bool { return s.Name == step.Name }) {
		b.add(field+".name", "is %.100q; give it a name of its own, of up to 58 lower-case letters, digits and '-'", container.Name)
	}
	step.Command, step.Args, step.Env = escapeForTekton(container.Command, container.Args, container.Env)
	for _, name := range slices.Sorted(maps.Keys(container.Resources.Requests)) {
		b.setQuantity(field+".resources.requests", &step.ComputeResources.Requests, corev1.ResourceName(name), container.Resources.Requests[name])
	}
	for _, name := range slices.Sorted(maps.Keys(container.Resources.Limits)) {
		b.setQuantity(field+".resources.limits", &step.ComputeResources.Limits, corev1.ResourceName(name), container.Resources.Limits[name])
	}
	for _, mount := range container.Mounts {
		volume := mount.Volume
		if !b.hasVolume(volume) {
			volume = cmp.Or(b.aliases[volume], volume)
		}
		if !b.hasVolume(volume) && !b.incomplete {
			b.add(field+".volumeMounts", "the task has no volume %.100q; mount it in the task as well", mount.Volume)
		}
		b.checkMountPath(field+".volumeMounts", mount.MountPath)
		step.VolumeMounts = append(step.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: mount.MountPath})
	}
	switch container.RestartPolicy {
	case "":
		b.initSteps = append(b.initSteps, step)
	case string(corev1.ContainerRestartPolicyAlways):
		b.sidecars = append(b.sidecars, tektonv1.Sidecar{
			Name: strings.TrimPrefix(step.Name, "init-"), Image: step.Image, Command: step.Command, Args: step.Args, Env: step.Env,
			ComputeResources: step.ComputeResources, VolumeMounts: step.VolumeMounts,
		})
	default:
		b.add(field+".restartPolicy", "%.100q is not supported; use Always, or leave it out", container.RestartPolicy)
	}
}
