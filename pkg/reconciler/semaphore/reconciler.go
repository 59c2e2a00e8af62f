package semaphore

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	tektonclients "github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	tektonlisters "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/controller"
	knative "knative.dev/pkg/reconciler"

	"k8s.io/utils/clock"

	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/lock"
	"weft.dev/weft/internal/run/remote"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/pkg/client/clientset/versioned"
	listers "weft.dev/weft/pkg/client/listers/weft/v1alpha1"
)

type reconciler struct {
	knative.LeaderAwareFuncs
	clock      clock.PassiveClock
	locks      *lock.Manager
	client     versioned.Interface
	tekton     tektonclients.Interface
	core       child.Core
	hub        remote.Client
	semaphores listers.SemaphoreLister
	runs       tektonlisters.CustomRunLister
	wakeAfter  func(semaphore any, after time.Duration)
	// inactive has, by key, the inactiveSince of a Semaphore that has tickets of such runs.
	inactive sync.Map
	// recounted has, by key, when a Semaphore was last written for its count alone.
	recounted sync.Map
}

// inactiveSince has when each run was first seen to have ended or to be deleted.
type inactiveSince map[types.UID]time.Time

// recountEvery keeps a thousand runs that arrive together from causing a thousand writes, each of which a hand-off could conflict with.
const recountEvery = time.Second

func (r *reconciler) Reconcile(ctx context.Context, key string) error {
	name, err := cache.ParseObjectName(key)
	if err != nil || !r.IsLeaderFor(name.AsNamespacedName()) {
		return controller.NewSkipKey(key)
	}
	semaphore, err := r.semaphores.Semaphores(name.Namespace).Get(name.Name)
	if err == nil {
		err = r.reconcile(ctx, semaphore)
	}
	if apierrors.IsNotFound(err) {
		r.recounted.Delete(key)
		r.inactive.Delete(key)
		return nil
	}
	return err
}

// syncHolders returns the state of each run that has a ticket, and comes back for those that keep their slots for now.
func (r *reconciler) syncHolders(ctx context.Context, semaphore *v1alpha1.Semaphore) (map[types.UID]holderState, error) {
	key := cache.MetaObjectToName(semaphore).String()
	stored, _ := r.inactive.Load(key)
	before, _ := stored.(inactiveSince)
	states, inactive := map[types.UID]holderState{}, inactiveSince{}
	for _, ticket := range lock.Tickets(semaphore) {
		if _, judged := states[ticket.RunUID]; judged {
			continue
		}
		since, seen := before[ticket.RunUID]
		state, err := r.syncHolder(ctx, semaphore.Namespace, ticket, seen && r.clock.Since(since) >= child.MaxCreateInFlight)
		if err != nil {
			return nil, err
		}
		states[ticket.RunUID] = state
		if state != holderActive {
			inactive[ticket.RunUID] = cmp.Or(since, r.clock.Now())
		}
		switch state {
		case holderStopping:
			r.wakeAfter(semaphore, 500*time.Millisecond)
		case holderStoppingRemotely:
			r.wakeAfter(semaphore, 2*time.Second)
		case holderDeleted:
			r.wakeAfter(semaphore, child.MaxCreateInFlight-r.clock.Since(inactive[ticket.RunUID]))
		}
	}
	if len(inactive) == 0 {
		r.inactive.Delete(key)
	} else {
		r.inactive.Store(key, inactive)
	}
	return states, nil
}

func (r *reconciler) reconcile(ctx context.Context, semaphore *v1alpha1.Semaphore) error {
	states, err := r.syncHolders(ctx, semaphore)
	if err != nil {
		return err
	}
	semaphore, err = r.locks.Update(ctx, semaphore, r.clock.Now(), func(status *v1alpha1.SemaphoreStatus) {
		status.Queue = slices.DeleteFunc(status.Queue, func(t v1alpha1.Ticket) bool { return states[t.RunUID] != holderActive })
		lock.Remove(status, func(t v1alpha1.Ticket) bool { return states[t.RunUID] == holderGone })
	})
	if err != nil {
		return err
	}
	// A free slot is being kept for an older run, and no event tells when that run turns out not to want it.
	if len(semaphore.Status.Queue) > 0 && lock.FreeSlots(semaphore) > 0 {
		r.wakeAfter(semaphore, 100*time.Millisecond)
	}
	if held := len(semaphore.Status.Holders) > 0; held != slices.Contains(semaphore.Finalizers, inUseFinalizer) {
		return r.setInUse(ctx, semaphore, held)
	}
	if waiting := r.locks.Waiting(semaphore); waiting != semaphore.Status.Waiting {
		return r.recount(ctx, semaphore, waiting)
	}
	if (semaphore.Spec.ConcurrencyKey != "" || semaphore.Spec.OnDemand) && semaphore.Status.Held+semaphore.Status.Waiting == 0 {
		return r.deleteIfExpired(ctx, semaphore)
	}
	return nil
}

// recount writes the number of waiting runs. Runs that wait behind a full queue do not write the Semaphore themselves.
func (r *reconciler) recount(ctx context.Context, semaphore *v1alpha1.Semaphore, waiting int) error {
	key := cache.MetaObjectToName(semaphore).String()
	if last, ok := r.recounted.Load(key); ok && r.clock.Since(last.(time.Time)) < recountEvery {
		r.wakeAfter(semaphore, recountEvery)
		return nil
	}
	r.recounted.Store(key, r.clock.Now())
	next := semaphore.DeepCopy()
	next.Status.Waiting = waiting
	_, err := r.client.WeftV1alpha1().Semaphores(semaphore.Namespace).UpdateStatus(ctx, next, metav1.UpdateOptions{})
	if apierrors.IsConflict(err) {
		return nil // the other write's event brings it back
	}
	return err
}

// inUseFinalizer keeps a Semaphore that has holders from being deleted and created again, which would forget them.
const inUseFinalizer = weft.GroupName + "/held"

func (r *reconciler) setInUse(ctx context.Context, semaphore *v1alpha1.Semaphore, held bool) error {
	if held && semaphore.DeletionTimestamp != nil {
		return nil // the API server accepts no new finalizer by now
	}
	// Weft's role may update a Semaphore but not patch one. Like kube.SetFinalizer, this fails if the copy is stale.
	next := semaphore.DeepCopy()
	next.Finalizers = kube.FinalizersWith(semaphore, inUseFinalizer, held)
	_, err := r.client.WeftV1alpha1().Semaphores(semaphore.Namespace).Update(ctx, next, metav1.UpdateOptions{})
	return err
}

// deleteIfExpired deletes an empty Semaphore that Weft created. It waits ten seconds after the creation, for the first
// ticket. If the Semaphore records the group's newest run, it waits a day, since an older run may still arrive and must be
// refused.
func (r *reconciler) deleteIfExpired(ctx context.Context, semaphore *v1alpha1.Semaphore) error {
	due := semaphore.CreationTimestamp.Add(10 * time.Second)
	if newest := semaphore.Status.Newest; newest != nil {
		due = newest.Since.Add(24 * time.Hour)
	}
	if left := due.Sub(r.clock.Now()); left > 0 {
		r.wakeAfter(semaphore, left)
		return nil
	}
	unchanged := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &semaphore.ResourceVersion}}
	return r.client.WeftV1alpha1().Semaphores(semaphore.Namespace).Delete(ctx, semaphore.Name, unchanged)
}
