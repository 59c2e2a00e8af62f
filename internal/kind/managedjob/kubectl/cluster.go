package kubectl

import (
	"context"
	"errors"
	"fmt"

	tekton "github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"weft.dev/weft/internal/kind/managedjob/jobprogress"
	"weft.dev/weft/internal/kube/compat"
	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
	"weft.dev/weft/pkg/client/clientset/versioned"
)

// cluster has the clients for one namespace of an API server.
type cluster struct {
	namespace string
	objects   dynamic.ResourceInterface
	tekton    tekton.Interface
	weft      versioned.Interface
}

func connect(kubeconfig, namespace string) (*cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.WarnIfAllMissing = kubeconfig, false
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; set KUBECONFIG, or pass --kubeconfig")
	}
	if err != nil {
		return nil, err
	}
	config.WarningHandler = rest.NoWarnings{}
	dynamicClient, dynamicErr := dynamic.NewForConfig(config)
	tektonClient, tektonErr := tekton.NewForConfig(config)
	weftClient, weftErr := versioned.NewForConfig(config)
	if err := errors.Join(dynamicErr, tektonErr, weftErr); err != nil {
		return nil, err
	}
	return &cluster{namespace, dynamicClient.Resource(v1beta1.ManagedJobs).Namespace(namespace), tektonClient, weftClient}, nil
}

func (c *cluster) list(ctx context.Context) ([]*jobprogress.Object, error) {
	list, err := c.objects.List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, errors.New("this cluster does not have the kind ManagedJob; apply Weft's config/compat/managedjob")
	}
	if err != nil {
		return nil, err
	}
	objects := make([]*jobprogress.Object, len(list.Items))
	for i := range list.Items {
		if objects[i], err = compat.Typed[jobprogress.Object](&list.Items[i]); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func (c *cluster) read(ctx context.Context, name string) (*jobprogress.Object, jobprogress.Workflow, error) {
	object, err := c.get(ctx, name)
	if err != nil {
		return nil, jobprogress.Workflow{}, err
	}
	run, err := c.tekton.TektonV1beta1().CustomRuns(c.namespace).Get(ctx, object.RunName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && !metav1.IsControlledBy(run, object) {
		run = nil
	} else if err != nil {
		return nil, jobprogress.Workflow{}, err
	}
	workflow, err := jobprogress.Read(ctx, c.weft.WeftV1alpha1().Journals(c.namespace), object, run)
	return object, workflow, err
}

func (c *cluster) get(ctx context.Context, name string) (*jobprogress.Object, error) {
	stored, err := c.objects.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no ManagedJob %q in namespace %q", name, c.namespace)
	}
	if err != nil {
		return nil, err
	}
	return compat.Typed[jobprogress.Object](stored)
}
