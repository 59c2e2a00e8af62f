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

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

// Core handles the plain Kubernetes objects around children.
type Core struct {
	Client kubernetes.Interface
	Tekton versioned.Interface
}

// Ensure creates an object that children need, unless it exists.
func (c Core) Ensure(ctx context.Context, object plan.Object) error {
	var err error
	switch need := object.(type) {
	case *corev1.PersistentVolumeClaim:
		// A quota counts a Create before its name is checked, and would refuse that of a claim which a resume has taken over.
		claims := c.Client.CoreV1().PersistentVolumeClaims(need.Namespace)
		if _, err = claims.Get(ctx, need.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			_, err = claims.Create(ctx, need, metav1.CreateOptions{})
		}
	case *corev1.ConfigMap:
		_, err = c.Client.CoreV1().ConfigMaps(need.Namespace).Create(ctx, need, metav1.CreateOptions{})
	case *children.Finalizer:
		err = c.addFinalizer(ctx, need)
	case *children.RunMetadata:
		patch := metadataPatch(metav1.ObjectMeta{UID: need.UID, Labels: need.Labels, Annotations: need.Annotations})
		_, err = c.Tekton.TektonV1beta1().CustomRuns(need.Namespace).Patch(ctx, need.Run, types.MergePatchType, patch, metav1.PatchOptions{})
	default:
		panic(fmt.Sprintf("a child needs a %T, which cannot be created", object))
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
