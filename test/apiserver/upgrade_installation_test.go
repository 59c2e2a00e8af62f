package apiserver

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/system"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/test/harness"
)

// installation is an API server of its own, on which releases are installed in turn.
type installation struct {
	*harness.Clients
	t      *testing.T
	server *server
}

func newInstallation(t *testing.T) *installation {
	t.Helper()
	i := &installation{t: t, server: newServer(t)}
	var err error
	i.Clients, err = harness.NewClients(i.server.admin)
	i.must(err)
	ocm, err := moduleDir(ocmModule)
	i.must(err)
	i.applyFiles(filepath.Join(ocm, "work/v1/*_manifestworks.crd.yaml"), filepath.Join(ocm, "cluster/v1beta1/*_placementdecisions.crd.yaml"))
	return i
}

func (i *installation) must(err error) {
	i.t.Helper()
	if err != nil {
		i.t.Fatal(err)
	}
}

// await polls until nothing is lacking.
func (i *installation) await(lacks func() string) {
	i.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(500 * time.Millisecond) {
		lacking := lacks()
		if lacking == "" {
			return
		}
		if time.Now().After(deadline) {
			i.t.Fatalf("gave up waiting: %s", lacking)
		}
	}
}

// apply installs a release's config/ over what is there. Its Deployments are stored, but start no pod.
func (i *installation) apply(release string) {
	i.t.Helper()
	i.applyFiles(filepath.Join(release, "config/*.yaml"), filepath.Join(release, "config/compat/*/*.yaml"))
}

func (i *installation) applyFiles(globs ...string) {
	i.t.Helper()
	objects, err := manifests(globs...)
	i.must(err)
	ctx := i.t.Context()
	var served []schema.GroupVersionResource
	for _, object := range objects {
		options := metav1.ApplyOptions{FieldManager: "installer"}
		switch object.GetKind() {
		case "MutatingWebhookConfiguration":
			options.DryRun = []string{metav1.DryRunAll} // no webhook runs here
		case "CustomResourceDefinition":
			served = append(served, keepStoredVersion(object.DeepCopy()))
		}
		if _, err := i.Dynamic.Resource(resourceOf(object)).Namespace(object.GetNamespace()).Apply(ctx, object.GetName(), object, options); err != nil {
			i.t.Fatalf("applying %s %s: %v", object.GetKind(), object.GetName(), err)
		}
	}
	i.await(func() string {
		for _, resource := range served {
			if _, err := i.Dynamic.Resource(resource).List(ctx, metav1.ListOptions{}); err != nil {
				return err.Error()
			}
		}
		return ""
	})
}

// configure edits config-defaults, as an operator would.
func (i *installation) configure(settings map[string]string) {
	i.t.Helper()
	patch, err := json.Marshal(corev1.ConfigMap{Data: settings})
	i.must(err)
	_, err = i.Kube.CoreV1().ConfigMaps(systemNamespace).Patch(i.t.Context(), config.MapName, types.MergePatchType, patch, metav1.PatchOptions{})
	i.must(err)
}

// startController runs a release's controller as a process, with the rights of its service account.
func (i *installation) startController(release string) (stop func()) {
	i.t.Helper()
	// Knative serves its probes on a fixed port, so two controllers cannot overlap on one host.
	probes, err := net.Listen("tcp", fmt.Sprint(":", injection.HealthCheckDefaultPort))
	if err != nil {
		i.t.Fatalf("the controller needs the port of its probes: %v", err)
	}
	i.must(probes.Close())

	dir, access := i.t.TempDir(), i.server.controller
	kubeconfig := filepath.Join(dir, "kubeconfig")
	i.must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: access.Host, CertificateAuthority: access.CAFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: access.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, kubeconfig))
	log, err := os.Create(filepath.Join(dir, "log"))
	i.must(err)
	defer log.Close()

	controller := exec.Command(filepath.Join(release, "controller"), "--kubeconfig", kubeconfig)
	controller.Env = []string{system.NamespaceEnvKey + "=" + systemNamespace, "KUBERNETES_MIN_VERSION=1.30.0", "KUBE_API_QPS=200", "KUBE_API_BURST=400"}
	controller.Stdout, controller.Stderr, controller.SysProcAttr = log, log, endWithParent()
	i.must(controller.Start())
	stop = sync.OnceFunc(func() {
		_ = controller.Process.Signal(syscall.SIGTERM) // Wait tells if it has ended already
		if err := controller.Wait(); err != nil {
			i.t.Errorf("the controller of %s ended badly: %v", filepath.Base(release), err)
		}
	})
	i.t.Cleanup(func() {
		if stop(); i.t.Failed() {
			output, _ := os.ReadFile(log.Name())
			lines := slices.DeleteFunc(strings.Split(string(output), "\n"), func(line string) bool { return strings.Contains(line, `"severity":"INFO"`) })
			i.t.Logf("the last warnings of %s:\n%s", filepath.Base(release), strings.Join(lines[max(0, len(lines)-10):], "\n"))
		}
	})
	return stop
}

// awaitLeader runs a small Graph to its end. A controller that does so has been through the older runs too.
func (i *installation) awaitLeader() {
	i.t.Helper()
	probe := parseObjects(i.t, `
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: probe}
spec:
  customSpec: {apiVersion: weft.dev/v1alpha1, kind: Graph, spec: {tasks: [{name: nap, wait: {duration: 1s}}]}}`)[0]
	i.put(metav1.NamespaceDefault, probe)
	i.await(func() string {
		run, err := i.Tekton.TektonV1beta1().CustomRuns(metav1.NamespaceDefault).Get(i.t.Context(), probe.GetName(), metav1.GetOptions{})
		if i.must(err); !run.IsSuccessful() {
			return "the new controller has not finished a new run"
		}
		return ""
	})
}

// put applies an object, and its status if it has one.
func (i *installation) put(namespace string, object *unstructured.Unstructured) *unstructured.Unstructured {
	i.t.Helper()
	if object.GetKind() == "Namespace" {
		namespace = ""
	}
	client, options := i.Dynamic.Resource(resourceOf(object)).Namespace(namespace), metav1.ApplyOptions{FieldManager: "user"}
	stored, err := client.Apply(i.t.Context(), object.GetName(), object, options)
	if _, hasStatus := object.Object["status"]; hasStatus && err == nil {
		stored, err = client.ApplyStatus(i.t.Context(), object.GetName(), object, options)
	}
	if err != nil {
		i.t.Fatalf("applying %s %s/%s: %v", object.GetKind(), namespace, object.GetName(), err)
	}
	return stored
}
