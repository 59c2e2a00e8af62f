package executor

import (
	"slices"
	"strconv"
	"strings"
	"time"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"knative.dev/pkg/kmap"

	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// Kubeflow sets these on every pod, and components read them through fieldPathAsEnv.
const (
	runIDLabel        = "pipeline/runid"
	runNameAnnotation = "pipelines.kubeflow.org/run_name"
)

func (j Job) child(b *podBuilder, volumes storage, task *tektonv1.TaskSpec) plan.Body {
	task.Volumes, task.Sidecars = slices.Clip(b.volumes), b.sidecars
	j.setStepTimeouts(task.Steps)
	link, err := j.addLink(task)
	if err != nil {
		return plan.Fail(plan.ReasonInvalid, "%v", err)
	}
	spec := &tektonv1.TaskRunSpec{
		TaskSpec:           task,
		ServiceAccountName: j.Source.Spec.ServiceAccountName,
		PodTemplate:        j.podTemplate(b, volumes),
		// Zero means no timeout. Tekton's default would be an hour.
		Timeout: &metav1.Duration{},
	}
	child := plan.Child{Kind: children.TaskRun, Needs: volumes.needs, Link: link, Build: func(attempt plan.Attempt) (plan.Object, error) {
		run := &tektonv1.TaskRun{ObjectMeta: withoutIstio(j.meta(attempt)), Spec: j.withRestrictedSecurity(b, spec)}
		if j.HasRetry {
			steps := run.Spec.TaskSpec.Steps
			main := &steps[slices.IndexFunc(steps, func(step tektonv1.Step) bool { return step.Name == b.main.Name })]
			main.Env = append(main.Env, corev1.EnvVar{Name: "KFP_RETRY_INDEX", Value: strconv.Itoa(attempt.Number)})
		}
		return run, nil
	}}
	return j.reusable(b, volumes, child, task)
}

// podTemplate returns the TaskRun's pod template. It sets fsGroup, so that a non-root image can write to the run's new volume. The
// kubelet would change the ownership of every mounted claim, so fsGroup is not set if the pod mounts one of the user's own.
func (j Job) podTemplate(b *podBuilder, volumes storage) *pod.Template {
	template := b.mergeTemplate(j.Source.PodTemplate)
	if len(volumes.claims) > 0 && len(j.Pod.Claims) == 0 {
		template.SecurityContext = agentstep.WithFSGroup(template.SecurityContext, j.Source.Settings)
	}
	if template.Equals(&pod.Template{}) {
		return nil
	}
	return template
}

func (j Job) meta(attempt plan.Attempt) metav1.ObjectMeta {
	meta := children.Meta(j.Source, attempt, children.Metadata{
		Labels:      kmap.Union(labelFor(runIDLabel, j.JobUID), j.Pod.Metadata.Labels),
		Annotations: kmap.Union(map[string]string{runNameAnnotation: j.JobName}, j.Pod.Metadata.Annotations),
	})
	meta.Labels = kmap.Union(meta.Labels, labelFor(weft.TaskLabel, j.Name), labelFor(tekton.PipelineTaskLabelKey, j.Name))
	for annotation, ttl := range map[string]time.Duration{
		weft.TTLAnnotation:              j.Config.TTLOnCompletion.Seconds(),
		children.TTLOnSuccessAnnotation: j.Config.TTLOnSuccess.Seconds(),
		children.TTLOnFailureAnnotation: j.Config.TTLOnFailure.Seconds(),
	} {
		if ttl > 0 {
			meta.Annotations[annotation] = ttl.String()
		}
	}
	return meta
}

// labelFor returns a map with one label, truncated to the maximum length, or nil if the value is not valid in a label.
func labelFor(key, value string) map[string]string {
	value = strings.TrimRight(value[:min(len(value), validation.LabelValueMaxLength)], "-_.")
	if value == "" || len(validation.IsValidLabelValue(value)) > 0 {
		return nil
	}
	return map[string]string{key: value}
}
