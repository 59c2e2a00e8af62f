// Package apiserver tests the real controller against a bare etcd and kube-apiserver, with faults
// and races. Tekton's controller does not run there, so the tests finish the children themselves.
package apiserver

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"knative.dev/pkg/system"

	"weft.dev/weft/test/harness"
)

const (
	systemNamespace = "weft-system"
	// patience bounds every wait. Only a failing test uses it up.
	patience = 90 * time.Second
	// coreManifests are Weft's namespace, RBAC and CRDs.
	coreManifests = "../../config/[123]*.yaml"
)

// adminConfig may do anything, and controllerConfig what config/ grants. Both are nil without WEFT_BIN.
var adminConfig, controllerConfig *rest.Config

func TestMain(m *testing.M) {
	// The tests mostly wait, so more can run than there are cores. The command line still wins.
	if err := errors.Join(flag.Set("test.parallel", "10"), os.Setenv(system.NamespaceEnvKey, systemNamespace)); err != nil {
		log.Fatal(err)
	}
	// A cached task has its image looked up, and no test may reach a public registry.
	remote.DefaultTransport = &http.Transport{Proxy: func(request *http.Request) (*url.URL, error) {
		if !net.ParseIP(request.URL.Hostname()).IsLoopback() {
			return nil, errors.New("only a local registry may be asked")
		}
		return nil, nil
	}}
	bin := os.Getenv("WEFT_BIN")
	if bin == "" {
		m.Run()
		return
	}
	s := &server{bin: bin}
	if err := s.start(coreManifests); err != nil {
		s.stop()
		log.Fatal(err)
	}
	defer s.stop()
	defer spokeServer.stop()
	hubServer, adminConfig, controllerConfig = s, s.admin, s.controller
	m.Run()
}

// needPrograms skips a test under a plain "go test", which is not told where etcd and kube-apiserver are.
func needPrograms(t *testing.T) {
	t.Helper()
	if adminConfig == nil {
		t.Skip("WEFT_BIN is not set; run make test-apiserver")
	}
}

// newServer starts an API server that only one test uses.
func newServer(t *testing.T, globs ...string) *server {
	t.Helper()
	s := &server{bin: os.Getenv("WEFT_BIN")}
	t.Cleanup(s.stop)
	if err := s.start(globs...); err != nil {
		t.Fatal(err)
	}
	return s
}

type server struct {
	bin, dir string
	daemons  []*exec.Cmd

	admin, controller *rest.Config
}

// start gives the server Tekton's CRDs, and the files that match some globs.
func (s *server) start(globs ...string) (err error) {
	tekton, err := moduleDir("github.com/tektoncd/pipeline")
	if err != nil {
		return err
	}
	for _, kind := range []string{"customrun", "task", "taskrun", "pipeline", "pipelinerun"} {
		globs = append(globs, filepath.Join(tekton, "config", "300-crds", "300-"+kind+".yaml"))
	}
	if s.dir, err = os.MkdirTemp("", "weft-apiserver-"); err != nil {
		return err
	}
	ports, err := freePorts(3)
	if err != nil {
		return err
	}
	etcd, peer := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1]
	cert, key := filepath.Join(s.dir, "apiserver.crt"), filepath.Join(s.dir, "apiserver.key")
	config := func() *rest.Config {
		return &rest.Config{
			Host: "https://127.0.0.1:" + ports[2], BearerToken: rand.Text(), QPS: -1,
			TLSClientConfig: rest.TLSClientConfig{CAFile: cert}, WarningHandler: rest.NoWarnings{},
		}
	}
	s.admin, s.controller = config(), config()
	tokens := fmt.Sprintf("%s,admin,admin,system:masters\n%s,system:serviceaccount:%s:weft-controller,controller\n",
		s.admin.BearerToken, s.controller.BearerToken, systemNamespace)

	err = errors.Join(
		os.WriteFile(filepath.Join(s.dir, "tokens.csv"), []byte(tokens), 0o600),
		writeServingCertificate(cert, key),
		s.daemon("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--log-level=error",
			"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
			"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer),
		s.daemon("kube-apiserver", "--etcd-servers="+etcd, "--bind-address=127.0.0.1", "--secure-port="+ports[2],
			"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
			"--tls-cert-file="+cert, "--tls-private-key-file="+key, "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
			"--service-account-issuer=test", "--service-account-key-file="+cert, "--service-account-signing-key-file="+key,
			"--disable-admission-plugins=ServiceAccount", "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
			"--enable-priority-and-fairness=false"),
	)
	if err == nil {
		err = s.install(globs...)
	}
	if err != nil {
		output, _ := os.ReadFile(filepath.Join(s.dir, "log")) // absent if nothing started
		return fmt.Errorf("starting the API server: %w\n%s", err, output[max(0, len(output)-4000):])
	}
	return nil
}

