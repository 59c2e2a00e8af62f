// Package remotepipelinerun runs a dormant PipelineRun on another cluster, as a CustomRun that it owns, and mirrors the status.
package remotepipelinerun

import (
	"context"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	tektonclient "github.com/tektoncd/pipeline/pkg/client/injection/client"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/kmeta"
	"knative.dev/pkg/logging"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/compat"
	"weft.dev/weft/internal/compile/pipeline"
	"weft.dev/weft/pkg/apis/weft"
	weftclient "weft.dev/weft/pkg/client/injection/client"
)

const workers = 4

// NewController makes the controller, which is idle until config/compat/ocm is applied.
// It needs the same context as the CustomRun controller.
func NewController(ctx context.Context, watcher configmap.Watcher) *controller.Impl {
	logger := logging.FromContext(ctx)
	runs := customruninformer.Get(ctx)
	r := &reconciler{group: compat.Watch(ctx, watcher, compat.OCM), tekton: tektonclient.Get(ctx), weft: weftclient.Get(ctx), runs: runs.Lister()}
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "remotepipelinerun", Logger: logger, Concurrency: workers})
	// What is beneath a run may have inherited the label, and is not sent on its own.
	r.labelled = compat.NewCache[tektonv1.PipelineRun](r.group, tektonv1.SchemeGroupVersion.WithResource("pipelineruns"),
		weft.RemoteLabel+",!"+weft.RunLabel, func(object metav1.Object) { impl.Enqueue(object) })
	r.PromoteFunc = func(bucket knative.Bucket, enqueue func(knative.Bucket, types.NamespacedName)) error {
		for _, key := range r.labelled.Keys() {
			enqueue(bucket, key)
		}
		// These also lead to a PipelineRun that lost its label while no replica led.
		all, err := r.runs.List(labels.Everything())
		for _, run := range all {
			if _, sent := pipeline.SenderOf(run); sent {
				enqueue(bucket, types.NamespacedName{Namespace: run.Namespace, Name: run.Name})
			}
		}
		return err
	}
	if _, err := runs.Informer().AddEventHandler(controller.HandleAll(func(event any) {
		if run, err := kmeta.DeletionHandlingAccessor(event); err == nil {
			if _, sent := pipeline.SenderOf(run); sent {
				impl.Enqueue(run) // it has its PipelineRun's name
			}
		}
	})); err != nil {
		logger.Fatalw("Adding an event handler", zap.Error(err))
	}
	return impl
}
