// Package claimhistory records in each ClaimHistory what no run does: the other pods that write to its claim, and the end of
// a run that was deleted or aborted.
package claimhistory

import (
	"context"
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tekton "github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	tektonclient "github.com/tektoncd/pipeline/pkg/client/injection/client"
	customruninformer "github.com/tektoncd/pipeline/pkg/client/injection/informers/pipeline/v1beta1/customrun"
	listers "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/internal/run/podwrites"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/pkg/client/clientset/versioned"
	weftclient "weft.dev/weft/pkg/client/injection/client"
	historyinformer "weft.dev/weft/pkg/client/injection/informers/weft/v1alpha1/claimhistory"
)

// NewController returns the controller. Without it, a pod's write to a claim is forgotten when the pod is deleted.
func NewController(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	histories := historyinformer.Get(ctx).Informer()
	runs := customruninformer.Get(ctx)
	r := &reconciler{client: weftclient.Get(ctx), tekton: tektonclient.Get(ctx), runs: runs.Lister(), pods: podwrites.Get(ctx)}
	r.PromoteFunc = wiring.Promote(func() []types.NamespacedName { return wiring.Keys(histories) })
	impl := controller.NewContext(ctx, r, controller.ControllerOptions{WorkQueueName: "claimhistory", Logger: logging.FromContext(ctx)})
	wiring.Watch(ctx, podwrites.Informer(ctx), r.pods.PodEvents(impl.EnqueueKey))
	wiring.Watch(ctx, histories, r.pods.HistoryEvents(impl.EnqueueKey))
	// No event says that the pod watch had a gap, or that the last pod of an aborted run has stopped.
	const lookEvery = 5 * time.Second
	go wait.UntilWithContext(ctx, func(context.Context) {
		for _, claim := range slices.Concat(r.pods.Unrecorded(), r.withLostWriters(histories.GetStore())) {
			impl.EnqueueKey(claim)
		}
	}, lookEvery)
	// A run stops matching the filter when it finishes, which calls DeleteFunc too.
	wiring.Watch(ctx, runs.Informer(), cache.FilteringResourceEventHandler{
		FilterFunc: func(object any) bool {
			run, known := object.(*v1beta1.CustomRun)
			return !known || !run.IsDone()
		},
		Handler: cache.ResourceEventHandlerFuncs{DeleteFunc: func(object any) {
			run, _ := cache.DeletionHandlingObjectToName(object)                                                        // a run always has a name
			ofNamespace, _ := historyinformer.Get(ctx).Lister().ClaimHistories(run.Namespace).List(labels.Everything()) // a lister does not fail
			for _, history := range ofNamespace {
				if slices.ContainsFunc(history.Spec.Writers, func(writer v1alpha1.ClaimWriter) bool { return writer.Ended == nil && writer.Run == run.Name }) {
					impl.EnqueueKey(wiring.Key(history))
				}
			}
		}},
	})
	return impl
}

func (r *reconciler) withLostWriters(histories cache.Store) (claims []types.NamespacedName) {
	for _, object := range histories.List() {
		history := object.(*v1alpha1.ClaimHistory)
		if slices.ContainsFunc(history.Spec.Writers, func(writer v1alpha1.ClaimWriter) bool { return r.seemsLost(history, writer) }) {
			claims = append(claims, wiring.Key(history))
		}
	}
	return claims
}

type reconciler struct {
	knative.LeaderAwareFuncs
	client versioned.Interface
	tekton tekton.Interface
	runs   listers.CustomRunLister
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
	recorded := &history.Spec
	history = history.DeepCopy()
	r.pods.Record(history)
	if err := r.endLostWriters(ctx, history); err != nil || equality.Semantic.DeepEqual(&history.Spec, recorded) {
		return err
	}
	_, err = r.client.WeftV1alpha1().ClaimHistories(key.Namespace).Update(ctx, history, metav1.UpdateOptions{})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // the informer's event for that change queues it again
	}
	return err
}

// endLostWriters gives an end to the runs that recorded none, once their pods have stopped. Without one, a run would undo every later success too.
func (r *reconciler) endLostWriters(ctx context.Context, history *v1alpha1.ClaimHistory) error {
	for i := range history.Spec.Writers {
		writer := &history.Spec.Writers[i]
		if !r.seemsLost(history, *writer) {
			continue
		}
		// The cache may lack a run that another replica has just begun.
		run, err := r.tekton.TektonV1beta1().CustomRuns(history.Namespace).Get(ctx, writer.Run, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if err != nil || !goesOn(run, *writer) {
			writer.Ended = new(metav1.NowMicro())
		}
	}
	return nil
}

// seemsLost reports whether, by the informers, a writer with no end can write no more.
func (r *reconciler) seemsLost(history *v1alpha1.ClaimHistory, writer v1alpha1.ClaimWriter) bool {
	if writer.Ended != nil || r.pods.MayStillWrite(wiring.Key(history), writer.UID) {
		return false
	}
	run, err := r.runs.CustomRuns(history.Namespace).Get(writer.Run)
	return err != nil || !goesOn(run, writer)
}

// goesOn is true for a while after an abort, which does not wait for Creates in flight, so that a pod may yet appear.
func goesOn(run *v1beta1.CustomRun, writer v1alpha1.ClaimWriter) bool {
	ended := run.Status.CompletionTime
	return run.UID == writer.UID && (!run.IsDone() || controls.Of(run).Aborted() && ended != nil && time.Since(ended.Time) < child.MaxCreateInFlight)
}
