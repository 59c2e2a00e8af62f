// Package kfppipeline checks each KFPPipeline, has its source compiled, and stores its versions.
package kfppipeline

import (
	"context"
	"errors"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tektonclient "github.com/tektoncd/pipeline/pkg/client/injection/client"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	weftclient "weft.dev/weft/pkg/client/injection/client"
	kfpinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/kfppipeline"
	versioninformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/kfppipelineversion"
	configinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/runconfiguration"
)

var pipelineKind = v1alpha1.SchemeGroupVersion.WithKind(v1alpha1.KindKFPPipeline)

// NewController returns the controller. It also makes the shared informers drop the compiled pipelines.
func NewController(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	logger := logging.FromContext(ctx)
	pipelines, versions, runs := kfpinformer.Get(ctx), versioninformer.Get(ctx), customruninformer.Get(ctx)
	r := &reconciler{
		client: weftclient.Get(ctx), tekton: tektonclient.Get(ctx), clock: clock.RealClock{},
		pipelines: pipelines.Lister(), versions: versions.Lister(), runs: runs.Lister(), configs: configinformer.Get(ctx).Lister(),
	}
	r.PromoteFunc = wiring.Promote(func() []types.NamespacedName { return wiring.Keys(pipelines.Informer()) })
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "kfppipeline", Logger: logger})
	wiring.Watch(ctx, pipelines.Informer(), controller.HandleAll(impl.Enqueue))
	owned := controller.FilterControllerGK(pipelineKind.GroupKind())
	enqueueOwner := func(object any) {
		if owned(wiring.Unwrap(object)) {
			impl.EnqueueControllerOf(object)
		}
	}
	wiring.Watch(ctx, versions.Informer(), cache.ResourceEventHandlerFuncs{DeleteFunc: enqueueOwner})
	wiring.Watch(ctx, runs.Informer(), cache.ResourceEventHandlerFuncs{AddFunc: enqueueOwner, DeleteFunc: enqueueOwner, UpdateFunc: func(_, run any) {
		if run.(*v1beta1.CustomRun).IsDone() {
			enqueueOwner(run)
		}
	}})
	if err := errors.Join(pipelines.Informer().SetTransform(trim), versions.Informer().SetTransform(trim)); err != nil {
		logger.Fatalw("Setting up the informers", zap.Error(err))
	}
	return impl
}

// trim drops the compiled pipeline, which can be a megabyte, and the annotations and managed fields, which can repeat it.
func trim(object any) (any, error) {
	identity := func(meta *metav1.ObjectMeta) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, ResourceVersion: meta.ResourceVersion, Generation: meta.Generation,
			OwnerReferences: meta.OwnerReferences,
		}
	}
	switch object := object.(type) {
	case *v1alpha1.KFPPipeline:
		return &v1alpha1.KFPPipeline{ObjectMeta: identity(&object.ObjectMeta), Spec: v1alpha1.KFPPipelineSpec{Retention: object.Spec.Retention}, Status: object.Status}, nil
	case *v1alpha1.KFPPipelineVersion:
		return &v1alpha1.KFPPipelineVersion{ObjectMeta: identity(&object.ObjectMeta)}, nil
	default:
		return object, nil
	}
}

// ownedBy leaves out blockOwnerDeletion, for which some clusters demand the right to update the owner's finalizers.
func ownedBy(pipeline *v1alpha1.KFPPipeline, name string) metav1.ObjectMeta {
	owner := metav1.NewControllerRef(pipeline, pipelineKind)
	owner.BlockOwnerDeletion = nil
	return metav1.ObjectMeta{Namespace: pipeline.Namespace, Name: name, OwnerReferences: []metav1.OwnerReference{*owner}}
}
