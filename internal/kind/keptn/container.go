package keptn

import (
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func (t task) containerTask() *tektonv1.TaskSpec {
	c := t.base().Container.DeepCopy()
	variables := slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == contextVariable })
	step := tektonv1.Step{
		Name: c.Name, Image: c.Image, ImagePullPolicy: c.ImagePullPolicy, Command: c.Command, Args: c.Args, WorkingDir: c.WorkingDir,
		Env: append(variables, corev1.EnvVar{Name: contextVariable, Value: t.inputs.keptnContext()}), EnvFrom: c.EnvFrom,
		ComputeResources: c.Resources, VolumeMounts: c.VolumeMounts, SecurityContext: c.SecurityContext,
	}
	size := c.Resources.Limits.Memory()
	if size.IsZero() {
		size = new(resource.MustParse("1Gi"))
	}
	var volumes []corev1.Volume
	for _, mount := range c.VolumeMounts {
		if !slices.ContainsFunc(volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }) {
			emptyDir := &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: size}
			volumes = append(volumes, corev1.Volume{Name: mount.Name, VolumeSource: corev1.VolumeSource{EmptyDir: emptyDir}})
		}
	}
	return &tektonv1.TaskSpec{Steps: []tektonv1.Step{step}, Volumes: volumes}
}

// warning returns a message that names the container's fields which a Tekton step does not support, or "" if none is set.
func (t task) warning() string {
	c := t.base().Container
	if c == nil {
		return ""
	}
	dropped := namesOfSet(
		field{"ports", len(c.Ports) > 0}, field{"lifecycle", c.Lifecycle != nil},
		field{"livenessProbe", c.LivenessProbe != nil}, field{"readinessProbe", c.ReadinessProbe != nil}, field{"startupProbe", c.StartupProbe != nil},
		field{"stdin", c.Stdin}, field{"stdinOnce", c.StdinOnce}, field{"tty", c.TTY},
		field{"volumeDevices", len(c.VolumeDevices) > 0}, field{"resizePolicy", len(c.ResizePolicy) > 0},
		field{"restartPolicy", c.RestartPolicy != nil}, field{"restartPolicyRules", len(c.RestartPolicyRules) > 0},
		field{"terminationMessagePath", c.TerminationMessagePath != ""}, field{"terminationMessagePolicy", c.TerminationMessagePolicy != ""},
	)
	if len(dropped) == 0 {
		return ""
	}
	return "warning: left out of the container, as a Tekton step has none: " + strings.Join(dropped, ", ")
}
