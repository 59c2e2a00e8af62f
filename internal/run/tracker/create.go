package tracker

import (
	"context"
	"errors"
	"fmt"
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

// createChildren creates children in the order of their launch, and skips those that are backing off. It returns when the
// next Create is due.
func (t *Tracker) createChildren(ctx context.Context, permits Permits) (next time.Time) {
	for range CallsPerSync {
		due := t.creates.dueBy(t.Clock.Now())
		if due == nil {
			break
		}
		createBy, ok := permits.Permit()
		if !ok {
			return time.Time{}
		}
		e := due.value
		err := t.create(ctx, e, e.launch.Child.Build, createBy)
		if kube.IsRefused(err) && e.launch.Child.Fallback != nil {
			err = t.create(ctx, e, e.launch.Child.Fallback, createBy)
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
	return t.creates.next()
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

// create moves the child out of Creating, or returns the cluster's error.
func (t *Tracker) create(ctx context.Context, e *entry, build func(plan.Attempt) (plan.Object, error), createBy time.Time) error {
	object, err := build(e.launch.Attempt)
	if err != nil {
		t.apply(e, Rejected{plan.Fail(plan.ReasonInvalid, "%v", err)})
		return nil
	}
	if err := sizelimit.Check(object); err != nil {
		t.apply(e, Rejected{plan.Fail(plan.ReasonLimitExceeded, "%v", err)})
		return nil
	}
	if err := t.prepare(ctx, e); err != nil {
		return unsentError{err}
	}
	switch failure, err := t.checkClaims(ctx, e, object); {
	case err != nil:
		return unsentError{err}
	case failure.State != "":
		t.apply(e, Rejected{failure})
		return nil
	}

	created, err := e.kind.Create(ctx, object, createBy)
	if apierrors.IsAlreadyExists(err) {
		return t.adopt(ctx, e)
	}
	if err == nil {
		logging.FromContext(ctx).Debugw("Created a child", zap.String("node", e.launch.Path), zap.String("child", e.subject()))
		t.observe(e, created, true)
	}
	return err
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
