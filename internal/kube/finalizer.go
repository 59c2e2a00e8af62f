package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Patcher is the Patch method of a generated or dynamic client.
type Patcher[T any] interface {
	Patch(ctx context.Context, name string, patchType types.PatchType, data []byte, options metav1.PatchOptions, subresources ...string) (T, error)
}

// GetPatcher is the Get and Patch methods of a generated client.
type GetPatcher[T any] interface {
	Patcher[T]
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
}

// FinalizersWith returns a copy of an object's finalizers in which one of them is present or absent.
func FinalizersWith(object metav1.Object, finalizer string, present bool) []string {
	finalizers := slices.Clone(object.GetFinalizers())
	switch {
	case !present:
		return slices.DeleteFunc(finalizers, func(name string) bool { return name == finalizer })
	case slices.Contains(finalizers, finalizer):
		return finalizers
	default:
		return append(finalizers, finalizer)
	}
}

// SetFinalizer adds or removes a finalizer, and fails with a Conflict if the object has changed since it was read.
// It sends the patch even if that changes nothing, so success proves that the caller's copy was current.
func SetFinalizer[T any](ctx context.Context, client Patcher[T], object metav1.Object, finalizer string, present bool) (T, error) {
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{ // strings always encode
		"resourceVersion": object.GetResourceVersion(),
		"finalizers":      FinalizersWith(object, finalizer, present),
	}})
	return client.Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
}

// RemoveFinalizer removes a finalizer from an object that changes too often for SetFinalizer, such as a running TaskRun.
// It needs only the object's name, UID and finalizers. It succeeds, and changes nothing, if the object
// is gone or has been created again under the same name.
func RemoveFinalizer[T metav1.Object](ctx context.Context, client GetPatcher[T], object metav1.Object, finalizer string) error {
	removeFrom := func(current metav1.Object) error {
		at := slices.Index(current.GetFinalizers(), finalizer)
		if at < 0 || current.GetUID() != object.GetUID() {
			return nil
		}
		patch := fmt.Appendf(nil,
			`[{"op":"test","path":"/metadata/uid","value":%q},{"op":"test","path":"/metadata/finalizers/%d","value":%q},{"op":"remove","path":"/metadata/finalizers/%[2]d"}]`,
			object.GetUID(), at, finalizer)
		_, err := client.Patch(ctx, object.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{})
		return err
	}
	err := removeFrom(object)
	if apierrors.IsInvalid(err) {
		// A test in the patch failed, as it does if another controller has removed an earlier finalizer since the read.
		var live T
		if live, err = client.Get(ctx, object.GetName(), metav1.GetOptions{}); err == nil {
			err = removeFrom(live)
		}
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
