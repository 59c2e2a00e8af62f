package kube

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// MarkWithUID records that some work for an object is done. The annotation's value is the object's UID, so that a copy of the
// object does not count as marked.
func MarkWithUID[T any](ctx context.Context, client Patcher[T], object metav1.Object, annotation string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%[1]q,"annotations":{%[2]q:%[1]q}}}`, object.GetUID(), annotation)
	_, err := client.Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
