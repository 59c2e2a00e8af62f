package e2e

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/test/harness"
)

// keepFinalizer keeps a deleted pod. If Tekton first looks after a pod has gone, it makes another, and no attempt fails.
const keepFinalizer = "test.weft.dev/hold"

func setPodFinalizers(ctx context.Context, ns *harness.Namespace, pod, list string) error {
	patch := []byte(`{"metadata": {"finalizers": ` + list + `}}`)
	_, err := ns.Kube.CoreV1().Pods(ns.Name).Patch(ctx, pod, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// keepPod sets keepFinalizer until the test ends.
func keepPod(t *testing.T, ns *harness.Namespace, pod *corev1.Pod) {
	t.Helper()
	ns.Check(setPodFinalizers(t.Context(), ns, pod.Name, `["`+keepFinalizer+`"]`))
	t.Cleanup(func() { ns.Check(setPodFinalizers(context.WithoutCancel(t.Context()), ns, pod.Name, "null")) })
}

// evict does what kubectl drain does.
func evict(t *testing.T, ns *harness.Namespace, pod *corev1.Pod) {
	t.Helper()
	keepPod(t, ns, pod)
	ns.Check(ns.Kube.CoreV1().Pods(ns.Name).EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}))
}

// collectPod does what Kubernetes does to a pod whose node is gone.
func collectPod(t *testing.T, ns *harness.Namespace, pod *corev1.Pod) {
	t.Helper()
	keepPod(t, ns, pod)
	writeStatus(t, ns, pod.Name, nodeIsGone)
	ns.Check(ns.Kube.CoreV1().Pods(ns.Name).Delete(t.Context(), pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
}

func cancelTaskRun(t *testing.T, ns *harness.Namespace, pod *corev1.Pod) {
	t.Helper()
	_, err := ns.Tekton.TektonV1().TaskRuns(ns.Name).Patch(t.Context(), pod.Labels[tekton.TaskRunLabelKey], types.MergePatchType,
		[]byte(`{"spec": {"status": "TaskRunCancelled"}}`), metav1.PatchOptions{})
	ns.Check(err)
}

func enforceBaselineSecurity(t *testing.T, ns *harness.Namespace) {
	t.Helper()
	_, err := ns.Kube.CoreV1().Namespaces().Patch(t.Context(), ns.Name, types.MergePatchType,
		[]byte(`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}}`), metav1.PatchOptions{})
	ns.Check(err)
	waitRefusal(ns, document("v1", "Pod", "probe", "{hostNetwork: true, containers: [{name: probe, image: busybox}]}"), "violates PodSecurity")
}

// waitRefusal waits until the API server would refuse an object with that message.
func waitRefusal(ns *harness.Namespace, object, message string) {
	objects, err := harness.Parse(object)
	ns.Check(err)
	ns.Eventually("the refusal "+message, func() (bool, error) {
		err := ns.DryRun(objects...)
		return err != nil && strings.Contains(err.Error(), message), nil
	})
}

// enforce has the API server refuse, in this namespace, what matches the rule and fails the expression.
func enforce(t *testing.T, ns *harness.Namespace, rule, expression, message string) {
	t.Helper()
	const version = "admissionregistration.k8s.io/v1"
	t.Cleanup(func() {
		ctx, admission := context.WithoutCancel(t.Context()), ns.Kube.AdmissionregistrationV1()
		ns.Check(admission.ValidatingAdmissionPolicyBindings().Delete(ctx, ns.Name, metav1.DeleteOptions{}))
		ns.Check(admission.ValidatingAdmissionPolicies().Delete(ctx, ns.Name, metav1.DeleteOptions{}))
	})
	ns.Apply(document(version, "ValidatingAdmissionPolicy", ns.Name, fmt.Sprintf(`
matchConstraints:
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
  resourceRules: [{apiVersions: ["*"], %s}]
validations: [{expression: %q, message: %q}]`, ns.Name, rule, expression, message)) +
		document(version, "ValidatingAdmissionPolicyBinding", ns.Name, "{policyName: "+ns.Name+", validationActions: [Deny]}"))
}

// Tekton stops a sidecar by changing its image.
func refuseImageChanges(t *testing.T, ns *harness.Namespace) {
	t.Helper()
	const message = "images may not change"
	enforce(t, ns, `apiGroups: [""], resources: [pods], operations: [CREATE, UPDATE]`,
		"oldObject == null ? object.metadata.name != 'probe' : object.spec.containers.map(c, c.image) == oldObject.spec.containers.map(c, c.image)", message)
	waitRefusal(ns, document("v1", "Pod", "probe", "containers: [{name: probe, image: busybox}]"), message)
}

// Tekton checks what a resolver has fetched by creating it in a dry run.
func refuseFetchedStepAction(t *testing.T, ns *harness.Namespace) {
	t.Helper()
	const message, spec = "StepActions are not allowed", `{image: busybox, command: ["true"]}`
	ns.Apply(document("tekton.dev/v1beta1", "StepAction", "action", spec))
	enforce(t, ns, "apiGroups: [tekton.dev], resources: [stepactions], operations: [CREATE]", "false", message)
	waitRefusal(ns, document("tekton.dev/v1beta1", "StepAction", "probe", spec), message)
}

func requireSignatures(t *testing.T, ns *harness.Namespace) {
	t.Helper()
	key, _, err := ed25519.GenerateKey(nil)
	ns.Check(err)
	encoded, err := x509.MarshalPKIXPublicKey(key)
	ns.Check(err)
	ns.Apply(document("tekton.dev/v1alpha1", "VerificationPolicy", "signed", fmt.Sprintf(`
resources: [{pattern: ".*"}]
authorities: [{name: release, key: {data: %q}}]`, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: encoded}))))
}

// With results-from: sidecar-logs, Tekton needs a right that its release does not grant.
func letTektonReadLogs(_ *testing.T, ns *harness.Namespace) {
	ns.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: read-logs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: tekton-pipelines-controller, namespace: tekton-pipelines}]`)
}
