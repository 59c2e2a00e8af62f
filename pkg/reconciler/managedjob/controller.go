// Package managedjob runs each ManagedJob once, as a CustomRun that it owns, and reports as the original operator does.
package managedjob

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	tektonclient "github.com/tektoncd/pipeline/pkg/client/injection/client"
	taskruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1/taskrun/filtered"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection/clients/dynamicclient"
	"knative.dev/pkg/logging"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/compat"
	"weft.dev/weft/internal/jobprogress"
	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
	"weft.dev/weft/pkg/apis/weft"
	weftclient "weft.dev/weft/pkg/client/injection/client"
)

const workers = 4

// NewController makes the controller, which is idle until config/compat/managedjob is applied.
// It needs the same context as the CustomRun controller.
func NewController(ctx context.Context, watcher configmap.Watcher) *controller.Impl {
	logger := logging.FromContext(ctx)
	runs := customruninformer.Get(ctx)
	r := &reconciler{
		group:    compat.Watch(ctx, watcher, compat.ManagedJob),
		client:   dynamicclient.Get(ctx).Resource(v1beta1.ManagedJobs),
		tekton:   tektonclient.Get(ctx),
		weft:     weftclient.Get(ctx),
		runs:     runs.Lister(),
		taskRuns: taskruninformer.Get(ctx, weft.RunLabel).Lister(),
		reporter: newReporter(newRecorder(ctx), prometheus.DefaultRegisterer),
	}
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "managedjob", Logger: logger, Concurrency: workers})
	r.objects = compat.NewCache[jobprogress.Object](r.group, v1beta1.ManagedJobs, "", func(object metav1.Object) { impl.Enqueue(object) })
	r.PromoteFunc = func(bucket knative.Bucket, enqueue func(knative.Bucket, types.NamespacedName)) error {
		r.reporter.lead(time.Now())
		for _, key := range r.objects.Keys() {
			enqueue(bucket, key)
		}
		return nil
	}
	r.DemoteFunc = func(bucket knative.Bucket) { r.reporter.forgetAll(bucket.Has) }
	r.group.While(func(installed context.Context) {
		<-installed.Done()
		r.reporter.forgetAll(func(types.NamespacedName) bool { return true })
	})

	if _, err := runs.Informer().AddEventHandler(cache.FilteringResourceEventHandler{
		FilterFunc: func(event any) bool {
			if tombstone, ok := event.(cache.DeletedFinalStateUnknown); ok {
				event = tombstone.Obj
			}
			return controller.FilterControllerGK(kind.GroupKind())(event)
		},
		Handler: controller.HandleAll(impl.EnqueueControllerOf),
	}); err != nil {
		logger.Fatalw("Adding an event handler", zap.Error(err))
	}
	return impl
}

func newRecorder(ctx context.Context) record.EventRecorder {
	// The default of 25 events for an object would drop the last one of a ManagedJob with nine jobs.
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{BurstSize: 1000, QPS: 1}))
	broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: kubeclient.Get(ctx).CoreV1().Events("")})
	return broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "weft-managedjob"})
}
