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

// CheckDeadlock follows a Sync. It gives the events that fail this run's part in a cycle of waits, and when to call again.
func (h *Holder) CheckDeadlock(ctx context.Context, state deadlock.RunState, standing Standing, now time.Time) ([]engine.Event, time.Time, error) {
	// A cycle passes only through runs that have a slot, and those beneath them. An ancestor may get its slot at any time.
	above := ancestors(state.Run)
	if !standing.holds && len(above) == 0 {
		h.probe = deadlock.Probe{}
		return nil, time.Time{}, nil
	}
	relevant := standing.holds || len(standing.awaited) > 0
	for _, uid := range above {
		relevant = relevant || len(h.manager.semaphoresOf(uid)) > 0
	}
	if !relevant {
		return nil, time.Time{}, nil
	}
	return h.probe.Check(ctx, h.manager.Deadlocks, state, standing.awaited, now)
}

func ancestors(run *v1beta1.CustomRun) (uids []types.UID) {
	for label := range run.Labels {
		if uid, ok := strings.CutPrefix(label, weft.BeneathLabelPrefix); ok {
			uids = append(uids, types.UID(uid))
		}
	}
	return uids
}
