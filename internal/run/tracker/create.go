package tracker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/compile/children"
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

// createChildren sends the next few Creates side by side, in the order of their launch, and skips those that are backing off.
// It returns when the next is due.
func (t *Tracker) createChildren(ctx context.Context, permits Permits) (next time.Time) {
	batch, permitted := t.dueCreations(ctx, permits)
	t.sendAll(ctx, batch)
	for _, c := range batch {
		e, err := c.entry, t.answered(ctx, c)
		if fallback := e.launch.Child.Fallback; kube.IsRefused(err) && fallback != nil {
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
	if !permitted {
		return time.Time{}
	}
	return t.creates.next()
}

func (t *Tracker) sendAll(ctx context.Context, batch []*creation) {
	var sending sync.WaitGroup
	panics := make(chan any, len(batch))
	for _, c := range batch {
		if t.Serial || len(batch) == 1 {
			c.send(ctx)
			continue
		}
		sending.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					panics <- cause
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

// dueCreations takes children out of the queue. The event that answers each Create puts its child back where it belongs.
func (t *Tracker) dueCreations(ctx context.Context, permits Permits) (batch []*creation, permitted bool) {
	for range CallsPerSync {
		due := t.creates.dueBy(t.Clock.Now())
		if due == nil {
			break
		}
		createBy, ok := permits.Permit()
		if !ok {
			return batch, false
		}
		e := due.value
		switch object, err := t.build(ctx, e, e.launch.Child.Build); {
		case err != nil:
			t.createFailed(ctx, e, err)
		case object != nil:
			due.moveTo(nil, due.due)
			batch = append(batch, &creation{entry: e, object: object, createBy: createBy})
		}
	}
	return batch, true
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
func (t *Tracker) build(ctx context.Context, e *entry, build func(plan.Attempt) (plan.Object, error)) (object plan.Object, _ error) {
	object, err := build(e.launch.Attempt)
	var failure plan.Outcome
	if err != nil {
		failure = plan.Fail(plan.ReasonInvalid, "%v", err)
	} else if err = sizelimit.Check(object); err != nil {
		failure = plan.Fail(plan.ReasonLimitExceeded, "%v", err)
	} else if err = t.prepare(ctx, e); err != nil {
		return nil, unsentError{err}
	} else if failure, err = t.checkClaims(ctx, e, object); err != nil {
		return nil, unsentError{err}
	}
	if failure.State != "" {
		t.apply(e, Rejected{failure})
		object = nil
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

// prepare sets up what the child needs before it is created, such as a shared PersistentVolumeClaim.
func (t *Tracker) prepare(ctx context.Context, e *entry) (err error) {
	for _, need := range e.launch.Child.Needs {
		switch need := need.(type) {
		case plan.SharedObject:
			err = t.ensure(need.GetName(), func() error { return t.Core.CreateShared(ctx, need.Object) })
		case plan.RunFinalizer:
			err = t.ensure("the run's finalizer", func() error { return t.Core.AddRunFinalizer(ctx, t.namespace, t.run) })
		case plan.RunMetadata:
			err = t.ensure("the run's own labels", func() error { return t.Core.AddRunMetadata(ctx, t.namespace, t.run, need) })
		case plan.PreviousLabels:
			err = t.labelPrevious(ctx, e, need)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ensure calls meet until it has succeeded once, for a need that all of the run's children share.
func (t *Tracker) ensure(name string, meet func() error) error {
	if t.ensured[name] {
		return nil
	}
	if err := meet(); err != nil {
		return fmt.Errorf("%s, which it needs: %w", name, err)
	}
	t.ensured[name] = true
	return nil
}

func (t *Tracker) labelPrevious(ctx context.Context, e *entry, labels plan.PreviousLabels) error {
	previous := e.launch.Previous
	if previous == "" {
		return nil
	}
	if err := e.kind.Label(ctx, t.keyOf(e.Cluster, previous), labels); err != nil && !kube.IsRefused(err) {
		return fmt.Errorf("labelling %s, which it replaces: %w", previous, err)
	}
	return nil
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

// checkClaims fails a finally task whose PersistentVolumeClaim is gone, since its pod could never be scheduled. Other
// tasks are not checked, because their claims may yet be created.
func (t *Tracker) checkClaims(ctx context.Context, e *entry, object plan.Object) (failure plan.Outcome, err error) {
	// A PipelineRun's first task may create the claim for the others, so a PipelineRun is checked only once a pod of it is
	// pending.
	if !e.launch.Finally || e.Kind != children.TaskRun && e.Phase == Creating {
		return failure, nil
	}
	claim, err := t.Core.DeletedClaim(ctx, t.namespace, child.ClaimsOf(object))
	if claim != "" {
		failure = plan.Fail(plan.ReasonChildRefused, "PersistentVolumeClaim %q is deleted or does not exist; "+
			"Tekton can delete a PipelineRun's claims as soon as that ends, so give finally a claim that outlives it", claim)
	}
	return failure, err
}
