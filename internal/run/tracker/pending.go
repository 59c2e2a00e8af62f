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
	readDue             time.Time
}

func (p pending) String() string { return p.task.Describe(cmp.Or(p.cause, p.message)) }

// renewed keeps what was read from the pod for as long as Tekton says the same.
func (p pending) renewed(next pending) pending {
	if next.message == p.message && next.pod == p.pod {
		return p
	}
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
// would never end by themselves: for a quota that the run has filled, or a deleted claim.
func (t *Tracker) checkPending(ctx context.Context) {
	// The status has room for no more causes than these.
	const mostRead = 5
	calls := budget(CallsPerSync)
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
		if err == nil && i < mostRead {
			err = t.readCause(ctx, e)
		}
		if err != nil {
			logging.FromContext(ctx).Infow("The next resync looks at the pending child again", zap.String("child", e.subject()), zap.Error(err))
		}
	}
	t.resync.pending = nil
}

// readCause reads less often the longer a pod has waited, since a list of events is costly for the API server.
func (t *Tracker) readCause(ctx context.Context, e *entry) (err error) {
	if now := t.Clock.Now(); e.pending.pod != "" && !now.Before(e.pending.readDue) {
		e.pending.readDue = now.Add(min(now.Sub(e.Since), time.Minute))
		e.pending.cause, err = t.Core.WhyPending(ctx, t.namespace, e.pending.pod)
	}
	return err
}

func (t *Tracker) stopIfClaimDeleted(ctx context.Context, e *entry) error {
	object, err := e.launch.Child.Build(e.launch.Attempt)
	if err != nil {
		return err
	}
	failure, err := t.checkClaims(ctx, e, object)
	if failure.State != "" {
		t.events = append(t.events, engine.StopChild{Child: e.Name, Stop: plan.Stop{
			Mode: plan.Cancel, State: plan.Failed, Reason: failure.Reason, Message: failure.Message,
		}})
	}
	return err
}
