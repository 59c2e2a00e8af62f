// Package wiring holds what every reconciler's NewController does alike.
package wiring

import (
	"context"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/reconciler"
)

// Key names an object in a work queue.
func Key(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// Keys names every object that an informer holds.
func Keys(informer cache.SharedIndexInformer) []types.NamespacedName {
	var keys []types.NamespacedName
	for _, object := range informer.GetStore().List() {
		keys = append(keys, Key(object.(metav1.Object)))
	}
	return keys
}

// Promote gives the PromoteFunc of a reconciler: a replica that becomes the leader takes up these keys.
func Promote(keys func() []types.NamespacedName) func(reconciler.Bucket, func(reconciler.Bucket, types.NamespacedName)) error {
	return func(bucket reconciler.Bucket, enqueue func(reconciler.Bucket, types.NamespacedName)) error {
		for _, key := range keys() {
			enqueue(bucket, key)
		}
		return nil
	}
}

// Watch adds an event handler. It ends the process if it cannot, since a constructor has no way to give an error.
func Watch(ctx context.Context, informer cache.SharedIndexInformer, handler cache.ResourceEventHandler) {
	if _, err := informer.AddEventHandler(handler); err != nil {
		logging.FromContext(ctx).Fatalw("Adding an event handler", zap.Error(err))
	}
}

// Unwrap gives an event's object, which is the last known state of one whose deletion only a relist found.
func Unwrap(event any) any {
	if tombstone, ok := event.(cache.DeletedFinalStateUnknown); ok {
		return tombstone.Obj
	}
	return event
}

// Recorder sends a component's Kubernetes events until the context ends. The zero limits are client-go's defaults.
func Recorder(ctx context.Context, scheme *runtime.Scheme, component string, limits record.CorrelatorOptions) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(limits))
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: kubeclient.Get(ctx).CoreV1().Events("")})
	return broadcaster.NewRecorder(scheme, corev1.EventSource{Component: component})
}
