package agentstep

import (
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/argument"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile"
)

// AddToWorker completes a worker's TaskRun, whose Task has only the worker's step. The task may pass nothing. podEnv has
// the pod template's variables, such as a proxy, which Tekton gives only to steps.
func (t *Task) AddToWorker(source *compile.Source, run *tektonv1.TaskRunSpec, podEnv []corev1.EnvVar) error {
	task := run.TaskSpec
	shareOutResources(run)
	t.Store.keepDefaultSecurity(run)
	bin, binMount := Scratch(binVolume, data.BinDir)
	staging, stagingMount := Scratch(stagingVolume, data.StagingDir)
	private, privateMount := Scratch(data.InstallStep, data.PrivateDir)
	task.Volumes = append(task.Volumes, bin, staging, private)
	install := tektonv1.Step{
		Name: data.InstallStep, Image: source.Settings.LauncherImage, ImagePullPolicy: corev1.PullIfNotPresent, SecurityContext: ownSecurity(run),
		Command: []string{data.Launcher, data.CommandInstallWorker}, Env: privateHome(), VolumeMounts: []corev1.VolumeMount{binMount, privateMount},
	}
	worker := task.Steps[0]
	binMount.ReadOnly = true
	worker.VolumeMounts = append(worker.VolumeMounts, binMount, stagingMount)
	t.mountWorkspaces(run, &worker, data.Step{Unpack: true, Pack: true})
	if t.Store.URL != "" {
		encoded, err := argument.Encode(data.Instruction{Store: t.Store.URL, Namespace: source.Namespace})
		if err != nil {
			return err
		}
		access, own := t.access(source), install
		access.addTo(run, &own, source.Settings)
		socket, socketMount := Scratch("weft-socket", data.StoreSocketDir)
		task.Volumes = append(task.Volumes, socket)
		task.Sidecars = []tektonv1.Sidecar{{
			Name: data.StoreSidecar, Image: access.Image, ImagePullPolicy: own.ImagePullPolicy, SecurityContext: own.SecurityContext, Env: slices.Concat(podEnv, own.Env),
			// Tekton stops a sidecar by swapping its image, in which a command would not be found.
			Args: append([]string{data.CommandStore}, encoded...), VolumeMounts: append(own.VolumeMounts, socketMount, privateMount),
		}}
		socketMount.ReadOnly = true
		worker.VolumeMounts = append(worker.VolumeMounts, socketMount)
	}
	task.Steps = []tektonv1.Step{install, worker}
	return nil
}

// AddToCall gives a call what the task passes. It changes task's results to those that Tekton would read.
func (t *Task) AddToCall(source *compile.Source, task *tektonv1.TaskSpec, call *data.Call) {
	if !t.unpacks() && len(t.Outputs)+len(t.LargeResults)+len(t.Stdout) == 0 {
		return
	}
	in := t.instruction(source)
	in.Inputs, in.LargeResults = t.Inputs, t.declareResults(task)
	task.Results = slices.DeleteFunc(task.Results, func(result tektonv1.TaskResult) bool { return result.Name == data.ErrorResult })
	for _, stdout := range t.Stdout {
		call.Steps[stdout.stepIn(task)].Stdout = stdout.Result
	}
	call.Data = &in
}
