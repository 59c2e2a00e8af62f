package tracker

import (
	"context"
	"fmt"
	"slices"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/child"
)

// sharedName names a need that all of a run's children share, which is met once. It is empty for any other.
func sharedName(need plan.Need) string {
	switch need := need.(type) {
	case plan.SharedObject:
		return need.GetName()
	case plan.RunFinalizer:
		return "the run's finalizer"
	case plan.RunMetadata:
		return "the run's own labels"
	default:
		return ""
	}
}

// needsCallsFirst reports whether prepare or checkClaims may call the API server.
func (t *Tracker) needsCallsFirst(e *entry) bool {
	return e.launch.Finally || slices.ContainsFunc(e.launch.Child.Needs, func(need plan.Need) bool {
		if name := sharedName(need); name != "" {
			return !t.ensured[name]
		}
		return e.launch.Previous != ""
	})
}

// prepare sets up what the child needs before it is created, such as a shared PersistentVolumeClaim.
func (t *Tracker) prepare(ctx context.Context, e *entry) (err error) {
	for _, need := range e.launch.Child.Needs {
		switch need := need.(type) {
		case plan.SharedObject:
			err = t.ensure(sharedName(need), func() error { return t.Core.CreateShared(ctx, need.Object) })
		case plan.RunFinalizer:
			err = t.ensure(sharedName(need), func() error { return t.Core.AddRunFinalizer(ctx, t.namespace, t.run) })
		case plan.RunMetadata:
			err = t.ensure(sharedName(need), func() error { return t.Core.AddRunMetadata(ctx, t.namespace, t.run, need) })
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
