// Package cluster connects to the API server as kubectl does, lists the CustomRuns that Weft serves, and explains API errors.
package cluster

import (
	"errors"

	"github.com/spf13/cobra"
	tekton "github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"weft.dev/weft/pkg/client/clientset/versioned"
)

// Connection finds the cluster as kubectl does.
type Connection struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
	// host is set once there is a connection.
	host   string
	pinned *Client
}

// Client has the clients for one namespace of an API server.
type Client struct {
	Namespace string
	Config    *rest.Config
	Tekton    tekton.Interface
	Weft      versioned.Interface
	Core      corev1client.CoreV1Interface
	Dynamic   dynamic.Interface
}

// AddFlags adds the flags that choose a cluster, a namespace and a user.
func (c *Connection) AddFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVarP(&c.kubeconfig, "kubeconfig", "k", "", "the kubeconfig file, in place of $KUBECONFIG and ~/.kube/config")
	flags.StringVarP(&c.overrides.CurrentContext, "context", "c", "", "the kubeconfig's context to use")
	flags.StringVarP(&c.overrides.Context.Namespace, "namespace", "n", "", "the namespace, in place of the context's")
	flags.StringVar(&c.overrides.AuthInfo.Impersonate, "as", "", "the user to impersonate")
	flags.StringArrayVar(&c.overrides.AuthInfo.ImpersonateGroups, "as-group", nil, "a group to impersonate")
}

// Connect loads the kubeconfig and builds the clients. It sends no request.
func (c *Connection) Connect() (*Client, error) {
	if c.pinned != nil {
		return c.pinned, nil
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.WarnIfAllMissing = c.kubeconfig, false
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &c.overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; set KUBECONFIG, or pass --kubeconfig")
	}
	if err != nil {
		return nil, err
	}
	// Each command bounds its own requests, and the default of 5 a second would make logs crawl.
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	c.host = config.Host

	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	namespace, _, namespaceErr := loader.Namespace()
	tektonClient, tektonErr := tekton.NewForConfigAndClient(config, httpClient)
	weftClient, weftErr := versioned.NewForConfigAndClient(config, httpClient)
	coreClient, coreErr := corev1client.NewForConfigAndClient(config, httpClient)
	dynamicClient, dynamicErr := dynamic.NewForConfigAndClient(config, httpClient)
	return &Client{Namespace: namespace, Config: config, Tekton: tektonClient, Weft: weftClient, Core: coreClient, Dynamic: dynamicClient},
		errors.Join(namespaceErr, tektonErr, weftErr, coreErr, dynamicErr)
}

// ConnectToContext connects to another context of the same kubeconfig. The flags that choose a namespace and a user do not apply to it.
func (c *Connection) ConnectToContext(name string) (*Client, error) {
	other := Connection{kubeconfig: c.kubeconfig}
	other.overrides.CurrentContext = name
	return other.Connect()
}

// PinnedTo returns a connection that always gives one client, whatever becomes of the kubeconfig's current context.
func (c *Connection) PinnedTo(client *Client) *Connection {
	other := *c
	other.pinned = client
	return &other
}

// NamespaceFlag returns the value of --namespace.
func (c *Connection) NamespaceFlag() string { return c.overrides.Context.Namespace }

// Resource returns the dynamic client for a kind in the namespace.
func (c *Client) Resource(kind schema.GroupVersionKind) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return c.Dynamic.Resource(resource).Namespace(c.Namespace)
}
