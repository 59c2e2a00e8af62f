package compat

import (
	"fmt"
	"net"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/kind/keptn"
	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
	"weft.dev/weft/test/harness"
)

// keptnWorld is a namespace with ways to define, run and read Keptn's tasks.
type keptnWorld struct {
	*harness.Namespace
	t *testing.T
}

func newKeptnWorld(t *testing.T) keptnWorld {
	t.Helper()
	return keptnWorld{harness.Cluster(t).NewNamespace(t), t}
}

// shared is the namespace that every run falls back to. Name what you put there after the test's own, and it is deleted.
func (w keptnWorld) shared() keptnWorld {
	w.t.Helper()
	shared := w.For(w.t)
	shared.Name = keptn.Config.In(config.Defaults()).Namespace
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: shared.Name}}
	if _, err := w.Kube.CoreV1().Namespaces().Create(w.t.Context(), namespace, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		w.Check(err)
	}
	return keptnWorld{shared, w.t}
}

func keptnDefinition(version, name, spec string) string {
	return fmt.Sprintf("{apiVersion: lifecycle.keptn.sh/%s, kind: KeptnTaskDefinition, metadata: {name: %s}, spec: %s}", version, name, spec)
}

func (w keptnWorld) define(name, spec string) {
	w.t.Helper()
	w.Apply("---\n" + keptnDefinition("v1", name, spec))
}

// start runs a definition, as a CustomRun of the same name.
func (w keptnWorld) start(name, params string) {
	w.t.Helper()
	w.Apply(fmt.Sprintf(`
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: %[1]s}
spec:
  customRef: {apiVersion: lifecycle.keptn.sh/v1, kind: KeptnTaskDefinition, name: %[1]s}
  params: [%s]`, name, params))
}

// firstAttempt waits for a run's first TaskRun to end, and gives it with what its step printed.
func (w keptnWorld) firstAttempt(run string) (attempt harness.Child, printed string) {
	w.t.Helper()
	w.Eventually("the first attempt of "+run, func() (bool, error) {
		status := w.CustomRun(run).Status
		for _, attempts := range w.Children(run) {
			attempt = attempts[0]
		}
		if state := harness.StateOf(&status); state.Done() && !attempt.State.Done() {
			return false, fmt.Errorf("the run ended first: %s", state)
		}
		return attempt.State.Done(), nil
	})
	log, err := w.Kube.CoreV1().Pods(w.Name).GetLogs(attempt.TaskRun.Status.PodName, &corev1.PodLogOptions{}).DoRaw(w.t.Context())
	w.Check(err)
	return attempt, string(log)
}

func (w keptnWorld) expectPrinted(run, want string) {
	w.t.Helper()
	if _, got := w.firstAttempt(run); strings.TrimSpace(got) != want {
		w.t.Fatalf("%s printed %q; want %q", run, got, want)
	}
	w.SucceededCustomRun(run)
}

func (w keptnWorld) expectFailure(run, reason, message string) {
	w.t.Helper()
	if got := harness.StateOf(&w.FinishedCustomRun(run).Status); !got.Failed() || got.Reason != w.TaskRunReason(reason) || !strings.Contains(got.Message, message) {
		w.t.Errorf("%s ended with %s; want %s and %q", run, got, reason, message)
	}
}

func (w keptnWorld) awaitStatus(name, configMap string) {
	w.t.Helper()
	w.Eventually(fmt.Sprintf("the status of %s to name ConfigMap %q", name, configMap), func() (bool, error) {
		definition, err := w.Dynamic.Resource(keptnv1.Resource).Namespace(w.Name).Get(w.t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		got, _, err := unstructured.NestedString(definition.Object, "status", "function", "configMap")
		return got == configMap, err
	})
}

// awaitCode waits for a ConfigMap to hold code or, given none, to be gone.
func (w keptnWorld) awaitCode(name, code string) (configMap *corev1.ConfigMap) {
	w.t.Helper()
	w.Eventually(fmt.Sprintf("ConfigMap %s to hold %q", name, code), func() (_ bool, err error) {
		configMap, err = w.Kube.CoreV1().ConfigMaps(w.Name).Get(w.t.Context(), name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return code == "", nil
		}
		return code != "" && configMap.Data["code"] == code, err
	})
	return configMap
}

func (w keptnWorld) awaitWarning(definition, text string) {
	w.t.Helper()
	w.Eventually("a warning that says "+text, func() (bool, error) {
		events, err := w.Kube.CoreV1().Events(w.Name).List(w.t.Context(), metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.name=" + definition})
		return err == nil && strings.Contains(events.String(), text), err
	})
}

// serve starts a web server in the cluster for files, given as a YAML mapping, and gives its URL.
func (w keptnWorld) serve(files string) string {
	w.t.Helper()
	w.Apply(`
apiVersion: v1
kind: ConfigMap
metadata: {name: files}
data: ` + files + `
---
apiVersion: v1
kind: Pod
metadata: {name: server}
spec:
  terminationGracePeriodSeconds: 0
  volumes: [{name: files, configMap: {name: files}}]
  containers:
    - name: server
      image: busybox
      command: [busybox, httpd, -f, -p, "8080", -h, /files]
      volumeMounts: [{name: files, mountPath: /files}]
      readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}`)
	var pod *corev1.Pod
	w.Eventually("the web server", func() (_ bool, err error) {
		pod, err = w.Kube.CoreV1().Pods(w.Name).Get(w.t.Context(), "server", metav1.GetOptions{})
		return err == nil && pod.Status.PodIP != "" && len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].Ready, err
	})
	return "http://" + net.JoinHostPort(pod.Status.PodIP, "8080")
}
