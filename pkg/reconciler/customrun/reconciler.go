package customrun

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	listers "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1beta1"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"
	knative "knative.dev/pkg/reconciler"

	"k8s.io/utils/clock"

	"weft.dev/weft/internal/kube/compat"
	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/remote"
	"weft.dev/weft/internal/run/runner"
	weftlisters "weft.dev/weft/pkg/client/listers/weft/v1alpha1"
)

// reconciler keeps a runner for each unfinished run that this replica leads. It is not Tekton's
// generated one, which reopens a finished run on a late cancel and writes stale status over new.
type reconciler struct {
	knative.LeaderAwareFuncs
	clock     clock.PassiveClock
	logger    *zap.SugaredLogger
	lister    listers.CustomRunLister
	configs   weftlisters.RunConfigurationLister
	cluster   *runner.Cluster
	wakeAfter func(types.NamespacedName, time.Duration)
	hub       *remote.Hub
	core      child.Core
	groups    map[string]*compat.Group

	mutex    sync.Mutex
	runners  map[types.NamespacedName]runnerEntry
	cleanups map[types.NamespacedName]*cleanup
}

type runnerEntry struct {
	uid types.UID
	// Runner is nil once the run has finished, until the cache shows that too.
	*runner.Runner
	// createsInFlightUntil is set with a nil Runner. It is until when a Create of the run may still be stored.
	createsInFlightUntil time.Time
	// swept is set while no child of an earlier run of this name is known to have its finalizer.
	swept bool
}

var (
	_ controller.Reconciler = (*reconciler)(nil)
	_ knative.LeaderAware   = (*reconciler)(nil)
)

// passTimeout frees a worker from an API server that does not answer.
const passTimeout = time.Minute

func (r *reconciler) Reconcile(ctx context.Context, name string) error {
	parsed, err := cache.ParseObjectName(name)
	if err != nil {
		return controller.NewPermanentError(err)
	}
	key := parsed.AsNamespacedName()
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	ctx = logging.WithLogger(ctx, r.logger.WithLazy("run", name))

	if !r.IsLeaderFor(key) {
		r.forget(key)
		r.dropCleanup(key)
		return controller.NewSkipKey(name)
	}
	if !r.midCleanup(key) {
		err = r.reconcile(ctx, key)
	}
	return errors.Join(err, r.cleanUp(ctx, key))
}

func (r *reconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	run, err := r.lister.CustomRuns(key.Namespace).Get(key.Name)
	// Kubernetes deletes what a run owns, so only a run with ManifestWorks, which it cannot own, has a finalizer.
	if err == nil && hasRemoteFinalizer(run) && (run.IsDone() || run.DeletionTimestamp != nil) {
		inFlightUntil := r.stopRemoteCreates(key, run)
		if r.clock.Now().Before(inFlightUntil) {
			r.wakeAfter(key, inFlightUntil.Sub(r.clock.Now()))
			_, err := r.hub.DeleteWorks(ctx, run.UID, run.DeletionTimestamp != nil)
			return errors.Join(err, r.stopOrphans(ctx, run))
		}
		r.forget(key)
		removed, err := r.finalizeRemote(ctx, run)
		if removed || err != nil {
			return err
		}
	}
	switch {
	case apierrors.IsNotFound(err):
		r.forget(key)
		return r.deleteOrphanedWorks(ctx, key, nil)
	case err == nil && (!served(run) || !r.installed(run) || isDeletedWithoutCascade(run)):
		r.forget(key)
		return nil
	case err != nil:
		return err
	// Another controller's finalizer can keep a deleted run, and so its children, in existence. They must still be
	// stopped.
	case run.IsDone(), run.DeletionTimestamp != nil:
		r.forget(key)
		return errors.Join(r.stopOrphans(ctx, run), r.expire(ctx, run), r.deleteOrphanedWorks(ctx, key, run))
	case r.holdUntilRecorded(run):
		return nil
	default:
		return r.advance(ctx, key, run)
	}
}

func (r *reconciler) stopOrphans(ctx context.Context, run *v1beta1.CustomRun) error {
	_, err := r.cluster.StopOrphans(ctx, r.cluster.Owned(run.Namespace, run.UID))
	return err
}

func isDeletedWithoutCascade(run *v1beta1.CustomRun) bool {
	return run.DeletionTimestamp != nil && slices.Contains(run.Finalizers, metav1.FinalizerOrphanDependents)
}

