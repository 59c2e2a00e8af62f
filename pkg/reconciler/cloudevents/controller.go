// Package cloudevents tells the operator's sink of each run's end.
//
// A run's final status says that an event is due, and an annotation that it has been sent. So the event survives a restart, and
// the run never waits for the sink.
package cloudevents

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/cloudevents/sdk-go/v2/client"
	cecontext "github.com/cloudevents/sdk-go/v2/context"
	"github.com/cloudevents/sdk-go/v2/protocol"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tekton "github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	tektonscheme "github.com/tektoncd/pipeline/pkg/client/clientset/versioned/scheme"
	tektonclient "github.com/tektoncd/pipeline/pkg/client/injection/client"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	listers "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1beta1"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/client/clientset/versioned"
	weftclient "weft.dev/weft/pkg/client/injection/client"
)

const (
	workers          = 4
	reconcileTimeout = time.Minute
	sendTimeout      = 20 * time.Second
	maxBackoff       = 5 * time.Minute
)

// NewController returns the controller.
func NewController(ctx context.Context, watcher configmap.Watcher) *controller.Impl {
	logger := logging.FromContext(ctx)
	// After a redirect, a GET with no body would be answered with 200, and count as delivered.
	sender, err := client.NewHTTP(cehttp.WithClient(http.Client{Timeout: sendTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}))
	if err != nil {
		logger.Fatalw("Setting up the CloudEvents client", zap.Error(err))
	}
	runs := customruninformer.Get(ctx)
	r := &reconciler{
		tekton: tektonclient.Get(ctx), weft: weftclient.Get(ctx), runs: runs.Lister(), sender: sender,
		recorder: wiring.Recorder(ctx, tektonscheme.Scheme, "weft-controller", record.CorrelatorOptions{}),
		// The CustomRun controller logs what is wrong with the settings.
		settings: config.Watch(watcher, zap.NewNop().Sugar(), all.Kinds.Settings...),
	}
	r.PromoteFunc = wiring.Promote(func() []types.NamespacedName { return wiring.Keys(runs.Informer()) })
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{
		WorkQueueName: "cloudevents", Logger: wiring.Quiet(logger), Concurrency: workers,
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[any](time.Second, maxBackoff),
	})
	pending := func(object any) bool {
		run, ok := object.(*v1beta1.CustomRun)
		return ok && isPending(run)
	}
	wiring.Watch(ctx, runs.Informer(), cache.FilteringResourceEventHandler{FilterFunc: pending, Handler: controller.HandleAll(impl.Enqueue)})
	watcher.Watch(config.MapName, func(*corev1.ConfigMap) { impl.FilteredGlobalResync(pending, runs.Informer()) })
	return impl
}

func isPending(run *v1beta1.CustomRun) bool {
	return all.Kinds.CompilerFor(&run.Spec) != nil && status.IsEventPending(run)
}

type reconciler struct {
	knative.LeaderAwareFuncs
	tekton   tekton.Interface
	weft     versioned.Interface
	runs     listers.CustomRunLister
	sender   client.Client
	recorder record.EventRecorder
	settings func() config.Settings
}

func (r *reconciler) Reconcile(ctx context.Context, key string) error {
	name, err := cache.ParseObjectName(key)
	if err != nil || !r.IsLeaderFor(name.AsNamespacedName()) {
		return controller.NewSkipKey(key)
	}
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	run, err := r.runs.CustomRuns(name.Namespace).Get(name.Name)
	if err == nil && isPending(run) {
		if err = r.send(ctx, run); err == nil {
			err = kube.MarkWithUID(ctx, r.tekton.TektonV1beta1().CustomRuns(run.Namespace), run, weft.EventSentAnnotation)
		}
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// send drops the event if the operator has removed the sink.
func (r *reconciler) send(ctx context.Context, run *v1beta1.CustomRun) error {
	sink := r.settings().Finished.CloudEventsSink
	if sink == "" {
		return nil
	}
	event, err := eventOf(ctx, r.weft.WeftV1alpha1().Journals(run.Namespace), run)
	if err != nil {
		return err
	}
	if result := r.sender.Send(cecontext.WithTarget(ctx, sink), event); !protocol.IsACK(result) {
		// The error may have the sink's URL, which is the operator's own.
		r.recorder.Event(run, corev1.EventTypeWarning, "CloudEventNotSent", "the sink did not accept the run's CloudEvent; Weft tries again, and its log has the cause")
		return fmt.Errorf("sending the CloudEvent: %w", result)
	}
	return nil
}
