package descriptor

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"weft.dev/weft/internal/kind/kfp/version"
	"weft.dev/weft/internal/run/resolve"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// readPipeline reads NAME or NAME:VERSION. For a version, and for a pipeline with a source, the spec is a KFPPipelineVersion's.
// While the source is being compiled, it returns the pipeline as it is, with a NotYetError.
func readPipeline(ctx context.Context, client dynamic.Interface, namespace, reference string) (*unstructured.Unstructured, error) {
	name, pinned, err := version.Split(reference)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	get := func(resource, name string) (*unstructured.Unstructured, error) {
		return client.Resource(v1alpha1.SchemeGroupVersion.WithResource(resource)).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	}
	var object *unstructured.Unstructured
	if pinned == "" {
		if object, err = get("kfppipelines", name); err != nil {
			return nil, err
		}
		if _, hasSource, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "source"); !hasSource {
			return object, nil
		}
		var pipeline v1alpha1.KFPPipeline
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pipeline); err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
		if pinned, err = version.Current(&pipeline); errors.Is(err, version.ErrCompiling) {
			return object, &resolve.NotYetError{Note: fmt.Sprintf("waiting for KFPPipeline %q to be compiled", name)}
		} else if err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
	}
	stored, err := get("kfppipelineversions", version.ObjectName(name, pinned))
	if err != nil {
		return nil, err
	}
	unstructured.RemoveNestedField(stored.Object, "spec", "source")
	stored.SetKind(v1alpha1.KindKFPPipeline)
	stored.SetName(name)
	return stored, nil
}
