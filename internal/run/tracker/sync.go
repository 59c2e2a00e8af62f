package tracker

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/child"
)

// Permits says whether children may be created now.
type Permits interface {
	// Permit returns the deadline for one Create. If it refuses, it arranges for the next Sync itself.
	Permit() (createBy time.Time, ok bool)
	// Expired says that the API server found a deadline to have passed.
	Expired()
	// Created says that a child was created.
	Created()
}

// Sync makes the API calls that are due, and returns when to call it again. The records of all events that TakeEvents has
// returned must be in the journal by now.
func (t *Tracker) Sync(ctx context.Context, permits Permits) (wake time.Time) {
	t.collector.markStored()
	t.markResultsStored()
	t.makeCalls(ctx)
	nextCreate := t.createChildren(ctx, permits)
	t.stopPods(ctx)
	t.checkPending(ctx)
	t.collector.sync(ctx)
	return earliest(nextCreate, t.Wake())
}

// Close is Sync for a run that has ended. It returns whether there is more to prune. Nothing prunes after the final status
// is written.
func (t *Tracker) Close(ctx context.Context) (more bool) {
	t.collector.markStored()
	return t.collector.sync(ctx)
}

func (t *Tracker) makeCalls(ctx context.Context) {
	for range CallsPerSync {
		due := t.calls.dueBy(t.Clock.Now())
		if due == nil {
			return
		}
		if err := t.call(ctx, due.value); err != nil {
			t.apply(due.value, CallFailed{Why: waitingTo(ctx, "reach "+due.value.subject(), err)})
		}
	}
}

func (t *Tracker) call(ctx context.Context, e *entry) (err error) {
	key := t.keyOf(e.Cluster, e.Name)
	switch call, _ := e.NextCall(t.env()); call {
	case Get:
		err = t.get(ctx, e)
	case Drain:
		if err = e.kind.Drain(ctx, key); err == nil || kube.IsRefused(err) {
			t.apply(e, DrainAnswered{})
			return nil
		}
	case Cancel:
		if err = e.kind.Cancel(ctx, key); err == nil || kube.IsRefused(err) {
			t.apply(e, CancelAnswered{Refused: err != nil})
			return nil
		}
	case Delete:
		if err = e.kind.Delete(ctx, t.statusOf(e)); err == nil {
			t.apply(e, DeleteAnswered{})
		}
	case Diagnose:
		err = t.diagnose(ctx, e)
	case Dial:
		t.dial(ctx, e)
	case ReadLogs:
		t.readLogs(ctx, e)
	case Probe:
		err = t.probe(ctx, e)
	case GiveUp:
		t.apply(e, GaveUp{})
	case NoCall, Create:
	}
	return err
}

func (t *Tracker) get(ctx context.Context, e *entry) error {
	live, err := e.kind.Get(ctx, t.keyOf(e.Cluster, e.Name))
	// If the controller may not read a ManifestWork, it could not have created one either.
	neverSent := e.UID == "" && e.isRemote() && apierrors.IsForbidden(err)
	switch {
	case err == nil:
		t.observe(e, live, true)
	case apierrors.IsNotFound(err), neverSent:
		t.apply(e, NotFound{})
	default:
		return err
	}
	return nil
}

// statusOf returns the child's latest status, or just its identity if it has not been seen since a restart.
func (t *Tracker) statusOf(e *entry) child.Status {
	seen := e.Seen
	seen.Kind, seen.Name, seen.UID, seen.RunNamespace, seen.Cluster = e.Kind, e.Name, e.UID, t.namespace, e.Cluster
	return seen
}

// waitingTo logs a failed call, and words it for the run's status.
func waitingTo(ctx context.Context, action string, err error) string {
	logging.FromContext(ctx).Infow("Trying again", zap.String("action", action), zap.Error(err))
	return fmt.Sprintf("waiting to %s: %v", action, err)
}
