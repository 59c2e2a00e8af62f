// Package keptn keeps each KeptnTaskDefinition's ConfigMap and status true. Runs depend on neither.
package keptn

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection/clients/dynamicclient"
	"knative.dev/pkg/logging"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/compat"
	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
)

// NewController makes the controller, which is idle until config/compat/keptn is applied.
func NewController(ctx context.Context, watcher configmap.Watcher) *controller.Impl {
	kube := kubeclient.Get(ctx)
	events := record.NewBroadcaster(record.WithContext(ctx))
	events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: kube.CoreV1().Events("")})
	r := &reconciler{
		group:      compat.Watch(ctx, watcher, compat.Keptn),
		configMaps: kube.CoreV1(),
		client:     dynamicclient.Get(ctx).Resource(keptnv1.Resource),
		events:     events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "weft-controller"}),
	}
	r.PromoteFunc = func(bucket knative.Bucket, enqueue func(knative.Bucket, types.NamespacedName)) error {
		for _, key := range r.definitions.Keys() {
			enqueue(bucket, key)
		}
		return nil
	}
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "keptntaskdefinition", Logger: logging.FromContext(ctx)})

	r.definitions = compat.NewCache[keptnv1.KeptnTaskDefinition](r.group, keptnv1.Resource, "", func(definition metav1.Object) {
		impl.EnqueueKey(types.NamespacedName{Namespace: definition.GetNamespace(), Name: definition.GetName()})
	})
	compat.NewCache[corev1.ConfigMap](r.group, corev1.SchemeGroupVersion.WithResource("configmaps"), codeLabel, func(configMap metav1.Object) {
		if owner := metav1.GetControllerOf(configMap); owner != nil && owner.Kind == keptnv1.Kind {
			impl.EnqueueKey(types.NamespacedName{Namespace: configMap.GetNamespace(), Name: owner.Name})
		}
	})
	return impl
}
