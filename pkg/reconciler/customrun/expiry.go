package customrun

import (
	"context"
	"errors"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/kube/wiring"
	"weft.dev/weft/internal/run/child"
)

// expiring lists the children of a finished run that have a TTL. An unfinished run keeps
// all of them, so none goes before its outcome is in the journal.
func (r *reconciler) expiring(run *v1beta1.CustomRun) []child.Status {
	if !run.IsDone() || run.Status.CompletionTime == nil {
		return nil
	}
	var expiring []child.Status
	for _, kind := range r.cluster.Children {
		for _, owned := range kind.OwnedBy(run.Namespace, run.UID) {
			owned.TTL = owned.TTLAfter(run.IsSuccessful())
			if owned.TTL != nil && !owned.Deleted {
				expiring = append(expiring, owned)
			}
		}
	}
	return expiring
}

// expire deletes the children whose TTL is over, and comes back for the others.
func (r *reconciler) expire(ctx context.Context, run *v1beta1.CustomRun) (err error) {
	for _, owned := range r.expiring(run) {
		if left := run.Status.CompletionTime.Add(*owned.TTL).Sub(r.clock.Now()); left > 0 {
			r.wakeAfter(wiring.Key(run), left)
		} else {
			err = errors.Join(err, r.cluster.Children[owned.Kind].Delete(ctx, owned))
		}
	}
	return err
}
