package cluster

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/run/podwrites"
)

// PodWrites returns what the namespace's ClaimHistories say of the pods that no run reports. A role of one's own that lists only
// CacheEntries sees none.
func (c *Client) PodWrites(ctx context.Context) (*podwrites.Watcher, error) {
	list, err := c.Weft.WeftV1alpha1().ClaimHistories(c.Namespace).List(ctx, metav1.ListOptions{})
	switch {
	case apierrors.IsForbidden(err):
		return podwrites.Recorded(nil), nil
	case err != nil:
		return nil, err
	default:
		return podwrites.Recorded(list.Items), nil
	}
}
