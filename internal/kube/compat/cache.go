package compat

import (
	"context"
	"errors"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/clients/dynamicclient"

	"weft.dev/weft/internal/kube/wiring"
)

// ErrNotReady means that a Cache has not synced, so it cannot tell whether an object exists.
var ErrNotReady = errors.New("the cache is still filling")

// Cache contains one resource's objects, in the controller's namespace scope, while a Group is installed.
type Cache[T any] struct {
	resource schema.GroupVersionResource
	informer atomic.Pointer[cache.SharedIndexInformer]
}

// NewCache watches the objects that match a label selector, and calls changed for each add, update, resync and deletion.
func NewCache[T any](group *Group, resource schema.GroupVersionResource, selector string, changed func(metav1.Object)) *Cache[T] {
	c := &Cache[T]{resource: resource}
	group.WhileInstalled(func(ctx context.Context) {
		informer := dynamicinformer.NewFilteredDynamicInformer(
			dynamicclient.Get(ctx), resource, injection.GetNamespaceScope(ctx), controller.GetResyncPeriod(ctx), cache.Indexers{},
			func(options *metav1.ListOptions) { options.LabelSelector = selector },
		).Informer()
		// Only a stopped informer refuses a handler.
		_, _ = informer.AddEventHandler(controller.HandleAll(func(event any) {
			if object, ok := wiring.Unwrap(event).(metav1.Object); ok {
				changed(object)
			}
		}))
		c.informer.Store(&informer)
		defer c.informer.CompareAndSwap(&informer, nil)
		informer.RunWithContext(ctx)
	})
	return c
}

// Get returns a copy of an object, or else NotFound or ErrNotReady.
func (c *Cache[T]) Get(key types.NamespacedName) (*T, error) {
	informer := c.informer.Load()
	if informer == nil {
		return nil, ErrNotReady
	}
	synced := (*informer).HasSynced()
	stored, found, err := (*informer).GetStore().GetByKey(cache.NamespacedNameAsObjectName(key).String())
	switch {
	case err != nil:
		return nil, err
	case found:
		return Typed[T](stored.(*unstructured.Unstructured))
	case synced:
		return nil, apierrors.NewNotFound(c.resource.GroupResource(), key.Name)
	default:
		return nil, ErrNotReady
	}
}

// Keys returns the key of every object, for a replica that becomes the leader to enqueue.
func (c *Cache[T]) Keys() []types.NamespacedName {
	if informer := c.informer.Load(); informer != nil {
		return wiring.Keys(*informer)
	}
	return nil
}

// Typed converts an object from a dynamic client to its Go type.
func Typed[T any](object *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed)
}
