package lock

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// goingRival gives the holder that a waiting skipNew run must give way to, if there is one. A finished run keeps its
// slot until the sweeper has seen its pods stop, and the cache can be behind, so only the API server shows that one is going.
func (h *Holder) goingRival(ctx context.Context, group *v1alpha1.Semaphore, due []want) (*v1alpha1.Ticket, error) {
	if len(due) == 0 || due[0].lock.Policy != plan.SkipNew || due[0].Granted {
		return nil, nil
	}
	for _, holder := range group.Status.Holders {
		if cached := h.manager.cachedRun(group.Namespace, holder); holder.RunUID == h.source.UID || cached != nil && !unfinished(cached) {
			continue
		}
		switch run, err := h.manager.RunClient(group.Namespace).Get(ctx, holder.Run, metav1.GetOptions{}); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return nil, fmt.Errorf("reading run %s, which holds it: %w", holder.Run, err)
		case run.UID == holder.RunUID && unfinished(run):
			return &holder, nil
		}
	}
	return nil, nil
}

// winner is the run that this one must give way to in its concurrency group, if any. Each run judges only itself.
func (h *Holder) winner(w want, status *v1alpha1.SemaphoreStatus, rival *v1alpha1.Ticket) *v1alpha1.Ticket {
	if w.lock.Policy == "" {
		return nil
	}
	if newest := status.Newest; newest != nil && newest.Seniority > h.source.Seniority {
		return newest
	}
	if holders := idsOf(status.Holders); rival != nil && holders[idOf(*rival)] && !holders[ticketID{h.source.UID, w.Number}] {
		return rival
	}
	return nil
}

func supersededBy(winner *v1alpha1.Ticket, group plan.Lock) engine.Halt {
	return engine.Halt{Stop: plan.Stop{
		Mode: plan.Cancel, State: plan.Cancelled, Reason: plan.ReasonSuperseded,
		Message: fmt.Sprintf("gave way to run %s in %s", winner.Run, group),
	}}
}
