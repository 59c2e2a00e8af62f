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

// runningHolder returns, for a waiting skipNew ticket, another run that has the group's slot and is still running. Having the
// slot does not show that: a finished run keeps it until its pods have stopped. The cache can be behind, so the API server
// confirms it.
func (h *RunLocks) runningHolder(ctx context.Context, group *v1alpha1.Semaphore, current []request) (*v1alpha1.Ticket, error) {
	if len(current) == 0 || current[0].lock.Policy != plan.SkipNew || current[0].Granted {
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

// supersedingTicket returns the ticket of the run that supersedes this one in its concurrency group, or nil. That is a newer
// cancelOlder run, or the result of runningHolder if it still has the slot. Each run stops itself; none cancels another.
func (h *RunLocks) supersedingTicket(req request, status *v1alpha1.SemaphoreStatus, running *v1alpha1.Ticket) *v1alpha1.Ticket {
	if req.lock.Policy == "" {
		return nil
	}
	if newest := status.Newest; newest != nil && newest.Seniority > h.source.Seniority {
		return newest
	}
	if holders := idsOf(status.Holders); running != nil && holders[idOf(*running)] && !holders[ticketID{h.source.UID, req.Number}] {
		return running
	}
	return nil
}

func supersededBy(other *v1alpha1.Ticket, group plan.Lock) engine.StopRun {
	return engine.StopRun{Stop: plan.Stop{
		Mode: plan.Cancel, State: plan.Cancelled, Reason: plan.ReasonSuperseded, Spares: true,
		Message: fmt.Sprintf("gave way to run %s in %s", other.Run, group),
	}}
}
