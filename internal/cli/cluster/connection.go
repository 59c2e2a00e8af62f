package cli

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

// connection finds the cluster as kubectl does.
type connection struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
	// host is set once there is a connection.
	host string
}

// client has the clients for one namespace of an API server.
type client struct {
	namespace string
	tekton    tekton.Interface
	weft      versioned.Interface
	core      corev1client.CoreV1Interface
	dynamic   dynamic.Interface
}

// addFlags adds the flags that choose a cluster, a namespace and a user.
func (c *connection) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVarP(&c.kubeconfig, "kubeconfig", "k", "", "the kubeconfig file, in place of $KUBECONFIG and ~/.kube/config")
	flags.StringVarP(&c.overrides.CurrentContext, "context", "c", "", "the kubeconfig's context to use")
	flags.StringVarP(&c.overrides.Context.Namespace, "namespace", "n", "", "the namespace, in place of the context's")
	flags.StringVar(&c.overrides.AuthInfo.Impersonate, "as", "", "the user to impersonate")
	flags.StringArrayVar(&c.overrides.AuthInfo.ImpersonateGroups, "as-group", nil, "a group to impersonate")
}

// connect loads the kubeconfig and builds the clients. It sends no request.
func (c *connection) connect() (*client, error) {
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
	return &client{namespace: namespace, tekton: tektonClient, weft: weftClient, core: coreClient, dynamic: dynamicClient},
		errors.Join(namespaceErr, tektonErr, weftErr, coreErr, dynamicErr)
}

// connectToContext connects to another context of the same kubeconfig. The flags that choose a namespace and a user do not apply to it.
func (c *connection) connectToContext(name string) (*client, error) {
	other := connection{kubeconfig: c.kubeconfig}
	other.overrides.CurrentContext = name
	return other.connect()
}

// namespaceFlag returns the value of --namespace.
func (c *connection) namespaceFlag() string { return c.overrides.Context.Namespace }

func (c *client) resource(kind schema.GroupVersionKind) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return c.dynamic.Resource(resource).Namespace(c.namespace)
}
