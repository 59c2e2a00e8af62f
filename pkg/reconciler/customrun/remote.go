package customrun

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/run/child"
)

func hasRemoteFinalizer(run *v1beta1.CustomRun) bool {
	return slices.Contains(run.Finalizers, child.RemoteFinalizer)
}

// stopRemoteCreates drops the run's runner, and returns until when the Create of a ManifestWork may still be stored. A run
// that was deleted or aborted has not waited for that, so it keeps its finalizer, and with it its locks, until then.
func (r *reconciler) stopRemoteCreates(key types.NamespacedName, run *v1beta1.CustomRun) time.Time {
	if !child.RemoteCreateInFlight(run, r.clock.Now()) {
		return time.Time{}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if current := r.runners[key]; current.uid != run.UID {
		r.handOver(key)
		r.runners[key] = runnerEntry{uid: run.UID, createsInFlightUntil: r.clock.Now().Add(child.MaxCreateInFlight)}
	} else if current.Runner != nil {
		r.runners[key] = runnerEntry{uid: run.UID, createsInFlightUntil: r.handOver(key)}
	}
	return r.runners[key].createsInFlightUntil
}

// finalizeRemote deletes a run's ManifestWorks and removes its finalizer. It does not wait for them to go, as their
// cluster may be offline. If keepRuns keeps any, they and the finalizer stay until the run is deleted.
func (r *reconciler) finalizeRemote(ctx context.Context, run *v1beta1.CustomRun) (removed bool, err error) {
	if kept, err := r.hub.DeleteWorks(ctx, run.UID, run.DeletionTimestamp != nil); kept || err != nil {
		return false, err
	}
	// The local children are cleaned up by the next reconcile, once the cache shows the run without its finalizer.
	r.wakeAfter(wiring.Key(run), time.Second)
	return true, r.core.RemoveRunFinalizer(ctx, run)
}

// deleteOrphanedWorks deletes the ManifestWorks whose run is gone, because someone removed its finalizer or a Create was
// stored late.
func (r *reconciler) deleteOrphanedWorks(ctx context.Context, key types.NamespacedName, cached *v1beta1.CustomRun) error {
	uids := slices.DeleteFunc(r.hub.RunUIDsWithWorks(key), func(uid types.UID) bool { return cached != nil && uid == cached.UID })
	if len(uids) == 0 {
		return nil
	}
	live, err := r.core.Tekton.TektonV1beta1().CustomRuns(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	var failed error
	for _, uid := range uids {
		if err != nil || uid != live.UID {
			_, deleteErr := r.hub.DeleteWorks(ctx, uid, true)
			failed = errors.Join(failed, deleteErr)
		}
	}
	return failed
}
