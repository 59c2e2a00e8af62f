package executor

import (
	"cmp"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// istioInject is both a label and an annotation.
const istioInject = "sidecar.istio.io/inject"

// restricted gives a copy of the spec whose containers have what upstream gives each, and the restricted
// Pod Security level demands. Nothing that it adds is the author's choice, so it is no part of a fingerprint.
func (j Job) restricted(d *draft, spec *tektonv1.TaskRunSpec) tektonv1.TaskRunSpec {
	spec = spec.DeepCopy()
	ofPod := ptr.Deref(cmp.Or(spec.PodTemplate, &pod.Template{}).SecurityContext, corev1.PodSecurityContext{})
	restrict := func(given *corev1.SecurityContext) *corev1.SecurityContext {
		security := ptr.Deref(given, corev1.SecurityContext{})
		security.AllowPrivilegeEscalation, security.Capabilities = new(false), &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
		if ofPod.SeccompProfile == nil {
			security.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
		}
		return &security
	}
	task, main := spec.TaskSpec, d.main.SecurityContext
	// An importer has only Weft's own images, which do not run as root, and the SDK has no way to say so.
	if j.Executor.Importer != nil && main == nil && ofPod.RunAsUser == nil {
		main = &corev1.SecurityContext{RunAsNonRoot: new(true)}
	}
	for i := range task.Steps {
		step := &task.Steps[i]
		// A task that says it is not root must not be refused for the steps that Weft adds.
		if main != nil && ptr.Deref(main.RunAsNonRoot, false) && !d.hasInitStep(step.Name) {
			step.SecurityContext = main.DeepCopy()
		}
		step.SecurityContext = restrict(step.SecurityContext)
	}
	for i := range task.Sidecars {
		task.Sidecars[i].SecurityContext = restrict(task.Sidecars[i].SecurityContext)
	}
	return *spec
}

func (d *draft) hasInitStep(name string) bool {
	return slices.ContainsFunc(d.before, func(step tektonv1.Step) bool { return step.Name == name })
}

// withoutIstio keeps the proxy out of a pod that has not asked for it. Kubeflow's profiles turn injection on for the whole namespace.
func withoutIstio(meta metav1.ObjectMeta) metav1.ObjectMeta {
	if !metav1.HasLabel(meta, istioInject) && !metav1.HasAnnotation(meta, istioInject) {
		metav1.SetMetaDataAnnotation(&meta, istioInject, "false")
	}
	return meta
}
