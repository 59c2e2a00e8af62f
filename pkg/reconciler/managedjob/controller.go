// Package managedjob runs each ManagedJob once, as a CustomRun that it owns, and reports as the original operator does.
package managedjob

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	tektonclient "github.com/tektoncd/pipeline/pkg/client/injection/client"
	taskruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1/taskrun/filtered"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection/clients/dynamicclient"
	"knative.dev/pkg/logging"
	knative "knative.dev/pkg/reconciler"

	"k8s.io/utils/clock"

	"weft.dev/weft/internal/kind/managedjob/descriptor"
	"weft.dev/weft/internal/kind/managedjob/jobprogress"
	"weft.dev/weft/internal/kube/compat"
	"weft.dev/weft/internal/kube/wiring"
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
		clock:    clock.RealClock{},
		group:    compat.Watch(ctx, watcher, descriptor.CompatFolder),
		client:   dynamicclient.Get(ctx).Resource(v1beta1.ManagedJobs),
		tekton:   tektonclient.Get(ctx),
		weft:     weftclient.Get(ctx),
		runs:     runs.Lister(),
		taskRuns: taskruninformer.Get(ctx, weft.RunLabel).Lister(),
		reporter: newReporter(newRecorder(ctx), prometheus.DefaultRegisterer),
	}
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "managedjob", Logger: logger, Concurrency: workers})
	r.objects = compat.NewCache[jobprogress.Object](r.group, v1beta1.ManagedJobs, "", func(object metav1.Object) { impl.Enqueue(object) })
	r.PromoteFunc = wiring.Promote(func() []types.NamespacedName {
		r.reporter.setLeaderSince(r.clock.Now())
		return r.objects.Keys()
	})
	r.DemoteFunc = func(bucket knative.Bucket) { r.reporter.forgetAll(bucket.Has) }
	r.group.WhileInstalled(func(installed context.Context) {
		<-installed.Done()
		r.reporter.forgetAll(func(types.NamespacedName) bool { return true })
	})

	wiring.Watch(ctx, runs.Informer(), cache.FilteringResourceEventHandler{
		FilterFunc: func(event any) bool { return controller.FilterControllerGK(kind.GroupKind())(wiring.Unwrap(event)) },
		Handler:    controller.HandleAll(impl.EnqueueControllerOf),
	})
	return impl
}

func newRecorder(ctx context.Context) record.EventRecorder {
	// The default of 25 events for an object would drop the last one of a ManagedJob with nine jobs.
	return wiring.Recorder(ctx, scheme.Scheme, "weft-managedjob", record.CorrelatorOptions{BurstSize: 1000, QPS: 1})
}
