package resume

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"

	"weft.dev/weft/internal/kube/compat"
	"weft.dev/weft/internal/run/remote"
	"weft.dev/weft/internal/run/resolve"
)

// readPlacement returns the clusters that a Placement has chosen, as the controller would now.
func (r simulator) readPlacement(ctx context.Context, _ resolve.Call, name string) ([]string, error) {
	version := schema.GroupVersion(clusterv1beta1.GroupVersion)
	list, err := r.Dynamic.Resource(version.WithResource("placementdecisions")).Namespace(r.Namespace).
		List(ctx, metav1.ListOptions{LabelSelector: clusterv1beta1.PlacementLabel + "=" + name})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the run needs Placement %q, and this cluster has no Open Cluster Management", name)
	}
	if err != nil {
		return nil, err
	}
	decisions := make([]*clusterv1beta1.PlacementDecision, len(list.Items))
	for i := range list.Items {
		if decisions[i], err = compat.Typed[clusterv1beta1.PlacementDecision](&list.Items[i]); err != nil {
			return nil, err
		}
	}
	var placement *clusterv1beta1.Placement
	switch object, err := r.Dynamic.Resource(version.WithResource("placements")).Namespace(r.Namespace).Get(ctx, name, metav1.GetOptions{}); {
	case apierrors.IsForbidden(err):
		// A user who may read only the decisions gets a forecast from those, as if another scheduler had written them.
		placement = &clusterv1beta1.Placement{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{clusterv1beta1.PlacementDisableAnnotation: "true"}}}
	case apierrors.IsNotFound(err):
	case err != nil:
		return nil, err
	default:
		if placement, err = compat.Typed[clusterv1beta1.Placement](object); err != nil {
			return nil, err
		}
	}
	clusters, err := remote.Complete(placement, decisions)
	if err != nil {
		return nil, fmt.Errorf("the run would wait for Placement %q: %w", name, err)
	}
	return clusters, nil
}
