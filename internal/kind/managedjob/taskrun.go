package managedjob

import (
	"cmp"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/jobsmanager"
	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
	"weft.dev/weft/pkg/apis/weft"
)

func (w *Workflow) jobBody(source *compile.Source, j *job) plan.Body {
	params := w.paramsOf(j)
	return children.WithEntrypoint(source, runSpec(source, j, params), func(spec tektonv1.TaskRunSpec) plan.Body {
		return w.child(source, j, params, spec)
	})
}

func (w *Workflow) paramsOf(j *job) v1beta1.Params {
	return merge(w.Spec.Params, j.group.Params, j.Params)
}

func runSpec(source *compile.Source, j *job, params v1beta1.Params) tektonv1.TaskRunSpec {
	template := source.PodTemplate.DeepCopy()
	if len(params.ImagePullSecrets) > 0 {
		template = cmp.Or(template, &pod.Template{})
		template.ImagePullSecrets = overlay(template.ImagePullSecrets, params.ImagePullSecrets, secretName)
	}
	return tektonv1.TaskRunSpec{
		Params:             children.Params(source.Spec.Params),
		ServiceAccountName: cmp.Or(params.ServiceAccount, source.Spec.ServiceAccountName),
		PodTemplate:        template,
		// Zero turns off Tekton's default timeout. A Job has none, and the run enforces its own.
		Timeout:  &metav1.Duration{},
		TaskSpec: &tektonv1.TaskSpec{Volumes: params.Volumes, Steps: []tektonv1.Step{stepOf(j, params)}},
	}
}

func stepOf(j *job, params v1beta1.Params) tektonv1.Step {
	return tektonv1.Step{
		Name:             strings.ToLower(j.Name),
		Image:            j.image,
		Command:          j.command,
		Args:             j.args,
		Env:              params.Env,
		EnvFrom:          params.FromEnv,
		VolumeMounts:     params.VolumeMount,
		ImagePullPolicy:  params.ImagePullPolicy,
		ComputeResources: params.Resources,
	}
}

func (w *Workflow) child(source *compile.Source, j *job, params v1beta1.Params, spec tektonv1.TaskRunSpec) plan.Body {
	child := plan.Child{
		Kind: children.TaskRun,
		Name: children.FirstNamed(Shorten(source.Name + "-" + j.key)),
		Build: func(attempt plan.Attempt) (plan.Object, error) {
			meta := children.Meta(source, attempt, children.Metadata{Labels: params.Labels, Annotations: params.Annotations})
			meta.Labels[weft.TaskLabel] = Shorten(j.key)
			meta.Labels[jobsmanager.WorkflowLabel] = Shorten(w.Name)
			meta.Labels[jobsmanager.GroupLabel] = j.group.Name
			meta.Labels[jobsmanager.JobNameLabel] = Shorten(w.fullName(j))
			meta.Labels[jobsmanager.JobIDLabel] = j.Name
			return &tektonv1.TaskRun{ObjectMeta: meta, Spec: *spec.DeepCopy()}, nil
		},
	}
	return fingerprint.Offer(source, child, nil, plan.Reusable{Then: children.Inherit(source, child, children.Options{FromContainer: true})})
}

// Claims returns the names of the PersistentVolumeClaims that a spec's jobs have as volumes.
func Claims(spec []byte) []string {
	workflow, problems := Read("", spec)
	if len(problems) > 0 {
		return nil
	}
	names := sets.New[string]()
	for _, j := range workflow.jobs {
		for _, volume := range workflow.paramsOf(j).Volumes {
			if claim := volume.PersistentVolumeClaim; claim != nil {
				names.Insert(claim.ClaimName)
			}
		}
	}
	return sets.List(names)
}
