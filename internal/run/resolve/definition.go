package resolve

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"

	"weft.dev/weft/internal/compile"
)

var (
	tasks       = tektonv1.SchemeGroupVersion.WithResource("tasks")
	stepActions = v1beta1.SchemeGroupVersion.WithResource("stepactions")
)

// DefinitionHandlers answers the DefinitionLookup and the SnapshotLookup of a kind from its resource.
func DefinitionHandlers(kind string, resource schema.GroupVersionResource) []Handler {
	read := func(ctx context.Context, call Call, name string) (compile.Definition, error) {
		library, shared, inLibrary := strings.Cut(name, "/")
		if !inLibrary {
			return call.ReadDefinition(ctx, resource, call.Run.Namespace, name)
		}
		if library != call.Run.Namespace && !call.AsUser && !slices.Contains(call.Settings().LibraryNamespaces, library) {
			return compile.Definition{}, apierrors.NewBadRequest(fmt.Sprintf("namespace %q is no library; have Weft's operator add it to library-namespaces", library))
		}
		found, err := call.ReadDefinition(ctx, resource, library, shared)
		if err == nil && kind == compile.KindGraph {
			found.Spec.Raw = compile.InLibrary(found.Spec.Raw, library)
		}
		return found, err
	}
	return definitionHandlers(compile.DefinitionLookup(kind), read)
}

// ObjectReader reads the definition that a run names, for a kind whose names say more than an object's.
type ObjectReader func(ctx context.Context, client dynamic.Interface, namespace, name string) (*unstructured.Unstructured, error)

// ReaderHandlers is DefinitionHandlers for a kind with an ObjectReader.
func ReaderHandlers(kind string, read ObjectReader) []Handler {
	lookup := compile.DefinitionLookup(kind)
	lookup.Name = compile.AnyText
	return definitionHandlers(lookup, func(ctx context.Context, call Call, name string) (compile.Definition, error) {
		object, err := read(ctx, call.Dynamic, call.Run.Namespace, name)
		if err != nil {
			return compile.Definition{}, err
		}
		return definitionOf(object)
	})
}

func definitionHandlers(lookup compile.Lookup[string, compile.Definition], read func(context.Context, Call, string) (compile.Definition, error)) []Handler {
	snapshot := func(ctx context.Context, call Call, name string) (compile.Definition, error) {
		if _, err := lookup.Name.Parse(name); err != nil {
			return compile.Definition{}, nil //nolint:nilerr // nothing has such a name
		}
		found, err := read(ctx, call, name)
		if apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) || call.isUnreadable(err) {
			return compile.Definition{Unreadable: apierrors.IsForbidden(err)}, nil
		}
		return found, err
	}
	return []Handler{Handle(lookup, read), Handle(compile.SnapshotLookup(lookup.Kind), snapshot)}
}

func unreadableSnapshot(context.Context, Call, string) (compile.Definition, error) {
	return compile.Definition{Unreadable: true}, nil
}

// ReadDefinition reads an object's spec, labels and annotations.
func (r Resolver) ReadDefinition(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (compile.Definition, error) {
	object, err := r.Dynamic.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return compile.Definition{}, err
	}
	return definitionOf(object)
}

func definitionOf(object *unstructured.Unstructured) (compile.Definition, error) {
	spec, err := json.Marshal(object.Object["spec"])
	annotations := object.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	return compile.Definition{Labels: object.GetLabels(), Annotations: annotations, Spec: runtime.RawExtension{Raw: spec}}, err
}

// ReadIfPresent reads an object of the core API group, and leaves into as it is if there is none.
func (r Resolver) ReadIfPresent(ctx context.Context, resource, namespace, name string, into runtime.Object) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil
	}
	object, err := r.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into)
}
