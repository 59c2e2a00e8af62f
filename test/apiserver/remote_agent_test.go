package apiserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	workv1 "open-cluster-management.io/api/work/v1"

	"weft.dev/weft/internal/run/remote/remotetest"
)

// agentVariable names the path of OCM's program work.
const agentVariable = "WEFT_OCM_AGENT"

// agent serves a cluster until it is stopped.
type agent func(*cluster) (stop func())

// eachAgent runs a test with the stand-in, and again with OCM's own agent.
func eachAgent(t *testing.T, test func(*fleet)) {
	t.Helper()
	t.Parallel()
	t.Run("stand-in", func(t *testing.T) { test(newFleet(t, standInAgent)) })
	t.Run("real agent", func(t *testing.T) {
		if os.Getenv(agentVariable) == "" {
			t.Skipf("%s is not set; give it the path of OCM's program work, as docs/develop/test-cluster.md says", agentVariable)
		}
		test(newFleet(t, realAgent))
	})
}

func realAgent(c *cluster) (stop func()) {
	dir := c.TempDir()
	kubeconfig := func(name string, config *rest.Config) string {
		file := filepath.Join(dir, name)
		c.must(clientcmd.WriteToFile(clientcmdapi.Config{
			Clusters: map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthority: config.CAFile, CertificateAuthorityData: config.CAData}},
			AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
				Token: config.BearerToken, ClientCertificate: config.CertFile, ClientCertificateData: config.CertData, ClientKey: config.KeyFile, ClientKeyData: config.KeyData,
			}},
			Contexts: map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}}, CurrentContext: name,
		}, file))
		return file
	}
	ports, err := freePorts(1)
	c.must(err)
	output, err := os.Create(filepath.Join(dir, "log"))
	c.must(err)
	defer output.Close()
	cmd := exec.Command(os.Getenv(agentVariable), "agent", "--spoke-cluster-name="+c.name, "--agent-id="+c.name,
		"--kubeconfig="+kubeconfig("spoke", c.remote.Config), "--namespace="+c.remote.Name,
		"--workload-source-driver=kube", "--workload-source-config="+kubeconfig("hub", adminConfig),
		"--disable-leader-election", "--listen=127.0.0.1:"+ports[0], "--status-sync-interval=1s")
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = []string{"TMPDIR=" + dir}, output, output, endWithParent()
	c.must(cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // it may have ended already
		_ = cmd.Wait()
		if text, _ := os.ReadFile(output.Name()); c.Failed() {
			c.Logf("the agent of %s said:\n%s", c.name, text[max(0, len(text)-3000):])
		}
	})
	c.Cleanup(stop)
	return stop
}

// standIn keeps the habits of OCM's agent that matter to Weft: it applies a work when it starts and when the
// spec changes, again after an error, and never once the work is complete. So a delete option counts only if an apply has seen it.
type standIn struct {
	*cluster
	applied map[types.UID]int64
}

const ownedAnnotation = "test.weft.dev/owned-by-work"

func standInAgent(c *cluster) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	a := standIn{c, map[types.UID]int64{}}
	var running sync.WaitGroup
	running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := a.syncAll(ctx); err != nil && ctx.Err() == nil {
				c.Errorf("the agent of %s: %v", c.name, err)
			}
		}, 200*time.Millisecond)
	})
	stop = func() { cancel(); running.Wait() }
	c.Cleanup(stop)
	return stop
}

func (a standIn) syncAll(ctx context.Context) error {
	list, err := a.works.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, work := range list.Items {
		if err := a.sync(ctx, &work); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s: %w", work.Name, err)
		}
	}
	return nil
}

func (a standIn) sync(ctx context.Context, work *workv1.ManifestWork) (err error) {
	manifest := &unstructured.Unstructured{}
	if err := manifest.UnmarshalJSON(work.Spec.Workload.Manifests[0].Raw); err != nil {
		return err
	}
	rules := work.Spec.ManifestConfigs[0]
	identity := workv1.ResourceIdentifier{Group: resourceOf(manifest).Group, Resource: resourceOf(manifest).Resource, Namespace: manifest.GetNamespace(), Name: manifest.GetName()}
	if rules.ResourceIdentifier != identity || rules.UpdateStrategy.Type != workv1.UpdateStrategyTypeServerSideApply {
		return fmt.Errorf("the rules %+v are not for a server-side apply of %+v", rules, identity)
	}
	if work.DeletionTimestamp != nil {
		return a.finalize(ctx, work, manifest)
	}
	if !slices.Contains(work.Finalizers, workv1.ManifestWorkFinalizer) {
		work.Finalizers = append(work.Finalizers, workv1.ManifestWorkFinalizer)
		if work, err = a.works.Update(ctx, work, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}

	before, generation := work.Status.DeepCopy(), work.Generation
	var notApplied error
	if a.applied[work.UID] != generation && !remotetest.Complete(work) {
		notApplied = a.apply(ctx, work, manifest)
		remotetest.Applied(work, notApplied)
	}
	if a.beforeRules {
		work.Spec.ManifestConfigs[0].ConditionRules = nil
	}
	live, err := a.get(ctx, manifest)
	if err == nil {
		err = remotetest.Report(work, live)
	}
	if err == nil && !equality.Semantic.DeepEqual(before, &work.Status) {
		_, err = a.works.UpdateStatus(ctx, work, metav1.UpdateOptions{})
	}
	if err == nil && notApplied == nil {
		a.applied[work.UID] = generation
	}
	return err
}

func (a standIn) apply(ctx context.Context, work *workv1.ManifestWork, manifest *unstructured.Unstructured) error {
	if option := work.Spec.DeleteOption; option == nil || option.PropagationPolicy != workv1.DeletePropagationPolicyTypeOrphan {
		if err := unstructured.SetNestedField(manifest.Object, "true", "metadata", "annotations", ownedAnnotation); err != nil {
			return err
		}
	}
	options := metav1.ApplyOptions{FieldManager: workv1.DefaultFieldManager, Force: work.Spec.ManifestConfigs[0].UpdateStrategy.ServerSideApply.Force}
	_, err := a.remote.Dynamic.Resource(resourceOf(manifest)).Namespace(manifest.GetNamespace()).Apply(ctx, manifest.GetName(), manifest, options)
	return err
}

// get gives nil for an object that does not exist.
func (a standIn) get(ctx context.Context, manifest *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live, err := a.remote.Dynamic.Resource(resourceOf(manifest)).Namespace(manifest.GetNamespace()).Get(ctx, manifest.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		err = nil
	}
	return live, err
}

// finalize lets a work go once the object that it owns is gone.
func (a standIn) finalize(ctx context.Context, work *workv1.ManifestWork, manifest *unstructured.Unstructured) error {
	live, err := a.get(ctx, manifest)
	if err != nil {
		return err
	}
	if live != nil && live.GetAnnotations()[ownedAnnotation] != "" {
		return a.remote.Dynamic.Resource(resourceOf(live)).Namespace(live.GetNamespace()).Delete(ctx, live.GetName(), metav1.DeleteOptions{})
	}
	work.Finalizers = slices.DeleteFunc(work.Finalizers, func(name string) bool { return name == workv1.ManifestWorkFinalizer })
	_, err = a.works.Update(ctx, work, metav1.UpdateOptions{})
	return err
}
