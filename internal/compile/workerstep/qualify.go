package workerstep

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"weft.dev/weft/internal/compile/agentstep"
)

// notInAWorker are the references to what a pod of the task's own would have, and a worker lacks.
var notInAWorker = regexp.MustCompile(`\$\((step\.|artifacts\.|steps\.[^)]*\.(results|inputs|outputs)\b)[^)]*\)|/tekton/(steps|artifacts)\b`)

var (
	ofTheTaskRun    = regexp.MustCompile(`\$\(context\.taskRun\.(name|uid)\)|metadata\.(labels|annotations)\[.{1,2}(weft|tekton)\.dev/[^]]*]`)
	workspaceVolume = regexp.MustCompile(`\$\(workspaces\.[^)]*\.volume\)`)
)

// WhyNot says why a Task cannot run in a worker, or returns "". A restart asks again, so a change to the answer needs a
// compile.Version, and a migration that keeps the kind of each live child.
func WhyNot(task *tektonv1.TaskSpec) string {
	steps, err := mergedSteps(task)
	switch {
	case err != nil:
		return err.Error()
	case len(steps) == 0:
		return "it has no steps"
	case len(task.Sidecars) > 0:
		return fmt.Sprintf("it has the sidecar %q", task.Sidecars[0].Name)
	}
	for _, step := range steps {
		if why := cmp.Or(whyNotStep(step), whyUnlike(step, steps[0])); why != "" {
			return fmt.Sprintf("step %q %s", step.Name, why)
		}
	}
	return whyNotPod(agentstep.TextOf(tektonv1.TaskSpec{Steps: []tektonv1.Step{containerOf(steps[0])}, Volumes: task.Volumes}))
}

// WhyNotTemplate is WhyNot for a pod template, which may be nil.
func WhyNotTemplate(template *pod.Template) string {
	if template == nil {
		return ""
	}
	return whyNotPod(agentstep.TextOf(tektonv1.TaskSpec{StepTemplate: &tektonv1.StepTemplate{Env: template.Env}, Volumes: tektonv1.Volumes(template.Volumes)}))
}

func whyNotPod(text string) string {
	if found := ofTheTaskRun.FindString(text); found != "" {
		return fmt.Sprintf("its pod uses %s, which would be the worker's", strings.ReplaceAll(found, `\`, ""))
	}
	return ""
}

func whyNotStep(step tektonv1.Step) string {
	work := agentstep.TextOf(tektonv1.Step{Script: step.Script, Command: step.Command, Args: step.Args, Env: step.Env, WorkingDir: step.WorkingDir, When: step.When})
	switch used := cmp.Or(notInAWorker.FindString(work), workspaceVolume.FindString(work)); {
	case step.Ref != nil:
		return "refers to a StepAction"
	case step.Script == "" && len(step.Command) == 0:
		return "has no script or command"
	case strings.HasPrefix(strings.TrimSpace(step.Script), "#!win"):
		return "is for Windows"
	case len(step.Results) > 0:
		return "has results of its own"
	case len(step.Workspaces) > 0:
		return "has workspaces of its own"
	case step.StdoutConfig != nil || step.StderrConfig != nil:
		return "has a stdoutConfig or a stderrConfig"
	case slices.ContainsFunc(step.When, func(when tektonv1.WhenExpression) bool { return when.CEL != "" }):
		return "has a when in CEL"
	case slices.ContainsFunc(step.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.SubPathExpr != "" }):
		return "has a subPathExpr"
	case used != "":
		return "uses " + used
	default:
		return ""
	}
}

// whyUnlike says why a step cannot share a container with the first.
func whyUnlike(step, first tektonv1.Step) string {
	own, other, same := containerOf(step), containerOf(first), equality.Semantic.DeepEqual
	var field string
	switch {
	case own.Image != other.Image || own.ImagePullPolicy != other.ImagePullPolicy:
		field = "image"
	case !same(own.VolumeMounts, other.VolumeMounts) || !same(own.VolumeDevices, other.VolumeDevices):
		field = "volumeMounts"
	case !same(own.Env, other.Env) || !same(own.EnvFrom, other.EnvFrom):
		field = "HOME, valueFrom or envFrom"
	case !same(own.SecurityContext, other.SecurityContext):
		field = "securityContext"
	case !same(own.ComputeResources, other.ComputeResources):
		field = "computeResources"
	default:
		return ""
	}
	return fmt.Sprintf("differs from step %q in its %s", first.Name, field)
}

// containerOf returns the part of a step that only a container can have. That includes HOME, to which Tekton copies the
// ServiceAccount's credentials when the container starts.
func containerOf(step tektonv1.Step) tektonv1.Step {
	return tektonv1.Step{
		Image: step.Image, ImagePullPolicy: step.ImagePullPolicy, SecurityContext: step.SecurityContext, ComputeResources: step.ComputeResources,
		VolumeMounts: step.VolumeMounts, VolumeDevices: step.VolumeDevices, EnvFrom: step.EnvFrom,
		Env: slices.DeleteFunc(slices.Clone(step.Env), func(variable corev1.EnvVar) bool { return variable.ValueFrom == nil && variable.Name != "HOME" }),
	}
}

// mergedSteps returns a copy of the steps, with Tekton's names and the stepTemplate applied.
func mergedSteps(task *tektonv1.TaskSpec) ([]tektonv1.Step, error) {
	steps := make([]tektonv1.Step, len(task.Steps))
	for i := range steps {
		task.Steps[i].DeepCopyInto(&steps[i])
		steps[i].Name = agentstep.StepName(task, i)
	}
	return tektonv1.MergeStepsWithStepTemplate(task.StepTemplate, steps)
}
