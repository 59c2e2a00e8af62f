// Package keptn keeps each KeptnTaskDefinition's ConfigMap and status in sync with its spec. Runs depend on neither.
package keptn

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/record"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection/clients/dynamicclient"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/kind/keptn/descriptor"
	"weft.dev/weft/internal/kube/compat"
	"weft.dev/weft/internal/kube/wiring"
	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
)

// NewController returns the controller, which is idle until config/compat/keptn is applied.
func NewController(ctx context.Context, watcher configmap.Watcher) *controller.Impl {
	r := &reconciler{
		group:      compat.Watch(ctx, watcher, descriptor.CompatFolder),
		configMaps: kubeclient.Get(ctx).CoreV1(),
		client:     dynamicclient.Get(ctx).Resource(keptnv1.Resource),
		events:     wiring.Recorder(ctx, scheme.Scheme, "weft-controller", record.CorrelatorOptions{}),
	}
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "keptntaskdefinition", Logger: logging.FromContext(ctx)})

	r.definitions = compat.NewCache[keptnv1.KeptnTaskDefinition](r.group, keptnv1.Resource, "", func(definition metav1.Object) { impl.Enqueue(definition) })
	r.PromoteFunc = wiring.Promote(r.definitions.Keys)
	compat.NewCache[corev1.ConfigMap](r.group, corev1.SchemeGroupVersion.WithResource("configmaps"), codeLabel, func(configMap metav1.Object) {
		if owner := metav1.GetControllerOf(configMap); owner != nil && owner.Kind == keptnv1.Kind {
			impl.EnqueueKey(types.NamespacedName{Namespace: configMap.GetNamespace(), Name: owner.Name})
		}
	})
	return impl
}
