// Package wiring contains what the controllers' constructors share: work queue keys, event handlers and event recorders.
package wiring

import (
	"context"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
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

// Key returns an object's work queue key.
func Key(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// Keys returns the key of every object in an informer's cache.
func Keys(informer cache.SharedIndexInformer) []types.NamespacedName {
	var keys []types.NamespacedName
	for _, object := range informer.GetStore().List() {
		keys = append(keys, Key(object.(metav1.Object)))
	}
	return keys
}

// Promote returns a reconciler's PromoteFunc, which enqueues these keys when the replica becomes the leader.
func Promote(keys func() []types.NamespacedName) func(reconciler.Bucket, func(reconciler.Bucket, types.NamespacedName)) error {
	return func(bucket reconciler.Bucket, enqueue func(reconciler.Bucket, types.NamespacedName)) error {
		for _, key := range keys() {
			enqueue(bucket, key)
		}
		return nil
	}
}

// Watch adds an event handler. It exits the process if that fails, since a controller's constructor cannot return an error.
func Watch(ctx context.Context, informer cache.SharedIndexInformer, handler cache.ResourceEventHandler) {
	if _, err := informer.AddEventHandler(handler); err != nil {
		logging.FromContext(ctx).Fatalw("Adding an event handler", zap.Error(err))
	}
}

// Unwrap returns an event's object. For a tombstone, which reports a deletion that the watch missed, that is the last known
// state.
func Unwrap(event any) any {
	if tombstone, ok := event.(cache.DeletedFinalStateUnknown); ok {
		return tombstone.Obj
	}
	return event
}

// Recorder returns a recorder that sends a component's Kubernetes events until the context ends. Zero limits mean client-go's
// defaults.
func Recorder(ctx context.Context, scheme *runtime.Scheme, component string, limits record.CorrelatorOptions) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(limits))
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: kubeclient.Get(ctx).CoreV1().Events("")})
	return broadcaster.NewRecorder(scheme, corev1.EventSource{Component: component})
}

// Quiet returns a logger for a work queue, which would otherwise log a line for every reconcile.
func Quiet(logger *zap.SugaredLogger) *zap.SugaredLogger {
	return logger.WithOptions(zap.IncreaseLevel(zap.LevelEnablerFunc(func(level zapcore.Level) bool {
		return level >= zap.WarnLevel && logger.Level().Enabled(level)
	})))
}
