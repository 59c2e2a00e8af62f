package cli

import (
	"errors"

	"github.com/spf13/cobra"
	tekton "github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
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

// cluster is one namespace of an API server.
type cluster struct {
	namespace string
	tekton    tekton.Interface
	weft      versioned.Interface
	core      corev1client.CoreV1Interface
	dynamic   dynamic.Interface
	replays   replays
	ended     endedPipelines
	reasons   reasonsRead
}

func (c *connection) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVarP(&c.kubeconfig, "kubeconfig", "k", "", "the kubeconfig file, in place of $KUBECONFIG and ~/.kube/config")
	flags.StringVarP(&c.overrides.CurrentContext, "context", "c", "", "the kubeconfig's context to use")
	flags.StringVarP(&c.overrides.Context.Namespace, "namespace", "n", "", "the namespace, in place of the context's")
	flags.StringVar(&c.overrides.AuthInfo.Impersonate, "as", "", "the user to impersonate")
	flags.StringArrayVar(&c.overrides.AuthInfo.ImpersonateGroups, "as-group", nil, "a group to impersonate")
}

func (c *connection) connect() (*cluster, error) {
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
	return &cluster{namespace: namespace, tekton: tektonClient, weft: weftClient, core: coreClient, dynamic: dynamicClient},
		errors.Join(namespaceErr, tektonErr, weftErr, coreErr, dynamicErr)
}