// advance does one pass of an unfinished run, and schedules the next.
func (r *reconciler) advance(ctx context.Context, key types.NamespacedName, run *v1beta1.CustomRun) error {
	r.mutex.Lock()
	current := r.runners[key]
	if current.uid != run.UID {
		r.handOver(key)
		current = runnerEntry{uid: run.UID, Runner: runner.New(r.cluster, run)}
		r.runners[key] = current
	}
	r.mutex.Unlock()
	if current.Runner == nil {
		return nil
	}

	result, err := current.Pass(ctx, run)
	if result.Done {
		r.mutex.Lock()
		r.runners[key] = runnerEntry{uid: run.UID, createsInFlightUntil: r.handOver(key)}
		r.mutex.Unlock()
		return err
	}
	if err != nil {
		// The queue's own back-off grows to many minutes, and a deadline must not wait for it.
		const soonest, latest = time.Second, 10 * time.Second
		r.wakeAfter(key, latest)
		if !result.Wake.IsZero() {
			r.wakeAfter(key, max(soonest, result.Wake.Sub(r.clock.Now())))
		}
	} else if !result.Wake.IsZero() {
		r.wakeAfter(key, result.Wake.Sub(r.clock.Now()))
	}
	return err
}

func (r *reconciler) forget(key types.NamespacedName) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.handOver(key)
	delete(r.runners, key)
}

// notify passes an event of a child to its run, and queues the run. A run that has no runner yet reads the cache when it gets one.
func (r *reconciler) notify(owner types.NamespacedName, status child.Status) {
	r.mutex.Lock()
	current := r.runners[owner]
	// A child of a deleted run of the same name has turned up, so the clean-up must look for finalizers again.
	if current.swept && status.HasFinalizer() && current.uid != status.Owner.UID {
		current.swept = false
		r.runners[owner] = current
	}
	r.mutex.Unlock()
	switch {
	case status.Inner.Run != "" && !status.HasFinalizer():
		// A task has ended inside a child PipelineRun.
		if current.Runner != nil && current.FollowsTasks() {
			current.NotifyOfTask(status.Inner.PipelineRun)
			r.wakeAfter(owner, 0)
		}
	case current.Runner != nil && current.uid == status.Owner.UID:
		// The usual case: a child of a run in progress was added, has ended or is gone.
		r.wakeAfter(owner, current.Notify(status))
	case status.HasFinalizer() || status.Expires() || status.Cluster != "" && !status.Deleted:
		// The child needs cleaning up. Nothing else wakes a run that is finished or gone, or not cached yet after a start.
		r.wakeAfter(owner, 0)
	default:
		if run, err := r.lister.CustomRuns(owner.Namespace).Get(owner.Name); err == nil && served(run) && (!run.IsDone() || !status.Done()) {
			r.wakeAfter(owner, 0)
		}
	}
}

func (r *reconciler) notifyOfDefinition(namespace string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for key, current := range r.runners {
		if key.Namespace == namespace && current.Runner != nil {
			current.NotifyOfDefinition()
			if current.AwaitsDefinition() {
				r.wakeAfter(key, 0)
			}
		}
	}
}

func (r *reconciler) promote(bucket knative.Bucket, enqueue func(knative.Bucket, types.NamespacedName)) error {
	r.demote(bucket) // a pass that raced the last demotion may have left a runner
	runs, err := r.lister.List(labels.Everything())
	for _, run := range runs {
		if served(run) && (!run.IsDone() || hasRemoteFinalizer(run) || len(r.expiring(run)) > 0 || r.hasOrphans(run)) {
			enqueue(bucket, wiring.Key(run))
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(r.cluster.Children)) {
		for _, key := range r.cluster.Children[kind].RunsWithFinalizers() {
			enqueue(bucket, key)
		}
	}
	for _, key := range r.hub.RunsWithWorks() {
		enqueue(bucket, key)
	}
	return err
}

// hasOrphans reports whether a finished run has an unfinished child, as when a Create was stored late while this replica
// did not lead.
func (r *reconciler) hasOrphans(run *v1beta1.CustomRun) bool {
	return slices.ContainsFunc(r.cluster.Owned(run.Namespace, run.UID), func(owned child.Status) bool { return !owned.Done() && !owned.Deleted })
}

func (r *reconciler) demote(bucket knative.Bucket) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for key, current := range r.runners {
		if !bucket.Has(key) {
			continue
		}
		if current.Runner != nil {
			current.Close()
		}
		delete(r.runners, key)
	}
	maps.DeleteFunc(r.cleanups, func(key types.NamespacedName, _ *cleanup) bool { return bucket.Has(key) })
}