func (s *server) daemon(name string, args ...string) error {
	output, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := exec.Command(filepath.Join(s.bin, name), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = s.dir, output, output, endWithParent()
	if err := cmd.Start(); err != nil {
		return err
	}
	s.daemons = append(s.daemons, cmd)
	return nil
}

func (s *server) stop() {
	for _, cmd := range slices.Backward(s.daemons) {
		_ = cmd.Process.Kill() // it may have ended already
		_ = cmd.Wait()
	}
	_ = os.RemoveAll(s.dir)
}

func freePorts(count int) ([]string, error) {
	var ports []string
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held until all are chosen, so that they differ
		ports = append(ports, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

func writeServingCertificate(certFile, keyFile string) error {
	cert, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	return errors.Join(err, os.WriteFile(certFile, cert, 0o600), os.WriteFile(keyFile, key, 0o600))
}

// install applies CRDs and RBAC, and waits until the controller can use them.
func (s *server) install(globs ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	retry := func(try func() error) (last error) {
		_ = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (bool, error) {
			last = try()
			return last == nil, nil
		})
		return last
	}
	objects, err := manifests(globs...)
	if err != nil {
		return err
	}
	health := kubernetes.NewForConfigOrDie(s.admin).RESTClient()
	if err := retry(func() error { return health.Get().AbsPath("/readyz").Do(ctx).Error() }); err != nil {
		return err
	}

	admin, controller := dynamic.NewForConfigOrDie(s.admin), dynamic.NewForConfigOrDie(s.controller)
	var served []schema.GroupVersionResource
	for _, object := range objects {
		if object.GetKind() == "CustomResourceDefinition" {
			served = append(served, keepStoredVersion(object))
		}
		if _, err := admin.Resource(resourceOf(object)).Namespace(object.GetNamespace()).Create(ctx, object, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("creating %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	for _, resource := range served {
		client := admin
		if resource.Resource == "journals" || resource.Resource == "manifestworks" {
			client = controller // shows that its role has taken effect
		}
		if err := retry(func() error { _, err := client.Resource(resource).List(ctx, metav1.ListOptions{}); return err }); err != nil {
			return err
		}
	}
	return nil
}

func moduleDir(module string) (string, error) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return "", fmt.Errorf("finding the module %s: %w", module, err)
	}
	return strings.TrimSpace(string(dir)), nil
}

func manifests(globs ...string) ([]*unstructured.Unstructured, error) {
	var files []string
	for _, glob := range globs {
		matches, _ := filepath.Glob(glob) // a bad pattern matches nothing
		if len(matches) == 0 {
			return nil, fmt.Errorf("no file matches %s", glob)
		}
		files = append(files, matches...)
	}
	var objects []*unstructured.Unstructured
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		decoded, err := harness.Parse(string(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		objects = append(objects, decoded...)
	}
	return objects, nil
}

func resourceOf(object *unstructured.Unstructured) schema.GroupVersionResource {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return resource
}

// keepStoredVersion drops a CRD's other versions, which would need Tekton's conversion webhook.
func keepStoredVersion(crd *unstructured.Unstructured) schema.GroupVersionResource {
	spec := crd.Object["spec"].(map[string]any)
	stored := slices.DeleteFunc(spec["versions"].([]any), func(version any) bool { return version.(map[string]any)["storage"] != true })
	spec["versions"] = stored
	delete(spec, "conversion")
	return schema.ParseGroupResource(crd.GetName()).WithVersion(stored[0].(map[string]any)["name"].(string))
}
