package apiserver

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"knative.dev/pkg/configmap"
	workclients "open-cluster-management.io/api/client/work/clientset/versioned/typed/work/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/test/harness"
)

const (
	createWork = "POST manifestworks"
	deleteWork = "DELETE manifestworks"

	ocmModule      = "open-cluster-management.io/api"
	appliedWorkCRD = "work/v1/*_appliedmanifestworks.crd.yaml"
	// ocmRBAC gives the controller the rights that are shipped, and no others.
	ocmRBAC = "../../config/compat/ocm/200-rbac.yaml"
)

var (
	// hubServer is the one that most tests share. spokeServer has nothing of Weft's, and starts with the first test that needs it.
	hubServer, spokeServer = &server{}, &server{}

	makeHub = sync.OnceValue(func() error {
		ocm, err := moduleDir(ocmModule)
		if err != nil {
			return err
		}
		return hubServer.install(ocmRBAC, filepath.Join(ocm, "work/v1/*_manifestworks.crd.yaml"), filepath.Join(ocm, "cluster/v1beta1/*_placement*.crd.yaml"))
	})
	bareSpoke = sync.OnceValues(func() (*harness.Clients, error) {
		ocm, err := moduleDir(ocmModule)
		spokeServer.bin = os.Getenv("WEFT_BIN")
		if err = errors.Join(err, spokeServer.start(filepath.Join(ocm, appliedWorkCRD))); err != nil {
			return nil, err
		}
		return harness.NewClients(spokeServer.admin)
	})
)

// fleet is a world on a hub, with the clusters that it may use.
type fleet struct {
	*world
	agent    agent
	clusters []*cluster
	maps     *liveMaps
}

// cluster is a managed cluster with an agent of its own. As a world, it acts on the children that have arrived there.
type cluster struct {
	*world
	name   string
	remote *harness.Namespace
	works  workclients.ManifestWorkInterface
	// target gives remote-targets its remoteNamespace and keepRuns.
	target     config.Target
	agent      agent
	disconnect func()
	// beforeRules makes the stand-in an agent that knows no conditionRules.
	beforeRules bool
}

func newFleet(t *testing.T, agent agent) *fleet {
	t.Helper()
	f := &fleet{world: newWorld(t), agent: agent}
	f.must(makeHub())
	return f
}

// join adds a cluster on the bare server, where the test does Tekton's part.
func (f *fleet) join(suffix string) *cluster {
	f.Helper()
	clients, err := bareSpoke()
	f.must(err)
	return f.joinOn(clients, suffix)
}

func (f *fleet) joinOn(clients *harness.Clients, suffix string) *cluster {
	f.Helper()
	c := f.register(clients, suffix)
	c.connect()
	return c
}

