package runner

import (
	"fmt"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/child"
	"weft.dev/weft/internal/plan"
)

// callsPerPass bounds each kind of API call, so that a pass soon sees a cancel and frees its worker.
const callsPerPass = 16

// createChildren creates in the order of launch. A pause holds back those that are launched already, too.
func (p *pass) createChildren() {
	s := p.state
	if len(s.toCreate) == 0 || s.engine.Paused() {
		return
	}
	for calls := 0; len(s.toCreate) > 0; s.toCreate = s.toCreate[1:] {
		t := s.toCreate[0]
		if t.UID != "" || t.glimpsed != nil || t.outcome != nil || t.cancelled() {
			continue
		}
		if calls++; calls > callsPerPass || !p.deadline.IsZero() && !p.cluster.Clock.Now().Before(p.deadline) {
			p.wakeAt(p.now)
			return
		}
		if p.heldBy(&s.creating) || !p.mayCreate() {
			return
		}
		if err := p.create(t, t.Child.Build, t.Child.Otherwise); err != nil {
			p.suffer(&s.creating, "create "+t.String(), err)
			return
		}
		s.creating = setback{}
	}
}

// create returns only errors that may pass.
func (p *pass) create(t *tracked, build, otherwise func(plan.Attempt) (plan.Object, error)) error {
	object, err := build(t.Attempt)
	if err != nil {
		p.end(t, plan.Fail(plan.ReasonInvalid, "%v", err), false)
		return nil
	}
	created, err := p.createWithNeeds(t, object)
	if apierrors.IsAlreadyExists(err) {
		if created, err = t.kind.Get(p.ctx, p.namespaceOf(t.Place), t.Name); err != nil {
			return err
		}
		if created.Owner.UID != p.run.UID {
			return p.nameTaken(t, created)
		}
	}
	switch {
	case child.Refused(err) && otherwise != nil:
		return p.create(t, otherwise, nil)
	case child.Refused(err):
		p.end(t, plan.Fail(plan.ReasonChildRefused, "the cluster refused %s: %v", t, err), false)
	case err != nil:
		return err
	default:
		logging.FromContext(p.ctx).Debugw("Created a child", zap.String("node", t.Path), zap.Stringer("child", t))
		p.tellHandOff()
		p.observe(t, created)
	}
	return nil
}

func (p *pass) createWithNeeds(t *tracked, object plan.Object) (child.Status, error) {
	for _, need := range t.Child.Needs {
		if !p.state.ensured[need.GetName()] {
			if err := p.cluster.Core.Ensure(p.ctx, need); err != nil {
				return child.Status{}, fmt.Errorf("%s, which it needs: %w", need.GetName(), err)
			}
			p.state.ensured[need.GetName()] = true
		}
	}
	if t.Retires != "" {
		if err := t.kind.Label(p.ctx, p.run.Namespace, t.Retires, t.Child.RetiredLabels); err != nil && !child.Refused(err) {
			return child.Status{}, fmt.Errorf("labelling %s, which it replaces: %w", t.Retires, err)
		}
	}
	return t.kind.Create(p.ctx, object)
}

func (p *pass) nameTaken(t *tracked, holder child.Status) error {
	// The child of a deleted run of the same name is on its way out.
	if holder.Deleted || holder.Owner.Name == p.run.Name {
		return fmt.Errorf("an earlier run's %s is still being deleted", t)
	}
	p.end(t, plan.Fail(plan.ReasonChildRefused, "%s exists and is not this run's; delete it, or rename the run", t), false)
	return nil
}
