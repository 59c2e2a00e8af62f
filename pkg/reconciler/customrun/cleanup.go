package customrun

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/tracker"
)

// cleanup is the state of the work that is left once the runs of one name have ended or are gone: removing their
// children's finalizers, and stopping the pods that Tekton has left.
type cleanup struct {
	// runs has those runs by UID. Children that have lost their owner reference are under the empty UID.
	runs map[types.UID]*endedRun
	// removableAt is when the finalizer may be removed, for each child that this replica knows to be in its run's journal.
	removableAt map[types.UID]time.Time
	// pending lists the children whose finalizers are to be removed next. done has those already handled, which the
	// informers may still list.
	pending []child.Status
	done    map[types.UID]bool
}

type endedRun struct {
	// removableAt applies to the children that cleanup.removableAt lacks. Another replica may have led the run, and have a
	// Create in flight.
	removableAt time.Time
	// podsMayLive is set for a run that need not have waited for its pods, as after an abort.
	podsMayLive bool
}

// handOver passes what a runner knows of its children to the cleanup, and returns until when a Create of the run may still
// be stored. The caller must have locked the mutex.
func (r *reconciler) handOver(key types.NamespacedName) time.Time {
	if current := r.runners[key]; current.Runner != nil {
		current.Close()
		if journaled, createsInFlightUntil := current.Journaled(); journaled != nil {
			for uid := range journaled {
				r.cleanupOf(key).removableAt[uid] = createsInFlightUntil
			}
			return createsInFlightUntil
		}
	}
	return r.clock.Now().Add(child.MaxCreateInFlight)
}

// cleanupOf returns the cleanup of a name, and starts one if there is none. The caller must have locked the mutex.
func (r *reconciler) cleanupOf(key types.NamespacedName) *cleanup {
	if r.cleanups[key] == nil {
		r.cleanups[key] = &cleanup{runs: map[types.UID]*endedRun{}, removableAt: map[types.UID]time.Time{}, done: map[types.UID]bool{}}
	}
	return r.cleanups[key]
}

func (r *reconciler) dropCleanup(key types.NamespacedName) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.cleanups, key)
}

// midCleanup reports whether a run has ended and is part-way through removing finalizers, so that Reconcile can skip its
// other work.
func (r *reconciler) midCleanup(key types.NamespacedName) bool {
	run, err := r.lister.CustomRuns(key.Namespace).Get(key.Name)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return (err != nil || run.IsDone()) && r.cleanups[key] != nil && len(r.cleanups[key].pending) > 0
}

// cleanUp does a bounded part of the work, and comes back for the rest.
func (r *reconciler) cleanUp(ctx context.Context, key types.NamespacedName) (err error) {
	const recheckAfter = time.Second
	run, _ := r.lister.CustomRuns(key.Namespace).Get(key.Name) // nil if it is gone
	r.mutex.Lock()
	current, c := r.runners[key], r.cleanups[key]
	// Nothing is left of an earlier run of this name, so spare the passes of the active run a list of its children.
	if c == nil && current.Runner != nil && current.swept {
		r.mutex.Unlock()
		return nil
	}
	c = r.cleanupOf(key)
	r.mutex.Unlock()
	defer func() {
		if err != nil {
			r.wakeAfter(key, 10*time.Second) // the queue's own back-off grows to many minutes
		}
	}()

	if len(c.pending) == 0 {
		left, err := r.listForCleanup(ctx, key, run, c)
		if err != nil {
			return err
		}
		if !left && current.Runner == nil && current.uid != "" {
			return nil // the cache does not show the run's end yet, and that event will come
		}
		if !left {
			r.finishCleanup(key)
			return nil
		}
	}
	for calls := 0; len(c.pending) > 0 && calls < tracker.CallsPerSync; calls++ {
		next := c.pending[0]
		c.pending = c.pending[1:]
		switch failure := r.cluster.Children[next.Kind].RemoveFinalizer(ctx, next); {
		case kube.IsRefused(failure):
			// The next list has it again. Meanwhile it must not hold up the others.
			logging.FromContext(ctx).Warnw("The cluster refused to remove a child's finalizer", zap.String("child", next.Name), zap.Error(failure))
			c.removableAt[next.UID] = r.clock.Now().Add(time.Minute)
		case failure != nil:
			return failure
		default:
			c.done[next.UID] = true
		}
	}
	if len(c.pending) > 0 {
		r.wakeAfter(key, 0)
	} else {
		r.wakeAfter(key, recheckAfter)
	}
	return nil
}

