package executor

import (
	"cmp"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/kfp/ir"
	"weft.dev/weft/internal/kfp/protocol"
	"weft.dev/weft/internal/reuse"
)

// settingSince is the first compiler version whose cache keys cover a container's setting.
const settingSince = 2

// setting is what shapes a container's work, beyond upstream's key. Without it, one run could fill the entry that another's task reads.
// How much room the pod has, and on which node, is left out: people change that and expect a hit.
type setting struct {
	Env      []ir.EnvVar
	Steps    []tektonv1.Step
	Sidecars []tektonv1.Sidecar
	Volumes  []corev1.Volume
	Template *pod.Template

	Labels, Annotations               map[string]string `json:",omitempty"`
	Pipeline, TaskName, Account, Root string
	// Inputs tells a parameter from an artifact, which the fingerprint does only by a prefix that a name could have.
	Inputs map[string]ir.Type
}

// cacheKey gives what must be the same for a hit, beside the fingerprint. It is no part of that, so that a run of
// an earlier version can still be resumed. The draft holds only what the author chose, and so no name of the run's.
func (j Job) cacheKey(d *draft) string {
	if !j.Caching.Enabled || j.Caching.Key != "" || j.Source.Compiler < settingSince {
		return j.Pipeline
	}
	container := j.Executor.Container
	s := setting{
		Env: container.Env, Steps: append(slices.Clone(d.before), d.main), Sidecars: slices.Clone(d.sidecars), Volumes: d.volumes,
		Template: unplaced(j.Source.PodTemplate), Labels: j.Pod.Metadata.Labels, Annotations: j.Pod.Metadata.Annotations,
		Pipeline: j.Pipeline, Account: cmp.Or(j.Source.Spec.ServiceAccountName, "default"), Root: cmp.Or(j.Root, j.root()), Inputs: map[string]ir.Type{},
	}
	for i := range s.Steps {
		s.Steps[i].ComputeResources = corev1.ResourceRequirements{}
	}
	// The fingerprint has the image, and a miss names it.
	s.Steps[len(d.before)].Image = ""
	for i := range s.Sidecars {
		s.Sidecars[i].ComputeResources = corev1.ResourceRequirements{}
	}
	for name := range j.Inputs.Parameters {
		s.Inputs[name] = j.Component.Inputs.Parameters[name].Type
	}
	// Two uses of one component share an entry, unless it reads its task's name.
	if mentions(protocol.Instruction{Command: slices.Concat(container.Command, container.Args), Env: container.Env}, "pipeline_task_name") {
		s.TaskName = j.taskName()
	}
	return reuse.Hash(s)
}

// unplaced gives a pod template without what only finds the pod a node and its images.
func unplaced(template *pod.Template) *pod.Template {
	rest := cmp.Or(template.DeepCopy(), &pod.Template{})
	rest.NodeSelector, rest.Tolerations, rest.Affinity, rest.TopologySpreadConstraints = nil, nil, nil, nil
	rest.SchedulerName, rest.PriorityClassName, rest.ImagePullSecrets = "", nil, nil
	return rest
}
