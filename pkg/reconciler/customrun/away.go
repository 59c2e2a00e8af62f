package customrun

import (
	"context"
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/child"
)

func holdsAway(run *v1beta1.CustomRun) bool {
	return slices.Contains(run.Finalizers, child.AwayFinalizer)
}

// recall deletes a run's works and lets the run go. It does not wait for them, as their cluster may be offline.
func (r *reconciler) recall(ctx context.Context, run *v1beta1.CustomRun) error {
	if err := r.hub.Recall(ctx, run.UID); err != nil {
		return err
	}
	// The run's children here are seen to once the cache shows it released.
	r.wakeAfter(keyOf(run), time.Second)
	return r.core.Release(ctx, run)
}
