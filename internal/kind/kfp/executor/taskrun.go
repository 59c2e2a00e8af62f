package executor

import (
	"cmp"
	"strings"
	"time"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"knative.dev/pkg/kmap"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// What upstream puts on every pod, and components read through fieldPathAsEnv.
const (
	runIDLabel        = "pipeline/runid"
	runNameAnnotation = "pipelines.kubeflow.org/run_name"
)

func (j Job) child(d *draft, volumes storage, task *tektonv1.TaskSpec) plan.Body {
	task.Volumes, task.Sidecars = d.volumes, d.sidecars
	j.limitSteps(task.Steps)
	spec := &tektonv1.TaskRunSpec{
		TaskSpec:           task,
		ServiceAccountName: j.Source.Spec.ServiceAccountName,
		PodTemplate:        j.podTemplate(d, volumes),
		// Zero is none, where Tekton's default is an hour.
		Timeout: &metav1.Duration{},
	}
	child := plan.Child{Kind: children.TaskRun, Needs: volumes.needs, Build: func(attempt plan.Attempt) (plan.Object, error) {
		return &tektonv1.TaskRun{ObjectMeta: withoutIstio(j.meta(attempt)), Spec: j.restricted(d, spec)}, nil
	}}
	return j.offer(d, volumes, child)
}

// podTemplate has a new volume given to a group of the pod's, so that an image that is not root can write there.
// The kubelet would do that to every claim, so a pod that mounts one of the user's own is left alone.
func (j Job) podTemplate(d *draft, volumes storage) *pod.Template {
	template, group := d.templateOver(j.Source.PodTemplate), Config.In(j.Source.Settings).FSGroup
	if len(volumes.claims) > 0 && group > 0 && len(j.Pod.Claims) == 0 {
		security := cmp.Or(template.SecurityContext, &corev1.PodSecurityContext{})
		if security.FSGroup == nil {
			security.FSGroup, security.FSGroupChangePolicy = new(int64(group)), new(corev1.FSGroupChangeOnRootMismatch)
		}
		template.SecurityContext = security
	}
	if template.Equals(&pod.Template{}) {
		return nil
	}
	return template
}

func (j Job) meta(attempt plan.Attempt) metav1.ObjectMeta {
	meta := children.Meta(j.Source, attempt, children.Metadata{
		Labels:      kmap.Union(labelled(runIDLabel, j.JobUID), j.Pod.Metadata.Labels),
		Annotations: kmap.Union(map[string]string{runNameAnnotation: j.JobName}, j.Pod.Metadata.Annotations),
	})
	meta.Labels = kmap.Union(meta.Labels, labelled(weft.TaskLabel, j.Name), labelled(tekton.PipelineTaskLabelKey, j.Name))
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

// labelled cuts a value to a label's length, and leaves out one that no label can hold.
func labelled(key, value string) map[string]string {
	value = strings.TrimRight(value[:min(len(value), validation.LabelValueMaxLength)], "-_.")
	if value == "" || len(validation.IsValidLabelValue(value)) > 0 {
		return nil
	}
	return map[string]string{key: value}
}
