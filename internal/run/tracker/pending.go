package tracker

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/child"
)

// pending is why a child's work has not started.
type pending struct {
	// task is set if the pending pod belongs to a task inside a PipelineRun.
	task child.InnerTask
	// message is Tekton's, and cause what the pod itself shows.
	message, pod, cause string
	readAt              time.Time
	// refusedSince is when the pod was first seen with a container that the runtime cannot create.
	refusedSince time.Time
}

func (p pending) String() string { return p.task.Describe(cmp.Or(p.cause, p.message)) }

// renewed keeps what was read from the pod for as long as Tekton says the same.
func (p pending) renewed(next pending) pending {
	if next.pod != p.pod {
		return next
	}
	if next.message == p.message {
		return p
	}
	next.refusedSince = p.refusedSince // the runtime's message can name a new container ID at each try
	return next
}

func (t *Tracker) pendingOf(seen child.Status) pending {
	if seen.Kind != children.PipelineRun {
		return pending{message: seen.Pending, pod: seen.PendingPod}
	}
	for _, task := range t.Owned(t.namespace, seen.UID) {
		if found := t.pendingOf(task); found.message != "" && !task.Done() {
			found.task = task.Inner
			return found
		}
	}
	return pending{}
}

// checkPending follows a resync. It reads why pods wait, and looks for the waits that
// would never end by themselves: for a quota that the run has filled, a deleted claim, or a container that cannot be created.
func (t *Tracker) checkPending(ctx context.Context) {
	// The status has room for no more causes than these.
	const mostShown = 5
	calls, reads := budget(CallsPerSync), mostShown
	for i, e := range t.resync.pending {
		if e.Phase != Running {
			continue
		}
		t.freeQuota(ctx, e, e.pending.message)
		var err error
		if e.launch.Finally && calls > 0 {
			calls--
			err = t.stopIfClaimDeleted(ctx, e)
		}
		if err == nil && reads > 0 && e.isCauseStale(t.Clock.Now(), i < mostShown) {
			reads--
			err = t.readCause(ctx, e)
		}
		if err != nil {
			logging.FromContext(ctx).Infow("The next resync looks at the pending child again", zap.String("child", e.subject()), zap.Error(err))
		}
	}
	t.resync.pending = nil
}

// isCauseStale has a pod read less often the longer it has waited, since a list of events is costly for the API server.
func (e *entry) isCauseStale(now time.Time, shown bool) bool {
	if e.pending.pod == "" || e.pending.readAt.IsZero() {
		return e.pending.pod != ""
	}
	wait := e.pending.readAt.Sub(e.Since)
	if shown || !e.pending.refusedSince.IsZero() {
		wait = min(wait, time.Minute)
	}
	return now.Sub(e.pending.readAt) >= wait
}

func (t *Tracker) readCause(ctx context.Context, e *entry) (err error) {
	e.pending.readAt = t.Clock.Now()
	if e.pending.cause, err = t.Core.WhyPending(ctx, t.namespace, e.pending.pod); err == nil {
		t.stopIfContainerRefused(e, e.pending.readAt)
	}
	return err
}

// stopIfContainerRefused fails a TaskRun that would otherwise wait for its timeout, if it has one. Tekton does so only from
// v1.9, and never for an init container.
func (t *Tracker) stopIfContainerRefused(e *entry, now time.Time) {
	grace := child.ContainerGrace(e.pending.cause)
	if e.Kind != children.TaskRun || grace == 0 {
		e.pending.refusedSince = time.Time{}
		return
	}
	e.pending.refusedSince = cmp.Or(e.pending.refusedSince, now)
	if now.Sub(e.pending.refusedSince) >= grace {
		t.stop(e, plan.Fail(plan.ReasonFailed, "a container could not be created for %s: %s", grace, e.pending.cause))
	}
}

// stop has the engine journal a failure, and then cancel the child.
func (t *Tracker) stop(e *entry, failure plan.Outcome) {
	t.events = append(t.events, engine.StopChild{Child: e.Name, Stop: plan.Stop{
		Mode: plan.Cancel, State: plan.Failed, Reason: failure.Reason, Message: failure.Message,
	}})
}

func (t *Tracker) stopIfClaimDeleted(ctx context.Context, e *entry) error {
	object, err := e.launch.Child.Build(e.launch.Attempt)
	if err != nil {
		return err
	}
	failure, err := t.checkClaims(ctx, e, object)
	if failure.State != "" {
		t.stop(e, failure)
	}
	return err
}
