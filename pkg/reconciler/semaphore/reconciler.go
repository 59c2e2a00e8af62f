package semaphore

import (
	"context"
	"slices"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	tektonclients "github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	tektonlisters "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/controller"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/child"
	"weft.dev/weft/internal/lock"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/pkg/client/clientset/versioned"
	listers "weft.dev/weft/pkg/client/listers/weft/v1alpha1"
)

type reconciler struct {
	knative.LeaderAwareFuncs
	client     versioned.Interface
	tekton     tektonclients.Interface
	core       child.Core
	semaphores listers.SemaphoreLister
	runs       tektonlisters.CustomRunLister
	wakeAfter  func(semaphore any, after time.Duration)
}

func (r *reconciler) Reconcile(ctx context.Context, key string) error {
	name, err := cache.ParseObjectName(key)
	if err != nil || !r.IsLeaderFor(name.AsNamespacedName()) {
		return controller.NewSkipKey(key)
	}
	semaphore, err := r.semaphores.Semaphores(name.Namespace).Get(name.Name)
	if err == nil {
		err = r.settle(ctx, semaphore)
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (r *reconciler) settle(ctx context.Context, semaphore *v1alpha1.Semaphore) error {
	gone := map[types.UID]bool{}
	for _, ticket := range lock.Tickets(semaphore) {
		if _, judged := gone[ticket.RunUID]; judged {
			continue
		}
		var err error
		if gone[ticket.RunUID], err = r.isGone(ctx, semaphore, ticket); err != nil {
			return err
		}
	}
	client := r.client.WeftV1alpha1().Semaphores(semaphore.Namespace)
	semaphore, err := lock.Update(ctx, client, semaphore, time.Now(), func(status *v1alpha1.SemaphoreStatus) {
		lock.Remove(status, func(t v1alpha1.Ticket) bool { return gone[t.RunUID] })
	})
	if err != nil || semaphore.Spec.ConcurrencyKey == "" || len(lock.Tickets(semaphore)) > 0 {
		return err
	}
	// A concurrency group's Semaphore is empty for a moment after it is made, too.
	const grace = 10 * time.Second
	if left := grace - time.Since(semaphore.CreationTimestamp.Time); left > 0 {
		r.wakeAfter(semaphore, left)
		return nil
	}
	return client.Delete(ctx, semaphore.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &semaphore.ResourceVersion}})
}

func alive(run *v1beta1.CustomRun, uid types.UID) bool {
	return run.UID == uid && !run.IsDone() && run.DeletionTimestamp == nil
}

// isGone reports whether a ticket's run is dead, by a live read, and for a holder whether its pods have stopped too.
func (r *reconciler) isGone(ctx context.Context, semaphore *v1alpha1.Semaphore, ticket v1alpha1.Ticket) (bool, error) {
	namespace := semaphore.Namespace
	if run, err := r.runs.CustomRuns(namespace).Get(ticket.Run); err == nil && alive(run, ticket.RunUID) {
		return false, nil
	}
	run, err := r.tekton.TektonV1beta1().CustomRuns(namespace).Get(ctx, ticket.Run, metav1.GetOptions{})
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return false, err
	case err == nil && alive(run, ticket.RunUID):
		return false, nil
	case !slices.ContainsFunc(semaphore.Status.Holders, func(t v1alpha1.Ticket) bool { return t.RunUID == ticket.RunUID }):
		return true, nil
	}
	working, err := r.stillWorks(ctx, namespace, ticket)
	if working {
		r.wakeAfter(semaphore, 500*time.Millisecond)
	}
	return !working, err
}

// stillWorks looks at TaskRuns first, since one that awaits the garbage collector can yet start a pod.
func (r *reconciler) stillWorks(ctx context.Context, namespace string, ticket v1alpha1.Ticket) (bool, error) {
	taskRuns, err := r.tekton.TektonV1().TaskRuns(namespace).List(ctx, metav1.ListOptions{LabelSelector: weft.RunLabel + "=" + ticket.Run})
	if err != nil {
		return true, err
	}
	if slices.ContainsFunc(taskRuns.Items, func(taskRun tektonv1.TaskRun) bool {
		owner := metav1.GetControllerOfNoCopy(&taskRun)
		return !taskRun.IsDone() && taskRun.DeletionTimestamp == nil && owner != nil && owner.UID == ticket.RunUID
	}) {
		return true, nil
	}
	pods, err := r.core.LivePods(ctx, namespace, []string{ticket.Run})
	return err != nil || len(pods) > 0, err
}
