package kube

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

// IsOpenShift reports whether the API server has SecurityContextConstraints. Every user may ask, unless the
// cluster has no binding of system:discovery. OpenShift restores that binding, so a refusal means no.
func IsOpenShift(ctx context.Context, client rest.Interface) (bool, error) {
	err := client.Get().AbsPath("/apis/security.openshift.io").Do(ctx).Error()
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return false, fmt.Errorf("asking whether the cluster is OpenShift: %w", err)
	}
	return err == nil, nil
}
