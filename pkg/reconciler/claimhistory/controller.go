// Package claimhistory keeps each ClaimHistory's list of the pods that have written to its claim from outside a run.
package claimhistory

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/run/podwrites"
	"weft.dev/weft/pkg/client/clientset/versioned"
	weftclient "weft.dev/weft/pkg/client/injection/client"
	historyinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/claimhistory"
)

// NewController returns the controller. Without it, a pod's write to a claim is forgotten when the pod is deleted.
func NewController(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	histories := historyinformer.Get(ctx).Informer()
	r := &reconciler{client: weftclient.Get(ctx), pods: podwrites.Get(ctx)}
	r.PromoteFunc = wiring.Promote(func() []types.NamespacedName { return wiring.Keys(histories) })
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "claimhistory", Logger: logging.FromContext(ctx)})
	wiring.Watch(ctx, podwrites.Informer(ctx), r.pods.PodEvents(impl.EnqueueKey))
	wiring.Watch(ctx, histories, r.pods.HistoryEvents(impl.EnqueueKey))
	return impl
}

type reconciler struct {
	knative.LeaderAwareFuncs
	client versioned.Interface
	pods   *podwrites.Watcher
}

func (r *reconciler) Reconcile(ctx context.Context, name string) error {
	parsed, err := cache.ParseObjectName(name)
	if err != nil {
		return controller.NewPermanentError(err)
	}
	key := parsed.AsNamespacedName()
	if !r.IsLeaderFor(key) {
		return controller.NewSkipKey(name)
	}
	history := r.pods.History(key)
	if history == nil {
		return nil
	}
	pods := r.pods.ToRecord(history)
	if equality.Semantic.DeepEqual(pods, history.Spec.Pods) {
		return nil
	}
	history = history.DeepCopy()
	history.Spec.Pods = pods
	_, err = r.client.WeftV1alpha1().ClaimHistories(key.Namespace).Update(ctx, history, metav1.UpdateOptions{})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // the informer's event for that change queues it again
	}
	return err
}