// register adds a cluster whose agent has not started.
func (f *fleet) register(clients *harness.Clients, suffix string) *cluster {
	f.Helper()
	name, remote := f.namespace+"-"+suffix, clients.NewNamespace(f.T)
	_, err := f.kube.CoreV1().Namespaces().Create(f.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	f.must(err)
	c := &cluster{
		world: &world{T: f.T, runs: f.runs, taskRuns: remote.Tekton.TektonV1().TaskRuns(remote.Name), pipelineRuns: remote.Tekton.TektonV1().PipelineRuns(remote.Name)},
		name:  name, remote: remote, agent: f.agent, works: workclients.NewForConfigOrDie(adminConfig).ManifestWorks(name),
		target: config.Target{RemoteNamespace: remote.Name},
	}
	f.clusters = append(f.clusters, c)
	return c
}

func (c *cluster) connect() { c.disconnect = c.agent(c) }

// allow sets remote-targets, at once for a controller that runs.
func (f *fleet) allow(clusters ...*cluster) {
	var targets strings.Builder
	for _, c := range clusters {
		fmt.Fprintf(&targets, "- {namespace: %s, clusters: [%s], remoteNamespace: %s, keepRuns: %q}\n", f.namespace, c.name, c.target.RemoteNamespace, c.target.KeepRuns)
	}
	if f.settings["remote-targets"] = targets.String(); f.maps != nil {
		f.maps.publish()
	}
}

// start runs the controller with config/compat/ocm. Unless the test has said otherwise, every cluster is allowed.
func (f *fleet) start() *replica { return f.startWithFault(nil) }

func (f *fleet) startWithFault(fault fault) *replica {
	if _, said := f.settings["remote-targets"]; !said {
		f.allow(f.clusters...)
	}
	f.maps = &liveMaps{settings: f.settings}
	return f.startWith(replicaOptions{watcher: f.maps, fault: fault})
}

// liveMaps holds config-defaults, which may change, and the marker of config/compat/ocm.
type liveMaps struct {
	configmap.ManualWatcher
	settings map[string]string
}

func (m *liveMaps) WatchWithDefault(absent corev1.ConfigMap, observers ...configmap.Observer) {
	m.Watch(absent.Name, observers...)
}

func (m *liveMaps) Start(<-chan struct{}) error {
	m.publish()
	m.OnChange(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "compat-ocm", UID: "applied"}})
	return nil
}

func (m *liveMaps) publish() {
	m.OnChange(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: config.MapName}, Data: m.settings})
}

// decide writes one of the decisions of the Placement "fleet", as OCM's scheduler would.
func (f *fleet) decide(decision string, clusters ...*cluster) {
	f.Helper()
	client := dynamic.NewForConfigOrDie(adminConfig).Resource(schema.GroupVersion(clusterv1beta1.GroupVersion).WithResource("placementdecisions")).Namespace(f.namespace)
	if _, err := client.Get(f.Context(), decision, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		f.create(fmt.Sprintf("apiVersion: %s\nkind: PlacementDecision\nmetadata: {name: %s, labels: {%s: fleet}}", clusterv1beta1.GroupVersion, decision, clusterv1beta1.PlacementLabel))
	}
	var decisions []string
	for _, c := range clusters {
		decisions = append(decisions, fmt.Sprintf(`{"clusterName":%q,"reason":""}`, c.name))
	}
	_, err := client.Patch(f.Context(), decision, types.MergePatchType, fmt.Appendf(nil, `{"status":{"decisions":[%s]}}`, strings.Join(decisions, ",")), metav1.PatchOptions{}, "status")
	f.must(err)
}

// on puts the cluster's name in place of CLUSTER.
func (c *cluster) on(graph string) string { return strings.ReplaceAll(graph, "CLUSTER", c.name) }

func (c *cluster) sent() []workv1.ManifestWork {
	c.Helper()
	list, err := c.works.List(c.Context(), metav1.ListOptions{})
	c.must(err)
	return list.Items
}

func (c *cluster) awaitWork(what string, match func(*workv1.ManifestWork) bool) {
	c.Helper()
	c.eventually(what, func() bool {
		return slices.ContainsFunc(c.sent(), func(work workv1.ManifestWork) bool { return match(&work) })
	})
}

// awaitEmpty waits until no work is left on the hub, and no run on the cluster.
func (c *cluster) awaitEmpty() {
	c.Helper()
	c.eventually("nothing to be left of "+c.name, func() bool { return len(c.sent()) == 0 && len(c.children()) == 0 })
}

func (f *fleet) deleteRun() {
	f.Helper()
	f.must(f.runs.Delete(f.Context(), runName, metav1.DeleteOptions{}))
	f.eventually("the run to go", func() bool {
		_, err := f.runs.Get(f.Context(), runName, metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
}

// awaitJournal waits for a text to be journaled.
func (f *fleet) awaitJournal(text string) {
	f.Helper()
	f.eventually(fmt.Sprintf("the journal to hold %q", text), func() bool { return f.journalHas(text) })
}
