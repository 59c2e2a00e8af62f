// Package harness gives a test a namespace of its own on a real API server, and ways to start and watch runs in it.
package harness

import (
	"errors"
	"os"
	"sync"
	"testing"

	tekton "github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"

	"weft.dev/weft/pkg/client/clientset/versioned"
)

// KubeconfigVariable names the only kubeconfig that tests read, so that they never touch a developer's current context.
const KubeconfigVariable = "WEFT_E2E_KUBECONFIG"

// Clients talk to one API server as one user.
type Clients struct {
	Config  *rest.Config
	Kube    kubernetes.Interface
	Tekton  tekton.Interface
	Weft    versioned.Interface
	Dynamic dynamic.Interface

	mapper *restmapper.DeferredDiscoveryRESTMapper
}

// NewClients connects with no client-side rate limit.
func NewClients(config *rest.Config) (*Clients, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}

	kube, kubeErr := kubernetes.NewForConfig(config)
	tektonClient, tektonErr := tekton.NewForConfig(config)
	weftClient, weftErr := versioned.NewForConfig(config)
	dynamicClient, dynamicErr := dynamic.NewForConfig(config)
	if err := errors.Join(kubeErr, tektonErr, weftErr, dynamicErr); err != nil {
		return nil, err
	}
	return &Clients{
		Config: config, Kube: kube, Tekton: tektonClient, Weft: weftClient, Dynamic: dynamicClient,
		mapper: restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(kube.Discovery())),
	}, nil
}

var clusterClients = sync.OnceValues(func() (*Clients, error) {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv(KubeconfigVariable))
	if err != nil {
		return nil, err
	}
	return NewClients(config)
})

// Cluster connects to the cluster that KubeconfigVariable names, and skips the test if it is unset.
func Cluster(tb testing.TB) *Clients {
	tb.Helper()
	if os.Getenv(KubeconfigVariable) == "" {
		tb.Skipf("%s is not set; make test-e2e starts a cluster and sets it", KubeconfigVariable)
	}
	clients, err := clusterClients()
	if err != nil {
		tb.Fatalf("connecting to the cluster in %s: %v", KubeconfigVariable, err)
	}
	return clients
}
