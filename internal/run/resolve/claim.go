package resolve

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"weft.dev/weft/internal/compile"
)

func (r Resolver) claim(ctx context.Context, namespace, name string) (compile.Claim, error) {
	claim, err := r.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource(claimsResource)).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return compile.Claim{}, nil
	case err != nil:
		return compile.Claim{}, err
	}
	found := compile.Claim{Identity: identity(claim)}
	found.UID = cmp.Or(makerOf(claim), found.UID)
	modes, _, err := unstructured.NestedStringSlice(claim.Object, "spec", "accessModes")
	for _, mode := range modes {
		found.AccessModes = append(found.AccessModes, corev1.PersistentVolumeAccessMode(mode))
	}
	return found, err
}
