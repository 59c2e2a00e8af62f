package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"

	"weft.dev/weft/internal/compat"
)

// decided answers a question for a Placement, as the controller would now.
func (c *cluster) decided(ctx context.Context, placement string) ([]byte, error) {
	resource := schema.GroupVersionResource{Group: clusterv1beta1.GroupName, Version: clusterv1beta1.GroupVersion.Version, Resource: "placementdecisions"}
	list, err := c.dynamic.Resource(resource).Namespace(c.namespace).List(ctx, metav1.ListOptions{LabelSelector: clusterv1beta1.PlacementLabel + "=" + placement})
	if err != nil {
		return nil, err
	}
	var clusters []string
	for i := range list.Items {
		typed, err := compat.Typed[clusterv1beta1.PlacementDecision](&list.Items[i])
		if err != nil {
			return nil, err
		}
		for _, decision := range typed.Status.Decisions {
			clusters = append(clusters, decision.ClusterName)
		}
	}
	if len(clusters) == 0 {
		return nil, fmt.Errorf("the run would wait, as Placement %q has decided on no cluster", placement)
	}
	slices.Sort(clusters)
	return json.Marshal(slices.Compact(clusters))
}
