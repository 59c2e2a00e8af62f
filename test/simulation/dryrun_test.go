package simulation

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Create models only the dry run that reads Tekton's default pod template, of which this cluster has none.
func (c dynamicClient) Create(ctx context.Context, made *unstructured.Unstructured, options metav1.CreateOptions, _ ...string) (*unstructured.Unstructured, error) {
	if len(options.DryRun) == 0 {
		return nil, errNotModelled
	}
	return made, c.call(ctx, request{"get", c.resource, made.GetGenerateName()}, func() error { return nil })
}
