package sizelimit

import (
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
)

// The functions here visit the fields into which Tekton substitutes a param, less those that Kubernetes keeps short, such as names.

func taskTexts(spec *tektonv1.TaskSpec, visit func(string)) {
	for i := range spec.Steps {
		step := &spec.Steps[i]
		visit(step.Script)
		containerTexts(step.Command, step.Args, step.Env, visit)
		whenTexts(step.When, visit)
	}
	for i := range spec.Sidecars {
		sidecar := &spec.Sidecars[i]
		visit(sidecar.Script)
		containerTexts(sidecar.Command, sidecar.Args, sidecar.Env, visit)
	}
	if template := spec.StepTemplate; template != nil {
		containerTexts(template.Command, template.Args, template.Env, visit)
	}
}

// pipelineTaskTexts leaves out the task's own spec.
func pipelineTaskTexts(task *tektonv1.PipelineTask, visit func(string)) {
	for i := range task.Params {
		valueTexts(task.Params[i].Value, visit)
	}
	if task.Matrix != nil {
		for i := range task.Matrix.Params {
			valueTexts(task.Matrix.Params[i].Value, visit)
		}
	}
	whenTexts(task.When, visit)
}

func containerTexts(command, args []string, env []corev1.EnvVar, visit func(string)) {
	for _, text := range command {
		visit(text)
	}
	for _, text := range args {
		visit(text)
	}
	for i := range env {
		visit(env[i].Value)
	}
}

func whenTexts(expressions tektonv1.WhenExpressions, visit func(string)) {
	for _, when := range expressions {
		visit(when.Input)
		visit(when.CEL)
		for _, text := range when.Values {
			visit(text)
		}
	}
}

func valueTexts(value tektonv1.ParamValue, visit func(string)) {
	switch value.Type {
	case tektonv1.ParamTypeArray:
		for _, text := range value.ArrayVal {
			visit(text)
		}
	case tektonv1.ParamTypeObject:
		for _, text := range value.ObjectVal {
			visit(text)
		}
	default:
		visit(value.StringVal)
	}
}
