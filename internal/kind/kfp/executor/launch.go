package executor

import (
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/plan"
)

const installStep = "install"

// launch adds the install, download and upload steps around the main step, as package protocol describes.
func (j Job) launch(authored *podBuilder, in protocol.Instruction) plan.Body {
	b, settings := authored.clone(), j.Source.Settings
	b.authoredMounts = authored.main.VolumeMounts
	in.ForController, in.WithMetadata = j.linkedOutputs(), j.WithMetadata
	in.InlineLimit = j.inlineLimit(b)
	if len(in.ForController) > 0 {
		in.LinkLimit = settings.MaxValueBytes - 2*in.InlineLimit
	}
	_, in.Connection, _ = protocol.ParseRoot(j.Root) // CheckRun has already rejected an invalid root
	volumes := j.storageFor(in, b)
	if volumes.spillOnly {
		in.Directory = protocol.Join(j.spillDir(), pathSegment(j.Name))
	}
	shared := []corev1.VolumeMount{b.addScratchDir(protocol.SharedDir)}
	install, err := protocol.InstallCommand(in)
	b.addError("", err)
	steps := []tektonv1.Step{{Name: installStep, Image: settings.LauncherImage, Command: install, VolumeMounts: shared}}

	for _, dir := range in.StoreDirs() {
		if slices.ContainsFunc(b.main.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.MountPath == dir }) {
			b.add("", "it mounts a volume at %s, where artifacts from object storage go; mount it elsewhere", dir)
		}
		shared = append(slices.Clip(shared), b.addScratchDir(dir))
	}
	if in.Downloads() || in.Uploads() {
		steps = append(steps, j.transfer(b, "download", protocol.DownloadCommand(), slices.Concat(shared, volumes.mounts)))
	}
	b.main.Command = protocol.RunCommand()
	b.main.VolumeMounts = slices.Concat(shared, b.withPrivateInputs(in, volumes.mounts), b.modelMounts(in.Inputs.Artifacts), b.main.VolumeMounts)
	steps = append(append(steps, b.initSteps...), b.main)
	if in.Uploads() {
		steps = append(steps, j.transfer(b, "upload", protocol.UploadCommand(), shared))
	}
	if len(b.problems) > 0 {
		return invalidOutcome(b.problems)
	}
	results := []tektonv1.TaskResult{{Name: protocol.ResultName, Type: tektonv1.ResultsTypeString}}
	return j.child(b, volumes, &tektonv1.TaskSpec{Steps: steps, Results: results})
}

// transfer returns a download or upload step. Only these mount the storage Secret, so the user's step never sees it.
func (j Job) transfer(b *podBuilder, name string, command []string, mounts []corev1.VolumeMount) tektonv1.Step {
	settings := j.Source.Settings
	if settings.StorageSecret != "" {
		secret := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: settings.StorageSecret, Optional: new(true)}}
		mounts = append(slices.Clip(mounts), corev1.VolumeMount{Name: b.ensureVolume(secret), MountPath: protocol.SecretDir, ReadOnly: true})
	}
	return tektonv1.Step{Name: name, Image: settings.TransferImage, Command: command, VolumeMounts: mounts}
}

// inlineLimit returns the size limit of the task's result. Unless the operator has set it, it shrinks as the pod gains containers,
// since they share one budget for termination messages.
func (j Job) inlineLimit(b *podBuilder) int {
	// Install, download, main, upload, and two that Tekton or a webhook may add.
	const own = 6
	if set := Config.In(j.Source.Settings).InlineBytes; set > 0 {
		return set
	}
	return min(protocol.DefaultInlineLimit, protocol.InlineLimitFor(own+min(len(j.linkedOutputs()), 1)+len(b.initSteps)+len(b.sidecars)))
}
