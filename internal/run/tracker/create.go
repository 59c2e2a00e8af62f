package tracker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/sizelimit"
)

// creation is one Create. Only send may run beside other code.
type creation struct {
	entry    *entry
	object   plan.Object
	createBy time.Time
	created  child.Status
	err      error
}

func (c *creation) send(ctx context.Context) {
	c.created, c.err = c.entry.kind.Create(ctx, c.object, c.createBy)
}

// createChildren sends the next few Creates in the order of their launch, and skips those that are backing off. It returns
// when the next is due. They go side by side only while more wait than one pass sends, since the API server may reorder them.
func (t *Tracker) createChildren(ctx context.Context, permits Permits) (next time.Time) {
	var batch []*creation
	behind := len(t.creates) > CallsPerSync
	flush := func() {
		t.sendAll(ctx, batch)
		for _, c := range batch {
			t.settle(ctx, c, permits)
		}
		batch = nil
	}
	for range CallsPerSync {
		due := t.creates.dueBy(t.Clock.Now())
		// Those that are ready must not wait for a slow call of another's, while their permits run out.
		if due != nil && t.needsCallsFirst(due.value) && len(batch) > 0 {
			flush()
			due = t.creates.dueBy(t.Clock.Now())
		}
		if due == nil {
			break
		}
		createBy, ok := permits.Permit()
		if !ok {
			flush()
			return time.Time{}
		}
		e := due.value
		switch object, err := t.build(ctx, e, e.launch.Child.Build); {
		case err != nil:
			t.createFailed(ctx, e, err)
		case object != nil:
			due.moveTo(nil, due.due) // until settle
			batch = append(batch, &creation{entry: e, object: object, createBy: createBy})
		}
		if !behind {
			flush()
		}
	}
	flush()
	return t.creates.next()
}

// settle applies the answer to a Create, which puts the child in the queue where it now belongs.
func (t *Tracker) settle(ctx context.Context, c *creation, permits Permits) {
	e, err := c.entry, t.answered(ctx, c)
	if fallback := e.launch.Child.Fallback; kube.IsRefused(err) && fallback != nil {
		var ok bool
		if c.createBy, ok = permits.Permit(); !ok {
			t.schedule(e)
			return
		}
		if c.object, err = t.build(ctx, e, fallback); c.object != nil {
			c.send(ctx)
			err = t.answered(ctx, c)
		}
	}
	if kube.IsLate(err) {
		permits.Expired()
	}
	if err != nil {
		t.createFailed(ctx, e, err)
	} else if e.UID != "" {
		permits.Created()
	}
}

func (t *Tracker) sendAll(ctx context.Context, batch []*creation) {
	var sending sync.WaitGroup
	panics := make(chan string, len(batch))
	for _, c := range batch {
		if t.Serial || len(batch) == 1 {
			c.send(ctx)
			continue
		}
		sending.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					panics <- fmt.Sprintf("%v\n%s", cause, debug.Stack())
				}
			}()
			c.send(ctx)
		})
	}
	// The pass recovers, so that one run's panic does not end the controller.
	if sending.Wait(); len(panics) > 0 {
		panic(<-panics)
	}
}

// unsentError is a failure after which no Create is in flight.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

func (t *Tracker) createFailed(ctx context.Context, e *entry, err error) {
	if kube.IsRefused(err) {
		t.apply(e, Rejected{plan.Fail(plan.ReasonChildRefused, "the cluster refused %s: %v", e.subject(), err)})
		return
	}
	pruned := t.freeQuota(ctx, e, err.Error())
	if pruned {
		t.apply(e, QuotaFreed{})
	}
	_, unsent := errors.AsType[unsentError](err)
	t.apply(e, CreateFailed{Why: waitingTo(ctx, "create "+e.subject(), err), MayBeStored: !unsent && kube.MayBeStored(err)})
}

// build returns the child's object once all that it needs exists. With neither that nor an error, the child was rejected.
func (t *Tracker) build(ctx context.Context, e *entry, build func(plan.Attempt) (plan.Object, error)) (plan.Object, error) {
	object, err := build(e.launch.Attempt)
	if err != nil {
		t.apply(e, Rejected{plan.Fail(plan.ReasonInvalid, "%v", err)})
		return nil, nil
	}
	if err := sizelimit.Check(object); err != nil {
		t.apply(e, Rejected{plan.Fail(plan.ReasonLimitExceeded, "%v", err)})
		return nil, nil
	}
	if err := t.prepare(ctx, e); err != nil {
		return nil, unsentError{err}
	}
	switch failure, err := t.checkClaims(ctx, e, object); {
	case err != nil:
		return nil, unsentError{err}
	case failure.State != "":
		t.apply(e, Rejected{failure})
		return nil, nil
	}
	return object, nil
}

// answered moves the child out of Creating, or returns the cluster's error.
func (t *Tracker) answered(ctx context.Context, c *creation) error {
	e := c.entry
	if apierrors.IsAlreadyExists(c.err) {
		return t.adopt(ctx, e)
	}
	if c.err == nil {
		logging.FromContext(ctx).Debugw("Created a child", zap.String("node", e.launch.Path), zap.String("child", e.subject()))
		t.observe(e, c.created, true)
	}
	return c.err
}

// adopt handles a Create that failed with AlreadyExists. Normally an earlier Create of this same child was stored.
func (t *Tracker) adopt(ctx context.Context, e *entry) error {
	existing, err := e.kind.Get(ctx, t.keyOf(e.Cluster, e.Name))
	switch {
	case err != nil:
		return err
	case existing.Owner.UID == t.run.UID:
		t.observe(e, existing, true)
	case existing.Deleted || existing.Owner.Name == t.run.Name:
		return unsentError{fmt.Errorf("an earlier run's %s is still being deleted", e.subject())}
	default:
		t.apply(e, Rejected{plan.Fail(plan.ReasonChildRefused, "%s exists and is not this run's; delete it, or rename the run", e.subject())})
	}
	return nil
}
