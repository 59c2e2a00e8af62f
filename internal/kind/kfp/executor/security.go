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

// withRestrictedSecurity returns a copy of the spec with the security context that Kubeflow sets on each container, and that the
// restricted Pod Security level requires. The author did not choose these settings, so they are not part of the fingerprint.
func (j Job) withRestrictedSecurity(b *podBuilder, spec *tektonv1.TaskRunSpec) tektonv1.TaskRunSpec {
	spec = spec.DeepCopy()
	podSecurity := ptr.Deref(cmp.Or(spec.PodTemplate, &pod.Template{}).SecurityContext, corev1.PodSecurityContext{})
	restrict := func(given *corev1.SecurityContext) *corev1.SecurityContext {
		security := ptr.Deref(given, corev1.SecurityContext{})
		security.AllowPrivilegeEscalation, security.Capabilities = new(false), &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
		if podSecurity.SeccompProfile == nil {
			security.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
		}
		return &security
	}
	task, main := spec.TaskSpec, b.main.SecurityContext
	// An importer runs only Weft's own images, which are not root, but the SDK cannot set runAsNonRoot on an importer.
	if j.Executor.Importer != nil && main == nil && podSecurity.RunAsUser == nil {
		main = &corev1.SecurityContext{RunAsNonRoot: new(true)}
	}
	for i := range task.Steps {
		step := &task.Steps[i]
		// If the task sets runAsNonRoot, copy its context to the steps that Weft adds, or Pod Security would reject the pod
		// because of them.
		if main != nil && ptr.Deref(main.RunAsNonRoot, false) && !b.hasInitStep(step.Name) {
			step.SecurityContext = main.DeepCopy()
		}
		step.SecurityContext = restrict(step.SecurityContext)
	}
	for i := range task.Sidecars {
		task.Sidecars[i].SecurityContext = restrict(task.Sidecars[i].SecurityContext)
	}
	return *spec
}

func (b *podBuilder) hasInitStep(name string) bool {
	return slices.ContainsFunc(b.initSteps, func(step tektonv1.Step) bool { return step.Name == name })
}

// withoutIstio turns off Istio's sidecar injection, unless the pod sets that label or annotation itself. Kubeflow's profiles turn
// injection on for the whole namespace.
func withoutIstio(meta metav1.ObjectMeta) metav1.ObjectMeta {
	if !metav1.HasLabel(meta, istioInject) && !metav1.HasAnnotation(meta, istioInject) {
		metav1.SetMetaDataAnnotation(&meta, istioInject, "false")
	}
	return meta
}