// finishCleanup notes, for a run that goes on, that nothing of an earlier run of its name is left.
func (r *reconciler) finishCleanup(key types.NamespacedName) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.cleanups, key)
	if current, active := r.runners[key]; active {
		current.swept = true
		r.runners[key] = current
	}
}

// listForCleanup fills pending with the children whose finalizers may go now, and reports whether any work is left.
func (r *reconciler) listForCleanup(ctx context.Context, key types.NamespacedName, cached *v1beta1.CustomRun, c *cleanup) (left bool, err error) {
	for _, kind := range slices.Sorted(maps.Keys(r.cluster.Children)) {
		for _, owned := range r.cluster.Children[kind].WithFinalizer(key) {
			if isActive(cached, owned.Owner.UID) {
				continue
			}
			ended, err := r.recordEnd(ctx, key, cached, c, owned.Owner.UID)
			if err != nil {
				return true, err
			}
			left = true
			if ended == nil || c.done[owned.UID] {
				continue
			}
			removableAt, journaled := c.removableAt[owned.UID]
			if !journaled {
				removableAt = ended.removableAt
			}
			if !r.clock.Now().Before(removableAt) {
				c.pending = append(c.pending, owned)
			} else if owned.Deleted && !owned.Done() {
				ended.podsMayLive = true // Kubernetes deletes them only once the child is gone
			}
		}
	}
	slices.SortFunc(c.pending, func(a, b child.Status) int {
		return cmp.Or(cmp.Compare(urgency(b), urgency(a)), cmp.Compare(a.Name, b.Name))
	})
	for _, uid := range slices.Sorted(maps.Keys(c.runs)) {
		if ended := c.runs[uid]; ended.podsMayLive {
			pods, err := r.core.StopLeftoverPods(ctx, key.Namespace, uid, r.clock.Now())
			// A pod on a node that is cut off never stops, so give up checking once no child has a finalizer.
			ended.podsMayLive = err != nil || pods.MayRunSteps && left
			left = left || err != nil
			// Keep the finalizers while a pod is stopping. It may ignore its deadline, and they are how a new leader finds
			// the run.
			if err != nil || pods.Stopping {
				c.pending = slices.DeleteFunc(c.pending, func(owned child.Status) bool { return owned.Owner.UID == uid && !owned.Deleted })
			}
		}
	}
	return left, nil
}

// urgency puts first the children that are being deleted, since someone waits for those.
func urgency(owned child.Status) int {
	if owned.Deleted {
		return 1
	}
	return 0
}

func isActive(run *v1beta1.CustomRun, uid types.UID) bool {
	return run != nil && run.UID == uid && !run.IsDone() && run.DeletionTimestamp == nil
}

// recordEnd adds a run to the cleanup if it has ended or is gone, and returns nil if it is active. The cache can show that
// a run has ended, but only the API server that it is gone.
func (r *reconciler) recordEnd(ctx context.Context, key types.NamespacedName, run *v1beta1.CustomRun, c *cleanup, uid types.UID) (*endedRun, error) {
	if ended := c.runs[uid]; ended != nil {
		return ended, nil
	}
	if run == nil || run.UID != uid {
		var err error
		if run, err = r.core.Tekton.TektonV1beta1().CustomRuns(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			run = nil
		} else if err != nil {
			return nil, err
		}
	}
	if isActive(run, uid) {
		return nil, nil
	}
	c.runs[uid] = &endedRun{removableAt: r.clock.Now().Add(child.MaxCreateInFlight)}
	if run != nil && run.UID == uid && run.Status.CompletionTime != nil {
		c.runs[uid] = &endedRun{removableAt: run.Status.CompletionTime.Add(child.MaxCreateInFlight), podsMayLive: !run.IsSuccessful()}
	}
	return c.runs[uid], nil
}
