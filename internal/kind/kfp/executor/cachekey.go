package executor

import (
	"cmp"
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/fingerprint"
)

// podConfig contains what affects a container's result but is not in Kubeflow's cache key. Without it, a run with other Secrets or
// volumes could write the cache entry that this task reads. Resources and scheduling are left out, since users change those and
// still expect a cache hit. Its JSON is hashed, so renaming a field changes every key.
type podConfig struct {
	Steps    []tektonv1.Step
	Sidecars []tektonv1.Sidecar
	Volumes  []corev1.Volume

	Labels, Annotations map[string]string `json:",omitempty"`
	TaskName, Root      string
	Scheduled           time.Time `json:",omitzero"`
	// Inputs lists the parameters. The rest of the fingerprint marks an artifact only by a prefix, which a parameter's name could
	// also have.
	Inputs map[string]kfpvalue.Type
}

// addPodConfig adds the podConfig to a cached task's key, which both the cache and a resume use. The variables, ServiceAccount and
// pod template go in separate fields, so that the reason for a cache miss can name them.
func (j Job) addPodConfig(spec *tektonv1.TaskRunSpec, b *podBuilder) {
	_, _, env := escapeForTekton(nil, nil, j.Executor.Container.Env)
	spec.TaskSpec.Steps[0].Env = slices.Concat(env, b.main.Env)
	spec.TaskSpec.Description += b.podConfigHash
	spec.ServiceAccountName, spec.PodTemplate = j.Source.Spec.ServiceAccountName, withoutScheduling(j.Source.PodTemplate)
}

// hashPodConfig must be called before the launcher's steps and the run's volumes are added, since their names differ between runs.
func (j Job) hashPodConfig(b *podBuilder) string {
	container := j.Executor.Container
	s := podConfig{
		Steps: append(slices.Clone(b.initSteps), b.main), Sidecars: slices.Clone(b.sidecars), Volumes: b.volumes,
		Labels: j.Pod.Metadata.Labels, Annotations: j.Pod.Metadata.Annotations, Root: cmp.Or(j.Root, j.root()), Inputs: map[string]kfpvalue.Type{},
	}
	for i := range s.Steps {
		s.Steps[i].ComputeResources = corev1.ResourceRequirements{}
	}
	// The image and the variables are separate parts of the fingerprint, so that the reason for a miss can name them.
	s.Steps[len(b.initSteps)].Image, s.Steps[len(b.initSteps)].Env = "", nil
	for i := range s.Sidecars {
		s.Sidecars[i].ComputeResources = corev1.ResourceRequirements{}
	}
	for name := range j.Inputs.Parameters {
		s.Inputs[name] = j.Component.Inputs.Parameters[name].Type
	}
	// Two uses of one component share an entry, unless it reads its task's name.
	program := protocol.Instruction{Command: slices.Concat(container.Command, container.Args), Env: container.Env}
	if mentions(program, "pipeline_task_name") {
		s.TaskName = j.Name
	}
	// Otherwise each night would be a hit on the first.
	if mentions(program, "pipeline_job_schedule_time_utc") {
		s.Scheduled = j.Scheduled.UTC().Truncate(time.Second)
	}
	return fingerprint.Hash(s)
}

// withoutScheduling returns a copy of a pod template without its scheduling fields and image pull Secrets.
func withoutScheduling(template *pod.Template) *pod.Template {
	rest := cmp.Or(template.DeepCopy(), &pod.Template{})
	rest.NodeSelector, rest.Tolerations, rest.Affinity, rest.TopologySpreadConstraints = nil, nil, nil, nil
	rest.SchedulerName, rest.PriorityClassName, rest.ImagePullSecrets = "", nil, nil
	return rest
}
