package keptn

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
)

const (
	entrypoint      = "/entrypoint.sh"
	codeVolume      = "function-mount"
	contextVariable = "KEPTN_CONTEXT"
	secureVariable  = "SECURE_DATA"
)

// downloadFirst replaces the Python image's own download of the script, which runs an empty program if the download fails.
const downloadFirst = `curl --fail --silent --show-error --location --output "$1" --url "$SCRIPT" && SCRIPT="$1" exec ` + entrypoint

func (t task) scriptTask(configMap string) *tektonv1.TaskSpec {
	image, file := Config.In(t.source.Settings).DenoImage, "/var/data/function.ts"
	python := t.base().Python != nil
	if python {
		image, file = Config.In(t.source.Settings).PythonImage, "/var/data/function.py"
	}
	step := tektonv1.Step{Name: "keptn-function-runner", Image: image, ImagePullPolicy: corev1.PullIfNotPresent, Command: []string{entrypoint}}
	var volumes []corev1.Volume
	location := t.base().Script().HTTPRef.URL
	switch {
	case t.code != "":
		location = file
		source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: configMap}}
		volumes = []corev1.Volume{{Name: codeVolume, VolumeSource: corev1.VolumeSource{ConfigMap: source}}}
		step.VolumeMounts = []corev1.VolumeMount{{Name: codeVolume, MountPath: file, SubPath: keptnv1.CodeKey, ReadOnly: true}}
	case python && strings.Contains(location, "://"):
		volumes = []corev1.Volume{{Name: codeVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		step.VolumeMounts = []corev1.VolumeMount{{Name: codeVolume, MountPath: path.Dir(file)}}
		step.Command = []string{"/bin/sh", "-c", downloadFirst, "download", file}
	}
	step.Env = append(t.scriptVariables(), corev1.EnvVar{Name: "SCRIPT", Value: location})
	return &tektonv1.TaskSpec{Steps: []tektonv1.Step{step}, Volumes: volumes}
}

func (t task) scriptVariables() []corev1.EnvVar {
	parameters := map[string]string{}
	var secret, options string
	for _, def := range slices.Backward(t.chain) {
		script := def.Script()
		maps.Copy(parameters, script.Parameters.Map)
		secret, options = cmp.Or(script.SecureParameters.Secret, secret), cmp.Or(script.CmdParameters, options)
	}
	// As in Keptn, the definition's parameters override the run's, but the run's secret overrides the definition's.
	for key, value := range t.inputs.parameters {
		parameters[key] = cmp.Or(parameters[key], value)
	}
	secret = cmp.Or(t.inputs.secret, secret)

	variables := []corev1.EnvVar{{Name: contextVariable, Value: t.inputs.keptnContext()}, {Name: "CMD_ARGS", Value: options}}
	if len(parameters) > 0 {
		variables = append(variables, corev1.EnvVar{Name: "DATA", Value: escapedJSON(objectOf(parameters))})
	}
	if secret != "" {
		key := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: secret}, Key: secureVariable}
		variables = append(variables, corev1.EnvVar{Name: secureVariable, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: key}})
	}
	return variables
}
