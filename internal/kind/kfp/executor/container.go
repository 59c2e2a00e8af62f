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

func (j Job) newBuilder() *podBuilder {
	return newPodBuilder(j.Resolve, j.expand)
}

func (j Job) containerBuilder() *podBuilder {
	b := j.newBuilder()
	b.addContainer(j.Executor.Container)
	b.addPlatform(j.Pod)
	b.main.Env = append([]corev1.EnvVar{podField("KFP_POD_NAME", "metadata.name"), podField("KFP_POD_UID", "metadata.uid")}, b.main.Env...)
	return b
}

func podField(name, path string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
}

func (j Job) container() plan.Body {
	container, b := j.Executor.Container, j.containerBuilder()
	if len(b.problems) > 0 {
		return invalidOutcome(b.problems)
	}
	if j.Caching.Enabled {
		b.podConfigHash = j.hashPodConfig(b)
	}
	// The platform spec's variables override the container's, as they do in Kubeflow's pod.
	variables := slices.DeleteFunc(slices.Clone(container.Env), func(variable kfpvalue.EnvVar) bool {
		return slices.ContainsFunc(b.main.Env, func(other corev1.EnvVar) bool { return other.Name == variable.Name })
	})
	switch {
	case len(container.Command) > 0:
		return j.launch(b, j.instruction(b, nil, variables))
	case len(container.Args) == 0:
		// With nothing to expand or collect, Tekton runs the image's own entrypoint and CMD.
		_, _, env := escapeForTekton(nil, nil, variables)
		b.main.Env, b.authoredMounts = append(env, b.main.Env...), b.main.VolumeMounts
		return j.child(b, storage{}, &tektonv1.TaskSpec{Steps: append(slices.Clone(b.initSteps), b.main)})
	}
	image := compile.PodImage(b.main.Image, j.Source.Spec.ServiceAccountName, b.mergeTemplate(j.Source.PodTemplate))
	// Job.Resolve is valid only until Body returns, so the builder was filled before this look-up.
	return compile.ImageLookup.Read(image, func(answer compile.ImageAnswer) plan.Body {
		return j.launch(b, j.instruction(b, answer.Config.Entrypoint, variables))
	})
}

func (j Job) instruction(b *podBuilder, entrypoint []string, variables []kfpvalue.EnvVar) protocol.Instruction {
	in := j.baseInstruction()
	in.Command = slices.Concat(entrypoint, j.Executor.Container.Command, j.Executor.Container.Args)
	in.EntrypointWords, in.Env, in.PodVariables = len(entrypoint), variables, j.podVariables(b, in.Command)
	in.Inputs = protocol.Inputs{Parameters: j.Inputs.Parameters, Artifacts: j.Inputs.Artifacts, Types: map[string]kfpvalue.Type{}}
	for name, spec := range j.Component.Inputs.Parameters {
		in.Inputs.Types[name] = spec.Type
	}
	in.Inputs.Defaulted = j.visibleDefaults()
	return in
}

// visibleDefaults returns Defaulted if the command uses IfPresent, and otherwise nil. Only IfPresent can tell a default from the
// same value passed explicitly.
func (j Job) visibleDefaults() []string {
	if container := j.Executor.Container; container != nil && mentions(protocol.Instruction{Command: slices.Concat(container.Command, container.Args)}, "IfPresent") {
		return j.Defaulted
	}
	return nil
}

// baseInstruction returns the part of the instruction that containers and importers share. It is the same for every attempt, since
// the launcher adds the TaskRun's UID to the directory.
func (j Job) baseInstruction() protocol.Instruction {
	return protocol.Instruction{
		Outputs:   declaredOutputs(j.Component),
		Context:   j.context(j.Name),
		Directory: protocol.Join(j.root(), pathSegment(j.JobName), pathSegment(j.Name)),
	}
}

// pathSegment escapes a name for use as one path segment, so that a name such as ".." cannot leave its folder.
func pathSegment(name string) string {
	if name == "" || name[0] == '.' {
		name = "_" + name
	}
	return url.PathEscape(name)
}
