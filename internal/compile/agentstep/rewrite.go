package agentstep

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"weft.dev/weft/internal/agent/argument"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile"
)

const binVolume, stagingVolume = "weft-bin", "weft-staging"

// rewrite changes a TaskRun whose Task is embedded. Check has accepted that Task.
func (t *Task) rewrite(source *compile.Source, run *tektonv1.TaskRunSpec, inputsOverLink bool) error {
	if err := t.fillInResultPaths(run); err != nil {
		return err
	}
	t.Store.keepDefaultSecurity(run)
	task, in, access := run.TaskSpec, t.instruction(source), t.access(source)
	in.LargeResults = t.declareResults(task)
	shareOutResources(run)
	own := tektonv1.Step{
		Image: access.Image, ImagePullPolicy: corev1.PullIfNotPresent, WorkingDir: "/", SecurityContext: ownSecurity(run),
		Command: []string{access.Program}, Env: privateHome(),
	}
	task.Steps, in.Steps = t.wrapSteps(run, own)

	bin, binMount := Scratch(binVolume, data.BinDir)
	staging, stagingMount := Scratch(stagingVolume, data.StagingDir)
	task.Volumes = append(task.Volumes, bin, staging)
	access.addTo(run, &own, source.Settings)
	own.VolumeMounts = append(own.VolumeMounts, stagingMount)

	last, err := withInstruction(task, own, data.OutputsStep, data.CommandOutputs, in)
	if err != nil {
		return err
	}
	in.InputsOverLink = inputsOverLink
	if !inputsOverLink {
		in.Inputs = t.Inputs
	}
	first, err := withInstruction(task, own, data.InputsStep, data.CommandInputs, in)
	first.VolumeMounts = append(first.VolumeMounts, binMount)
	task.Steps = slices.Concat([]tektonv1.Step{first}, task.Steps, []tektonv1.Step{last})
	return err
}

// privateHome replaces a stepTemplate's HOME. Tekton would copy the Task's credentials there as the agent's user, and a
// cloud's SDK would read the settings that a step had left.
func privateHome() []corev1.EnvVar { return []corev1.EnvVar{{Name: "HOME", Value: data.PrivateDir}} }

// withInstruction completes an added step, and gives the Task that step's private volume.
func withInstruction(task *tektonv1.TaskSpec, step tektonv1.Step, name, command string, in data.Instruction) (tektonv1.Step, error) {
	encoded, err := argument.Encode(in)
	private, mount := Scratch(name, data.PrivateDir)
	task.Volumes = append(task.Volumes, private)
	step.Name, step.Args, step.VolumeMounts = name, append([]string{command}, encoded...), append(slices.Clip(step.VolumeMounts), mount)
	return step, err
}

// LinkStep adds weft-outputs to a Task that only has some results to hand over, if it has written them, and returns its Link's Program.
func LinkStep(source *compile.Source, task *tektonv1.TaskSpec, results []data.Result) (program string, err error) {
	access := AccessTo(source.Settings, "", false)
	in := data.Instruction{LargeResults: results, MaxValueBytes: source.Settings.MaxValueBytes}
	step, err := withInstruction(task, tektonv1.Step{Image: access.Image, Command: []string{access.Program}, Env: privateHome()}, data.OutputsStep, data.CommandOutputs, in)
	task.Steps = append(task.Steps, step)
	return access.Program, err
}

// fillInResultPaths does for the large results what Tekton does for declared ones. It also leaves run sharing nothing
// with other attempts.
func (t *Task) fillInResultPaths(run *tektonv1.TaskRunSpec) error {
	var replacements []string
	for _, name := range t.LargeResults {
		for _, form := range []string{`$(results.%s.path)`, `$(results[\"%s\"].path)`, `$(results['%s'].path)`} {
			replacements = append(replacements, fmt.Sprintf(form, name), path.Join(data.ResultsDir, name))
		}
	}
	encoded, err := json.Marshal(run)
	if err != nil {
		return err
	}
	*run = tektonv1.TaskRunSpec{}
	return json.Unmarshal([]byte(strings.NewReplacer(replacements...).Replace(string(encoded))), run)
}

// declareResults takes the large results out of the Task, since Tekton fails a step once a declared one is over 4 KiB. It
// declares those that the agent writes.
func (t *Task) declareResults(task *tektonv1.TaskSpec) (large []data.Result) {
	added := []string{data.ErrorResult}
	for _, stdout := range t.Stdout {
		added = append(added, stdout.Result)
	}
	for _, output := range t.Outputs {
		if !output.Split {
			added = append(added, output.Name)
		}
	}
	for _, name := range added {
		if resultNamed(task, name) == nil {
			task.Results = append(task.Results, tektonv1.TaskResult{Name: name, Type: tektonv1.ResultsTypeString})
		}
	}
	for _, name := range t.LargeResults {
		result := data.Result{Name: name}
		switch declared := resultNamed(task, name); {
		case declared == nil: // only in a preview that lacks the Task
		case declared.Type == tektonv1.ResultsTypeArray, declared.Type == tektonv1.ResultsType(data.ResultAny):
			result.Type = data.ResultType(declared.Type)
		case declared.Type == tektonv1.ResultsTypeObject, declared.Properties != nil:
			result.Type = data.ResultObject
		}
		large = append(large, result)
	}
	task.Results = slices.DeleteFunc(task.Results, func(result tektonv1.TaskResult) bool { return slices.Contains(t.LargeResults, result.Name) })
	return large
}

func resultNamed(task *tektonv1.TaskSpec, name string) *tektonv1.TaskResult {
	if at := slices.IndexFunc(task.Results, func(result tektonv1.TaskResult) bool { return result.Name == name }); at >= 0 {
		return &task.Results[at]
	}
	return nil
}

func templateOf(task *tektonv1.TaskSpec) *tektonv1.StepTemplate {
	return cmp.Or(task.StepTemplate, &tektonv1.StepTemplate{})
}

// ownSecurity returns the security context of the added steps. They pass the restricted level if the Task's steps do.
func ownSecurity(run *tektonv1.TaskRunSpec) *corev1.SecurityContext {
	inherited := ptr.Deref(templateOf(run.TaskSpec).SecurityContext, corev1.SecurityContext{})
	// Tekton merges the stepTemplate into every step, and Kubernetes refuses these beside allowPrivilegeEscalation: false.
	if ptr.Deref(inherited.Privileged, false) || inherited.Capabilities != nil && len(inherited.Capabilities.Add) > 0 {
		return nil
	}
	podContext := cmp.Or(run.PodTemplate, &pod.Template{}).SecurityContext
	user := cmp.Or(inherited.RunAsUser, cmp.Or(podContext, &corev1.PodSecurityContext{}).RunAsUser)
	// runAsNonRoot is set only where a step asks for it, since Tekton's default pod template may make every container root.
	nonRoot := slices.ContainsFunc(run.TaskSpec.Steps, func(step tektonv1.Step) bool {
		return step.SecurityContext != nil && ptr.Deref(step.SecurityContext.RunAsNonRoot, false)
	})
	return Restricted(podContext, nonRoot && ptr.Deref(user, 1) != 0)
}
