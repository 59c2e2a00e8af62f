package runner

import (
	"fmt"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/child"
	"weft.dev/weft/internal/plan"
)

// callsPerPass bounds each kind of API call, so that a pass soon sees a cancel and frees its worker.
const callsPerPass = 16

// createChildren creates in the order of launch.
func (p *pass) createChildren() {
	s := p.state
	for calls := 0; len(s.toCreate) > 0; s.toCreate = s.toCreate[1:] {
		t := s.toCreate[0]
		if t.UID != "" || t.outcome != nil || t.cancelled() {
			continue
		}
		if calls++; calls > callsPerPass || !p.deadline.IsZero() && !p.cluster.Clock.Now().Before(p.deadline) {
			p.wakeAt(p.now)
			return
		}
		if p.heldBy(&s.creating) {
			return
		}
		if err := p.create(t); err != nil {
			p.suffer(&s.creating, "create "+t.String(), err)
			return
		}
		s.creating = setback{}
	}
}

// create returns only errors that may pass.
func (p *pass) create(t *tracked) error {
	object, err := t.Child.Build(t.Attempt)
	if err != nil {
		p.end(t, plan.Fail(plan.ReasonInvalid, "%v", err), false)
		return nil
	}
	created, err := p.createWithNeeds(t, object)
	if apierrors.IsAlreadyExists(err) {
		if created, err = t.kind.Get(p.ctx, p.run.Namespace, t.Name); err != nil {
			return err
		}
		if created.Owner.UID != p.run.UID {
			return p.nameTaken(t, created)
		}
	}
	switch {
	case child.Refused(err):
		p.end(t, plan.Fail(plan.ReasonChildRefused, "the cluster refused %s: %v", t, err), false)
	case err != nil:
		return err
	default:
		logging.FromContext(p.ctx).Debugw("Created a child", zap.String("node", t.Path), zap.Stringer("child", t))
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
	t.mayExist = true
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

func (p *pass) cancel(name string) {
	if t := p.state.live[name]; t != nil && !t.cancelled() {
		t.cancelAsked = p.now
		p.check(t)
	}
}

func (p *pass) doubt(t *tracked) {
	t.inDoubt = true
	p.check(t)
}

func (p *pass) check(t *tracked) {
	if !t.queued {
		t.queued, p.state.toCheck = true, append(p.state.toCheck, t)
	}
}

// checkChildren sends cancels, and asks the API server about children in doubt.
func (p *pass) checkChildren() {
	s := p.state
	for range callsPerPass {
		if len(s.toCheck) == 0 || p.heldBy(&s.checking) {
			return
		}
		t := s.toCheck[0]
		s.toCheck, t.queued = s.toCheck[1:], false
		if err := p.checkOne(t); err != nil {
			p.check(t)
			p.suffer(&s.checking, "reach "+t.String(), err)
			return
		}
		s.checking = setback{}
	}
	p.wakeAt(p.now)
}

func (p *pass) checkOne(t *tracked) error {
	if t.outcome == nil && t.UID == "" && !t.mayExist {
		p.end(t, neverStarted, false)
	}
	if t.outcome == nil && (t.inDoubt || t.UID == "") {
		if err := p.verify(t); err != nil {
			return err
		}
	}
	if t.outcome != nil || !t.cancelled() || t.cancelSent {
		return nil
	}
	err := t.kind.Cancel(p.ctx, p.run.Namespace, t.Name)
	t.cancelSent = err == nil
	return err
}

var neverStarted = plan.Outcome{State: plan.Cancelled, Reason: plan.ReasonCancelled, Message: "cancelled before it was created"}

// verify reads a child live. Only this can prove it lost.
func (p *pass) verify(t *tracked) error {
	live, err := t.kind.Get(p.ctx, p.run.Namespace, t.Name)
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	t.inDoubt = false
	switch present := err == nil && (live.UID == types.UID(t.UID) || t.UID == "" && live.Owner.UID == p.run.UID); {
	case !present && t.UID == "":
		p.state.givenUp[t.Name] = true
		p.end(t, neverStarted, false)
	case !present, live.Deleted && !live.Done():
		p.end(t, plan.Fail(plan.ReasonChildLost, "%s was deleted before it finished", t), true)
	default:
		p.accept(t, live)
	}
	return nil
}

// dropUnserved deletes a cancelled custom task that no controller has picked up, since nothing would ever finish it.
func (p *pass) dropUnserved(t *tracked, seen child.Status) {
	const grace = 10 * time.Second
	if seen.Unserved && t.cancelSent && p.now.Sub(t.cancelAsked) >= grace {
		if err := t.kind.Delete(p.ctx, p.run.Namespace, seen); err != nil {
			logging.FromContext(p.ctx).Infow("The next audit tries again", zap.Stringer("delete", t), zap.Error(err))
		}
	}
}

// cancelStray cancels a child whose Create landed after it was given up.
func (p *pass) cancelStray(seen child.Status) {
	t := &tracked{kind: p.cluster.Children[seen.Kind], cancelAsked: p.now}
	t.Name, t.UID, t.Child.Kind = seen.Name, string(seen.UID), seen.Kind
	p.check(t)
}
