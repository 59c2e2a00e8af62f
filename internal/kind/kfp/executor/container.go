package executor

import (
	"net/url"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
)

func (j Job) draft() *draft {
	return newDraft(j.Resolve, j.expand)
}

func (j Job) containerDraft() *draft {
	d := j.draft()
	d.addContainer(j.Executor.Container)
	d.addPlatform(j.Pod)
	d.main.Env = append([]corev1.EnvVar{podField("KFP_POD_NAME", "metadata.name"), podField("KFP_POD_UID", "metadata.uid")}, d.main.Env...)
	return d
}

func podField(name, path string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
}

func (j Job) container() plan.Body {
	container, d := j.Executor.Container, j.containerDraft()
	if len(d.problems) > 0 {
		return refusal(d.problems)
	}
	if j.Caching.Enabled {
		d.setting = j.hashSetting(d)
	}
	// The platform spec's variables win, as they come later in upstream's pod.
	variables := slices.DeleteFunc(slices.Clone(container.Env), func(variable kfpvalue.EnvVar) bool {
		return slices.ContainsFunc(d.main.Env, func(other corev1.EnvVar) bool { return other.Name == variable.Name })
	})
	switch {
	case len(container.Command) > 0:
		return j.launch(d, j.instruction(d, nil, variables))
	case len(container.Args) == 0:
		// With nothing to expand or collect, Tekton runs the image's own entrypoint and CMD.
		_, _, env := hideFromTekton(nil, nil, variables)
		d.main.Env, d.ownMounts = append(env, d.main.Env...), d.main.VolumeMounts
		return j.child(d, storage{}, &tektonv1.TaskSpec{Steps: append(slices.Clone(d.before), d.main)})
	}
	image := compile.PodImage(d.main.Image, j.Source.Spec.ServiceAccountName, d.templateOver(j.Source.PodTemplate))
	// Resolve is valid only until Body returns, so the draft is made before the question.
	return compile.ImageLookup.Read(image, func(answer compile.ImageAnswer) plan.Body {
		return j.launch(d, j.instruction(d, answer.Config.Entrypoint, variables))
	})
}

func (j Job) instruction(d *draft, entrypoint []string, variables []kfpvalue.EnvVar) protocol.Instruction {
	in := j.baseInstruction()
	in.Command = slices.Concat(entrypoint, j.Executor.Container.Command, j.Executor.Container.Args)
	in.EntrypointWords, in.Env, in.PodVariables = len(entrypoint), variables, j.podVariables(d, in.Command)
	in.Inputs = protocol.Inputs{Parameters: j.Inputs.Parameters, Artifacts: j.Inputs.Artifacts, Types: map[string]kfpvalue.Type{}}
	for name, spec := range j.Component.Inputs.Parameters {
		in.Inputs.Types[name] = spec.Type
	}
	in.Inputs.Defaulted = j.notPresent()
	return in
}

// notPresent is Defaulted, where an IfPresent could tell a default from the same value passed.
func (j Job) notPresent() []string {
	if container := j.Executor.Container; container != nil && mentions(protocol.Instruction{Command: slices.Concat(container.Command, container.Args)}, "IfPresent") {
		return j.Defaulted
	}
	return nil
}

// baseInstruction has no attempt in it: the launcher adds the TaskRun's UID to the directory.
func (j Job) baseInstruction() protocol.Instruction {
	return protocol.Instruction{
		Outputs:   declared(j.Component),
		Context:   j.context(j.Name),
		Directory: protocol.Join(j.root(), segment(j.JobName), segment(j.Name)),
	}
}

// segment keeps a name from leaving its folder.
func segment(name string) string {
	if name == "" || name[0] == '.' {
		name = "_" + name
	}
	return url.PathEscape(name)
}

// launch wraps the main step in the launcher's, as package protocol lays them out.
func (j Job) launch(authored *draft, in protocol.Instruction) plan.Body {
	d, settings := authored.clone(), j.Source.Settings
	d.ownMounts = authored.main.VolumeMounts
	in.InlineLimit = j.inlineLimit(d)
	_, in.Connection, _ = protocol.ParseRoot(j.Root) // CheckRun has refused a bad one
	volumes := j.storageFor(in, d)
	if volumes.onlySpills {
		in.Directory = protocol.Join(j.spillDir(), segment(j.Name))
	}
	shared := []corev1.VolumeMount{d.scratch(protocol.SharedDir)}
	install, err := protocol.InstallCommand(in)
	d.ok("", err)
	steps := []tektonv1.Step{{Name: "install", Image: Config.In(settings).LauncherImage, Command: install, VolumeMounts: shared}}

	for _, dir := range in.StoreDirs() {
		if slices.ContainsFunc(d.main.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.MountPath == dir }) {
			d.add("", "it mounts a volume at %s, where artifacts from object storage go; mount it elsewhere", dir)
		}
		shared = append(slices.Clip(shared), d.scratch(dir))
	}
	if in.Downloads() || in.Uploads() {
		steps = append(steps, j.transfer(d, "download", protocol.DownloadCommand(), slices.Concat(shared, volumes.mounts)))
	}
	d.main.Command = protocol.RunCommand()
	d.main.VolumeMounts = slices.Concat(shared, d.withPrivateInputs(in, volumes.mounts), d.modelMounts(in.Inputs.Artifacts), d.main.VolumeMounts)
	steps = append(append(steps, d.before...), d.main)
	if in.Uploads() {
		steps = append(steps, j.transfer(d, "upload", protocol.UploadCommand(), shared))
	}
	if len(d.problems) > 0 {
		return refusal(d.problems)
	}
	results := []tektonv1.TaskResult{{Name: protocol.ResultName, Type: tektonv1.ResultsTypeString}}
	return j.child(d, volumes, &tektonv1.TaskSpec{Steps: steps, Results: results})
}

func (d *draft) clone() *draft {
	clone := *d
	clone.volumes, clone.problems = slices.Clip(d.volumes), slices.Clip(d.problems)
	return &clone
}

// transfer is a step that has the object store's credentials, which the user's own never sees.
func (j Job) transfer(d *draft, name string, command []string, mounts []corev1.VolumeMount) tektonv1.Step {
	settings := j.Source.Settings
	if Config.In(settings).StorageSecret != "" {
		secret := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: Config.In(settings).StorageSecret, Optional: new(true)}}
		mounts = append(slices.Clip(mounts), corev1.VolumeMount{Name: d.volumeOf(secret), MountPath: protocol.SecretDir, ReadOnly: true})
	}
	return tektonv1.Step{Name: name, Image: Config.In(settings).TransferImage, Command: command, VolumeMounts: mounts}
}

// inlineLimit shrinks as containers are added, unless the operator has set it.
func (j Job) inlineLimit(d *draft) int {
	// Install, download, main, upload, and two that Tekton or a webhook may add.
	const own = 6
	if set := Config.In(j.Source.Settings).InlineBytes; set > 0 {
		return set
	}
	return min(protocol.DefaultInlineLimit, protocol.InlineLimitFor(own+len(d.before)+len(d.sidecars)))
}
