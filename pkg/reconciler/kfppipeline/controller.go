// Package kfppipeline validates each KFPPipeline, and writes its version and Ready condition to its status.
package kfppipeline

import (
	"context"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	weftclient "weft.dev/weft/pkg/client/injection/client"
	kfpinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/kfppipeline"
)

// NewController returns the controller. It also makes the shared informer drop each KFPPipeline's spec.
func NewController(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	logger := logging.FromContext(ctx)
	pipelines := kfpinformer.Get(ctx)
	r := &reconciler{client: weftclient.Get(ctx), lister: pipelines.Lister(), clock: clock.RealClock{}}
	r.PromoteFunc = wiring.Promote(func() []types.NamespacedName { return wiring.Keys(pipelines.Informer()) })
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "kfppipeline", Logger: logger})
	wiring.Watch(ctx, pipelines.Informer(), controller.HandleAll(impl.Enqueue))
	if err := pipelines.Informer().SetTransform(trim); err != nil {
		logger.Fatalw("Setting up the informer", zap.Error(err))
	}
	return impl
}

// trim drops the spec, which can be a megabyte, and the annotations and managed fields, which can repeat it.
func trim(object any) (any, error) {
	pipeline, ok := object.(*v1alpha1.KFPPipeline)
	if !ok {
		return object, nil
	}
	return &v1alpha1.KFPPipeline{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pipeline.Namespace, Name: pipeline.Name, UID: pipeline.UID, ResourceVersion: pipeline.ResourceVersion, Generation: pipeline.Generation,
		},
		Status: pipeline.Status,
	}, nil
}
