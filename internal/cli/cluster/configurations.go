package cluster

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// ReadConfiguration reads the RunConfiguration that a command names.
func (c *Client) ReadConfiguration(ctx context.Context, name string) (*v1alpha1.RunConfiguration, error) {
	config, err := c.Weft.WeftV1alpha1().RunConfigurations(c.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no RunConfiguration %q in namespace %q", name, c.Namespace)
	}
	return config, err
}
