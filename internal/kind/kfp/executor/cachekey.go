package executor

import (
	"cmp"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/fingerprint"
)

// setting is what shapes a container's work, beyond upstream's key. Without it, one run could fill the entry that another's task reads.
// How much room the pod has, and on which node, is left out: people change that and expect a hit.
type setting struct {
	Steps    []tektonv1.Step
	Sidecars []tektonv1.Sidecar
	Volumes  []corev1.Volume

	Labels, Annotations map[string]string `json:",omitempty"`
	TaskName, Root      string
	// Inputs tells a parameter from an artifact, which the fingerprint does only by a prefix that a name could have.
	Inputs map[string]kfpvalue.Type
}

// addSetting adds what else counts for a cached task, in the cache and in a resume alike.
// The variables, the account and the pod template have fields of their own, so that a miss names them.
func (j Job) addSetting(spec *tektonv1.TaskRunSpec, d *draft) {
	_, _, env := hideFromTekton(nil, nil, j.Executor.Container.Env)
	spec.TaskSpec.Steps[0].Env = slices.Concat(env, d.main.Env)
	spec.TaskSpec.Description += d.setting
	spec.ServiceAccountName, spec.PodTemplate = j.Source.Spec.ServiceAccountName, unplaced(j.Source.PodTemplate)
}

// hashSetting takes a draft that holds only what the author chose, and so no name of the run's.
func (j Job) hashSetting(d *draft) string {
	container := j.Executor.Container
	s := setting{
		Steps: append(slices.Clone(d.before), d.main), Sidecars: slices.Clone(d.sidecars), Volumes: d.volumes,
		Labels: j.Pod.Metadata.Labels, Annotations: j.Pod.Metadata.Annotations, Root: cmp.Or(j.Root, j.root()), Inputs: map[string]kfpvalue.Type{},
	}
	for i := range s.Steps {
		s.Steps[i].ComputeResources = corev1.ResourceRequirements{}
	}
	// The fingerprint has the image and the variables, and a miss names them.
	s.Steps[len(d.before)].Image, s.Steps[len(d.before)].Env = "", nil
	for i := range s.Sidecars {
		s.Sidecars[i].ComputeResources = corev1.ResourceRequirements{}
	}
	for name := range j.Inputs.Parameters {
		s.Inputs[name] = j.Component.Inputs.Parameters[name].Type
	}
	// Two uses of one component share an entry, unless it reads its task's name.
	if mentions(protocol.Instruction{Command: slices.Concat(container.Command, container.Args), Env: container.Env}, "pipeline_task_name") {
		s.TaskName = j.Name
	}
	return fingerprint.Hash(s)
}

// unplaced gives a pod template without what only finds the pod a node and its images.
func unplaced(template *pod.Template) *pod.Template {
	rest := cmp.Or(template.DeepCopy(), &pod.Template{})
	rest.NodeSelector, rest.Tolerations, rest.Affinity, rest.TopologySpreadConstraints = nil, nil, nil, nil
	rest.SchedulerName, rest.PriorityClassName, rest.ImagePullSecrets = "", nil, nil
	return rest
}
