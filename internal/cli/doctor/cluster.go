package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
)

// get reads the JSON at a path of the API server. The typed clients of these groups would double the CLI's size.
func get[T any](ctx context.Context, c *cluster.Client, path string) (object T, _ error) {
	result := c.Core.RESTClient().Get().RequestURI(path).Do(ctx)
	if err := result.Error(); err != nil {
		return object, err
	}
	data, _ := result.Raw()
	return object, json.Unmarshal(data, &object)
}

type metadataList struct {
	Items []metav1.PartialObjectMetadata `json:"items"`
}

func (l metadataList) has(name string) bool {
	return slices.ContainsFunc(l.Items, func(item metav1.PartialObjectMetadata) bool { return item.Name == name })
}

func kubernetesVersion(ctx context.Context, c *cluster.Client) (string, error) {
	info, err := get[version.Info](ctx, c, "/version")
	return info.GitVersion, err
}

// tektonNamespaces are where Tekton's release, and OpenShift Pipelines, install it.
var tektonNamespaces = []string{"tekton-pipelines", "openshift-pipelines"}

// findTekton reads the ConfigMap that Tekton lets every user read.
func findTekton(ctx context.Context, c *cluster.Client) (namespace, release string, err error) {
	for _, namespace := range slices.Backward(tektonNamespaces) {
		info, failure := c.Core.ConfigMaps(namespace).Get(ctx, "pipelines-info", metav1.GetOptions{})
		if err = failure; err == nil {
			return namespace, info.Data["version"], nil
		}
	}
	return "", "", err
}

func deployment(ctx context.Context, c *cluster.Client, namespace, name string) (appsv1.Deployment, error) {
	return get[appsv1.Deployment](ctx, c, fmt.Sprintf("/apis/apps/v1/namespaces/%s/deployments/%s", namespace, name))
}

func controllerImage(ctx context.Context, c *cluster.Client) (string, error) {
	controller, err := deployment(ctx, c, command.SystemNamespace, "weft-controller")
	if err != nil {
		return "", err
	}
	return controller.Spec.Template.Spec.Containers[0].Image, nil
}
