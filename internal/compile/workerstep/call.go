package workerstep

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/google/uuid"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/selection"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/agentstep"
)

// expander replaces references as Tekton does: first those to params, and then the others, even inside a param's value.
type expander struct {
	params, rest replacements
	// unknown is the first reference to a param that has no value.
	unknown string
}

func newExpander(run *tektonv1.TaskRun, params tektonv1.Params, steps []tektonv1.Step) *expander {
	task := run.Spec.TaskSpec
	known := map[string]string{
		"context.taskRun.name": run.Name, "context.taskRun.namespace": run.Namespace, "context.task.name": run.Name, "context.task.retry-count": "0",
		"context.taskRun.uid": uuid.NewSHA1(uuid.Nil, []byte(run.Name)).String(), "credentials.path": pipeline.CredsDir,
	}
	e := &expander{params: replacementsOf(params), rest: replacements{texts: known}}
	for _, result := range task.Results {
		for _, form := range []string{"results.%s.path", "results[%q].path", "results['%s'].path"} {
			known[fmt.Sprintf(form, result.Name)] = path.Join(data.ResultsDir, result.Name)
		}
	}
	for _, step := range steps {
		known["steps.step-"+step.Name+".exitCode.path"] = data.ExitCodeFile(step.Name)
	}
	for _, declared := range task.Workspaces {
		known["workspaces."+declared.Name+".bound"], known["workspaces."+declared.Name+".path"] = "false", ""
	}
	for _, binding := range run.Spec.Workspaces {
		prefix := "workspaces." + binding.Name
		known[prefix+".bound"], known[prefix+".claim"] = "true", ""
		known[prefix+".path"] = e.params.text(agentstep.DeclarationOf(task, binding.Name).GetMountPath())
		if claim := binding.PersistentVolumeClaim; claim != nil {
			known[prefix+".claim"] = e.params.text(claim.ClaimName)
		}
	}
	return e
}

func (e *expander) text(written string) string {
	e.unknown = cmp.Or(e.unknown, e.params.unknownParamIn(written))
	return e.rest.text(e.params.text(written))
}

func (e *expander) words(written []string) (words []string) {
	for _, word := range written {
		items, isArray := e.params.array(word)
		if !isArray {
			words = append(words, e.text(word))
		}
		for _, item := range items {
			words = append(words, e.rest.text(item))
		}
	}
	return words
}

// step returns a step's part of a call. podVariables are those of the pod template, which override a step's.
func (e *expander) step(step tektonv1.Step, podVariables []corev1.EnvVar) (data.CallStep, error) {
	call := data.CallStep{Name: step.Name, Script: e.text(step.Script), WorkingDir: e.text(step.WorkingDir), Timeout: compile.Duration(step.Timeout)}
	if step.Script == "" {
		call.Command = e.words(step.Command)
	}
	call.Command = append(call.Command, e.words(step.Args)...)
	if call.WorkingDir != "" && !path.IsAbs(call.WorkingDir) {
		call.WorkingDir = path.Join(pipeline.WorkspaceDir, call.WorkingDir)
	}
	for i, variable := range step.Env {
		sameName := func(other corev1.EnvVar) bool { return other.Name == variable.Name }
		fromPod := func(later corev1.EnvVar) bool { return sameName(later) && later.ValueFrom != nil }
		if !slices.ContainsFunc(step.Env[i:], fromPod) && !slices.ContainsFunc(podVariables, sameName) {
			call.Env = append(call.Env, data.Variable{Name: variable.Name, Value: e.text(variable.Value)})
		}
	}
	for _, when := range step.When {
		call.Skip = call.Skip || slices.Contains(e.words(when.Values), e.text(when.Input)) != (when.Operator == selection.In)
	}
	switch onError := tektonv1.OnErrorType(e.text(string(step.OnError))); {
	case e.unknown != "":
		return call, fmt.Errorf("step %q uses %s, which has no value as text; pass that param, or correct the reference", step.Name, e.unknown)
	case onError == tektonv1.Continue:
		call.Continue = true
	case onError != "" && onError != tektonv1.StopAndFail:
		return call, fmt.Errorf("the onError of step %q is %.100q; write continue or stopAndFail", step.Name, onError)
	}
	return call, nil
}

// emptyDirs lists where a container has the pod's own volumes writable. Any other volume may outlive the pod.
func (e *expander) emptyDirs(run *tektonv1.TaskRunSpec, container *tektonv1.Step) []string {
	template := cmp.Or(run.PodTemplate, &pod.Template{})
	isEmptyDir := map[string]bool{pipeline.WorkspaceDir: true, pipeline.HomeDir: true}
	for _, binding := range run.Workspaces {
		declared := agentstep.DeclarationOf(run.TaskSpec, binding.Name)
		isEmptyDir[path.Clean(e.text(declared.GetMountPath()))] = binding.EmptyDir != nil && !declared.ReadOnly
	}
	for _, mount := range container.VolumeMounts {
		name := e.text(mount.Name)
		ofVolume := slices.ContainsFunc(slices.Concat[[]corev1.Volume](run.TaskSpec.Volumes, template.Volumes), func(volume corev1.Volume) bool {
			return e.text(volume.Name) == name && (volume.EmptyDir != nil || volume.VolumeSource == corev1.VolumeSource{})
		})
		ofWorkspace := slices.ContainsFunc(run.Workspaces, func(binding tektonv1.WorkspaceBinding) bool {
			return name == "$(workspaces."+binding.Name+".volume)" && binding.EmptyDir != nil
		})
		isEmptyDir[path.Clean(e.text(mount.MountPath))] = (ofVolume || ofWorkspace) && !mount.ReadOnly
	}
	maps.DeleteFunc(isEmptyDir, func(dir string, is bool) bool { return !is || dir == data.StagingDir })
	return slices.Sorted(maps.Keys(isEmptyDir))
}
