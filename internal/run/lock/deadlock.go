package lock

import (
	"context"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/run/lock/deadlock"
	"weft.dev/weft/pkg/apis/weft"
)

// CheckDeadlock is called after Sync. It returns the events that fail this run's tickets if they are the victims of a deadlock,
// and when to call it again.
func (h *RunLocks) CheckDeadlock(ctx context.Context, state deadlock.RunState, result SyncResult, now time.Time) ([]engine.Event, time.Time, error) {
	// Only a run that has a slot, or a descendant of one, can be part of a deadlock. An ancestor may get its slot at any time.
	ancestorUIDs := ancestors(state.Run)
	if !result.hasSlot && len(ancestorUIDs) == 0 {
		h.checker = deadlock.Checker{}
		return nil, time.Time{}, nil
	}
	relevant := result.hasSlot || len(result.awaited) > 0
	for _, uid := range ancestorUIDs {
		relevant = relevant || len(h.manager.semaphoresOf(uid)) > 0
	}
	if !relevant {
		return nil, time.Time{}, nil
	}
	return h.checker.Check(ctx, h.manager.Deadlocks, state, result.awaited, now)
}

func ancestors(run *v1beta1.CustomRun) (uids []types.UID) {
	for label := range run.Labels {
		if uid, ok := strings.CutPrefix(label, weft.BeneathLabelPrefix); ok {
			uids = append(uids, types.UID(uid))
		}
	}
	return uids
}
