package bench

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/test/harness"
	"weft.dev/weft/test/pidnamespace"
)

const (
	stateVariable = "WEFT_BENCH_CLUSTER"
	// The rate limits of every side, which are those of Weft's and Tekton's controllers on the test cluster.
	qps, burst = 500, 1000
)

// controller is a Deployment with one replica.
type controller struct{ namespace, name, selector string }

var (
	weftController   = controller{"weft-system", "weft-controller", "app.kubernetes.io/component=controller"}
	tektonController = controller{"tekton-pipelines", "tekton-pipelines-controller", "app=tekton-pipelines-controller"}
)

var crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// cluster is the test cluster, whose processes can be measured.
type cluster struct {
	*harness.Clients
	b         *testing.B
	processes pidnamespace.Namespace
}

func connect(b *testing.B) *cluster {
	b.Helper()
	state := os.Getenv(stateVariable)
	if state == "" {
		b.Skipf("%s is not set; make bench sets it", stateVariable)
	}
	processes, err := pidnamespace.Open(state)
	must(b, err)
	return &cluster{Clients: harness.Cluster(b), b: b, processes: processes}
}

// newNamespace holds the Task that every node runs. It is deleted only after the benchmark, which that would disturb.
func (c *cluster) newNamespace() *harness.Namespace {
	ns := c.NewNamespace(c.b)
	ns.Timeout = time.Hour
	ns.Apply("{apiVersion: tekton.dev/v1, kind: Task, metadata: {name: instant}, spec: " + instantTask + "}")
	return ns
}

func (c *cluster) await(what string, holds func() bool) {
	c.b.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.b.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (c *cluster) pods(of controller) []corev1.Pod {
	pods, err := c.Kube.CoreV1().Pods(of.namespace).List(c.b.Context(), metav1.ListOptions{LabelSelector: of.selector})
	must(c.b, err)
	return pods.Items
}

// awaitPods waits until a controller has so many pods, all of them ready.
func (c *cluster) awaitPods(of controller, count int) (pods []corev1.Pod) {
	c.await(fmt.Sprint(count, " pods of ", of.name), func() bool {
		pods = c.pods(of)
		for _, pod := range pods {
			if statuses := pod.Status.ContainerStatuses; pod.DeletionTimestamp != nil || len(statuses) == 0 || !statuses[0].Ready {
				return false
			}
		}
		return len(pods) == count
	})
	return pods
}

// suspend ends a controller until the benchmark does.
func (c *cluster) suspend(d controller) {
	scale := func(ctx context.Context, replicas int) {
		patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas)
		_, err := c.Kube.AppsV1().Deployments(d.namespace).Patch(ctx, d.name, types.MergePatchType, patch, metav1.PatchOptions{})
		must(c.b, err)
	}
	scale(c.b.Context(), 0)
	c.b.Cleanup(func() { scale(context.Background(), 1) })
	c.awaitPods(d, 0)
}

// restartWeft gives a new process, which has read its settings and has no peak memory yet.
func (c *cluster) restartWeft() {
	d := weftController
	must(c.b, c.Kube.CoreV1().Pods(d.namespace).DeleteCollection(c.b.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: d.selector}))
	c.awaitLeader()
}

// awaitLeader waits until Weft's one pod holds the lease on runs, and gives when it gained it.
func (c *cluster) awaitLeader() (since time.Time) {
	pod := c.awaitPods(weftController, 1)[0]
	c.await("Weft to lead", func() bool {
		lease, err := c.Kube.CoordinationV1().Leases(pod.Namespace).Get(c.b.Context(), "weft-controller.customrun.00-of-01", metav1.GetOptions{})
		if err != nil || lease.Spec.HolderIdentity == nil || *lease.Spec.HolderIdentity == "" {
			return false
		}
		since = lease.Spec.AcquireTime.Time
		return !since.Before(pod.Status.ContainerStatuses[0].State.Running.StartedAt.Time)
	})
	return since
}

// configure sets a key in one of Weft's ConfigMaps until the benchmark ends.
func (c *cluster) configure(configMap, key, value string) {
	set := func(ctx context.Context, valueJSON string) {
		patch := fmt.Appendf(nil, `{"data": {%q: %s}}`, key, valueJSON)
		_, err := c.Kube.CoreV1().ConfigMaps(weftController.namespace).Patch(ctx, configMap, types.MergePatchType, patch, metav1.PatchOptions{})
		must(c.b, err)
	}
	set(c.b.Context(), fmt.Sprintf("%q", value))
	c.b.Cleanup(func() { set(context.Background(), "null") })
}

// process can be measured and killed.
type process struct {
	*os.Process
	b *testing.B
}

func (c *cluster) processOf(d controller) process {
	found, err := c.processes.Find("/ko-app/controller", c.awaitPods(d, 1)[0].Name)
	must(c.b, err)
	return process{found, c.b}
}

// cpu is the time used so far, in seconds.
func (p process) cpu() float64 {
	stat, err := p.proc().Stat()
	must(p.b, err)
	return stat.CPUTime()
}

func (p process) memory() procfs.ProcStatus {
	status, err := p.proc().NewStatus()
	must(p.b, err)
	return status
}

func (p process) proc() procfs.Proc {
	proc, err := procfs.NewProc(p.Pid)
	must(p.b, err)
	return proc
}

// awaitQuiet waits out what a measurement leaves behind, such as events and the collection of pods.
func (c *cluster) awaitQuiet() {
	const idleCPUPerSecond = 0.08
	found, err := c.processes.Find("kube-apiserver", "")
	must(c.b, err)
	server := process{found, c.b}
	c.await("a quiet API server", func() bool {
		before := server.cpu()
		time.Sleep(time.Second)
		return server.cpu()-before < idleCPUPerSecond
	})
}
