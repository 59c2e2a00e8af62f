package agentstep

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile"
)

// StepName is Tekton's name for a step, which for one without a name depends on its position.
func StepName(task *tektonv1.TaskSpec, index int) string {
	return cmp.Or(task.Steps[index].Name, "unnamed-"+strconv.Itoa(index))
}

// canWrap reports whether the agent can run a step. It cannot if only a StepAction or the image says what the step runs.
func canWrap(task *tektonv1.TaskSpec, step tektonv1.Step) bool {
	return step.Ref == nil && (step.Script != "" || len(step.Command) > 0 || len(templateOf(task).Command) > 0)
}

// canCarry reports whether a step can also unpack or pack. It must be sure to run, to fail the task, and not to be cut short.
func canCarry(task *tektonv1.TaskSpec, step tektonv1.Step) bool {
	return canWrap(task, step) && len(step.When) == 0 && step.Timeout == nil && (step.OnError == "" || step.OnError == tektonv1.StopAndFail)
}

// wrapSteps returns the Task's steps with the agent around those that need it, and what the agent does in each. own is a
// step with Weft's image.
func (t *Task) wrapSteps(run *tektonv1.TaskRunSpec, own tektonv1.Step) ([]tektonv1.Step, []data.Step) {
	task := run.TaskSpec
	steps, jobs := slices.Clone(task.Steps), make([]data.Step, len(task.Steps))
	if len(steps) == 0 {
		return nil, nil // a preview that lacks the Task
	}
	for i := range steps {
		steps[i].Name = StepName(task, i)
		jobs[i].Name = steps[i].Name
	}
	for _, stdout := range t.Stdout {
		jobs[stdout.stepIn(task)].Stdout = stdout.Result
	}
	if !canCarry(task, steps[len(steps)-1]) {
		steps, jobs = append(steps, standIn(data.PackStep, slices.Backward(task.Steps), own)), append(jobs, data.Step{Name: data.PackStep, Added: true})
	}
	if t.unpacks() && !canCarry(task, steps[0]) {
		steps, jobs = slices.Insert(steps, 0, standIn(data.UnpackStep, slices.All(task.Steps), own)), slices.Insert(jobs, 0, data.Step{Name: data.UnpackStep, Added: true})
	}
	jobs[0].Unpack, jobs[len(jobs)-1].Pack = t.unpacks(), true
	for i := range steps {
		step, job := &steps[i], &jobs[i]
		// Tekton itself must skip the step after weft-unpack, since that may be one that the agent cannot run.
		if t.storesAfterFailure() && step.OnError != tektonv1.Continue && step.Name != data.UnpackStep {
			step.OnError, job.Continued = tektonv1.Continue, true
		}
		workingDir := t.workingDirInInput(task, *step)
		if canWrap(task, *step) && (job.Unpack || job.Pack || job.Stdout != "" || workingDir != "" || t.storesAfterFailure()) {
			wrap(task, step, job, i, workingDir)
			t.mountWorkspaces(run, step, *job)
		}
	}
	return steps, jobs
}

// standIn returns a step that runs as the same user as the first of some steps that names its own image.
func standIn(name string, steps func(func(int, tektonv1.Step) bool), own tektonv1.Step) tektonv1.Step {
	for _, step := range steps {
		if step.Ref == nil {
			own = step
			break
		}
	}
	return tektonv1.Step{
		Name: name, Image: own.Image, ImagePullPolicy: own.ImagePullPolicy, SecurityContext: own.SecurityContext, WorkingDir: "/", Command: []string{"true"},
	}
}

func (s Stdout) stepIn(task *tektonv1.TaskSpec) int {
	for i := range task.Steps {
		if StepName(task, i) == s.Step || s.Step == "" && i == len(task.Steps)-1 {
			return i
		}
	}
	return -1
}

// workingDirInInput returns a step's workingDir if it is in a workspace that gets an input.
func (t *Task) workingDirInInput(task *tektonv1.TaskSpec, step tektonv1.Step) string {
	dir, seen := cmp.Or(step.WorkingDir, templateOf(task).WorkingDir), map[string]bool{}
	for _, input := range t.Inputs {
		if seen[input.Workspace] {
			continue
		}
		seen[input.Workspace] = true
		if strings.HasPrefix(dir, "$(workspaces."+input.Workspace+".path)/") || strings.HasPrefix(dir, DeclarationOf(task, input.Workspace).GetMountPath()+"/") {
			return dir
		}
	}
	return ""
}

// DeclarationOf returns a Task's declaration of a workspace. Tekton makes one up for a workspace that is only bound.
func DeclarationOf(task *tektonv1.TaskSpec, workspace string) *tektonv1.WorkspaceDeclaration {
	if at := slices.IndexFunc(task.Workspaces, func(w tektonv1.WorkspaceDeclaration) bool { return w.Name == workspace }); at >= 0 {
		return &task.Workspaces[at]
	}
	return &tektonv1.WorkspaceDeclaration{Name: workspace}
}

func wrap(task *tektonv1.TaskSpec, step *tektonv1.Step, job *data.Step, index int, workingDir string) {
	switch {
	case step.Script != "":
		// The step stays a script, so that Tekton fills in its references just as before.
		step.Script = "#!" + data.AgentFile + " " + data.CommandScript + "\n" + step.Script
	case len(step.Command) > 0:
		step.Command = append([]string{data.AgentFile, data.CommandStep}, step.Command...)
	default:
		step.Command = append([]string{data.AgentFile, data.CommandStep}, templateOf(task).Command...)
	}
	step.Env = append(step.Env, corev1.EnvVar{Name: data.StepVariable, Value: strconv.Itoa(index)})
	if workingDir != "" {
		step.Env, step.WorkingDir = append(step.Env, corev1.EnvVar{Name: data.WorkingDirVariable, Value: workingDir}), "/"
	}
	// After a timeout of its own, Tekton skips the later steps whatever onError says.
	if job.Continued {
		job.Timeout, step.Timeout = compile.Duration(step.Timeout), nil
	}
	step.VolumeMounts = append(step.VolumeMounts,
		corev1.VolumeMount{Name: binVolume, MountPath: data.BinDir, ReadOnly: true}, corev1.VolumeMount{Name: stagingVolume, MountPath: data.StagingDir})
}

// mountWorkspaces gives the agent its own mounts, since the Task may declare a workspace read-only, or keep it from this step.
func (t *Task) mountWorkspaces(run *tektonv1.TaskRunSpec, step *tektonv1.Step, job data.Step) {
	for _, binding := range run.Workspaces {
		unpacks := job.Unpack && t.unpacksInto(binding.Name)
		packs := job.Pack && slices.ContainsFunc(t.Outputs, func(output data.Output) bool { return output.Workspace == binding.Name })
		if unpacks || packs {
			step.VolumeMounts = append(step.VolumeMounts, corev1.VolumeMount{
				Name: workspaceVolume(binding.Name), MountPath: path.Join(data.WorkspacesDir, binding.Name), SubPath: binding.SubPath, ReadOnly: !unpacks,
			})
		}
	}
}
