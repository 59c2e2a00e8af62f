package keptn

import (
	"cmp"
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/kmeta"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/plan"
	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
)

func (t task) child() plan.Body {
	if t.chain[0].Container != nil {
		return children.WithEntrypoint(t.source, t.runSpec(t.containerTask()), func(spec tektonv1.TaskRunSpec) plan.Body {
			stable := t.withoutTraceparent().containerTask()
			step, resolved := &stable.Steps[0], spec.TaskSpec.Steps[0]
			step.Command, step.Args = resolved.Command, resolved.Args
			return t.reusable(t.taskRun(spec.TaskSpec), stable)
		})
	}
	configMap := kmeta.ChildName(t.source.Name, "-code-"+fingerprint.Hash([]string{string(t.source.UID), t.code})[:10])
	child := t.taskRun(t.scriptTask(configMap))
	if t.code != "" {
		// The run copies the code to its own ConfigMap. So an edit does not affect a later attempt, and code from the shared
		// namespace can be mounted in this one.
		child.Needs = []plan.Need{plan.SharedObject{Object: &corev1.ConfigMap{
			ObjectMeta: children.Owned(t.source, configMap), Immutable: new(true), Data: map[string]string{keptnv1.CodeKey: t.code},
		}}}
	}
	return t.reusable(child, t.withoutTraceparent().scriptTask(fingerprint.Hash(t.code)))
}

// reusable lets an earlier success replace the child. The fingerprint is taken from stable: a form of the child's spec that
// depends on the code, but not on what differs in every run, such as the traceparent or the ConfigMap's name.
func (t task) reusable(child plan.Child, stable *tektonv1.TaskSpec) plan.Body {
	return fingerprint.Offer(t.source, t.taskRun(stable), nil, plan.Reusable{Then: children.Inherit(t.source, child, children.Options{FromContainer: true})})
}

func (t task) withoutTraceparent() task {
	t.inputs.traceparent = ""
	return t
}

func (t task) runSpec(taskSpec *tektonv1.TaskSpec) tektonv1.TaskRunSpec {
	own := t.chain[0]
	return tektonv1.TaskRunSpec{
		TaskSpec:           taskSpec.DeepCopy(),
		ServiceAccountName: cmp.Or(own.ServiceAccount.Name, t.source.Spec.ServiceAccountName),
		PodTemplate:        t.podTemplate(),
		Timeout:            &metav1.Duration{Duration: taskRunTimeout(timeoutOf(own.Spec))},
	}
}

func (t task) taskRun(taskSpec *tektonv1.TaskSpec) plan.Child {
	own, ttl := t.chain[0], defaultTTL
	if seconds := own.TTLSecondsAfterFinished; seconds != nil {
		ttl = time.Duration(*seconds) * time.Second
	}
	return plan.Child{Kind: children.TaskRun, Build: func(attempt plan.Attempt) (plan.Object, error) {
		run := &tektonv1.TaskRun{ObjectMeta: children.Meta(t.source, attempt, own.metadata), Spec: t.runSpec(taskSpec)}
		children.ExpireAfter(&run.ObjectMeta, ttl)
		return run, nil
	}}
}

// taskRunTimeout returns the TaskRun's own timeout, which matters only while Weft's controller is down. It is a minute longer
// than the group's, so that normally the group times out first.
func taskRunTimeout(timeout time.Duration) time.Duration {
	if timeout == 0 {
		return 0
	}
	return timeout + time.Minute
}

func (t task) podTemplate() *pod.Template {
	own, template := t.chain[0], t.source.PodTemplate.DeepCopy()
	automount := own.AutomountServiceAccountToken.Type
	if automount == nil && len(own.ImagePullSecrets) == 0 {
		return template
	}
	template = cmp.Or(template, &pod.Template{})
	template.AutomountServiceAccountToken = cmp.Or(automount, template.AutomountServiceAccountToken)
	for _, secret := range own.ImagePullSecrets {
		if !slices.Contains(template.ImagePullSecrets, secret) {
			template.ImagePullSecrets = append(template.ImagePullSecrets, secret)
		}
	}
	return template
}
