package resolve

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
)

func (r Resolver) claim(ctx context.Context, namespace, name string) (compile.Identity, error) {
	claim, err := r.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return compile.Identity{}, nil
	case err != nil:
		return compile.Identity{}, err
	default:
		return identity(claim), nil
	}
}
