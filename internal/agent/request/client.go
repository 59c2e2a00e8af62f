package request

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"path"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// clientFor returns the client of an object's resource, and fills in the object's namespace if its kind has one.
func clientFor(ctx context.Context, config *rest.Config, object *unstructured.Unstructured, namespace string) (dynamic.ResourceInterface, error) {
	// client-go's discovery would link every built-in type into the agent.
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
	if err != nil {
		return nil, err
	}
	kind, root := object.GroupVersionKind(), "/apis"
	if kind.Group == "" {
		root = "/api"
	}
	answer, err := persist(ctx, func() ([]byte, error) {
		return client.Get().AbsPath(path.Join(root, object.GetAPIVersion())).DoRaw(ctx)
	})
	var served metav1.APIResourceList
	if err == nil {
		err = json.Unmarshal(answer, &served)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	for _, resource := range served.APIResources {
		if resource.Kind != kind.Kind || strings.Contains(resource.Name, "/") {
			continue
		}
		if !resource.Namespaced {
			object.SetNamespace("")
		} else {
			object.SetNamespace(cmp.Or(object.GetNamespace(), namespace))
		}
		return dynamic.New(client).Resource(kind.GroupVersion().WithResource(resource.Name)).Namespace(object.GetNamespace()), nil
	}
	return nil, fmt.Errorf("the cluster has no kind %s in %s; correct apiVersion and kind, or install its CRD", kind.Kind, object.GetAPIVersion())
}

// isTransient is true for a broken connection too, as while the API server restarts.
func isTransient(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	// The API server answers an apply that has an unknown field with a 500.
	if answered && strings.Contains(status.Error(), "failed to create typed patch object") {
		return false
	}
	return !answered || status.Status().Code >= 500 || apierrors.IsTooManyRequests(err)
}

// persist repeats a call that fails for a transient reason, for some minutes.
func persist[T any](ctx context.Context, call func() (T, error)) (answer T, err error) {
	const patience = 5 * time.Minute
	deadline := time.Now().Add(patience)
	stopped := poll(ctx, func() bool {
		if answer, err = call(); err != nil && isTransient(err) && time.Now().Before(deadline) {
			log.Printf("trying again: %v", err)
			return false
		}
		return true
	})
	return answer, cmp.Or(stopped, err)
}

// poll calls done until it is true, often at first and then every few seconds.
func poll(ctx context.Context, done func() bool) error {
	const first, longest = 100 * time.Millisecond, 3 * time.Second
	for interval := first; !done(); interval = min(interval*3/2, longest) {
		select {
		case <-ctx.Done():
			return errors.New("the task was stopped")
		case <-time.After(interval):
		}
	}
	return nil
}
