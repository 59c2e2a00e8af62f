package child

import (
	"context"
	"fmt"

	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"weft.dev/weft/internal/core/plan"
)

// Core handles the plain Kubernetes objects around children.
type Core struct {
	Client kubernetes.Interface
	Tekton versioned.Interface
}

// CreateShared creates a plan.SharedObject, unless it exists.
func (c Core) CreateShared(ctx context.Context, object plan.Object) error {
	var err error
	switch shared := object.(type) {
	case *corev1.PersistentVolumeClaim:
		// Read first. A resumed run may have taken the claim over, and a full quota would refuse the Create before the
		// name is checked.
		claims := c.Client.CoreV1().PersistentVolumeClaims(shared.Namespace)
		if _, err = claims.Get(ctx, shared.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			_, err = claims.Create(ctx, shared, metav1.CreateOptions{})
		}
	case *corev1.ConfigMap:
		_, err = c.Client.CoreV1().ConfigMaps(shared.Namespace).Create(ctx, shared, metav1.CreateOptions{})
	default:
		panic(fmt.Sprintf("a child needs a %T, which cannot be created", object))
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// AddRunMetadata adds labels and annotations to a run.
func (c Core) AddRunMetadata(ctx context.Context, namespace string, run Owner, added plan.RunMetadata) error {
	patch := metadataPatch(metav1.ObjectMeta{UID: run.UID, Labels: added.Labels, Annotations: added.Annotations})
	_, err := c.Tekton.TektonV1beta1().CustomRuns(namespace).Patch(ctx, run.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
