package runner

import (
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/child"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/controls"
	"weft.dev/weft/internal/plan"
)

func (p *pass) cancel(name string) {
	if t := p.state.live[name]; t != nil && !t.cancelled() {
		t.cancelAsked = p.now
		p.auditBy(p.now.Add(cancelGrace))
		if t.Place != "" {
			p.expectAnswer(t)
		}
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
	p.recheckSuspects()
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
	if t.suspect.pod != "" {
		return p.explain(t)
	}
	// A child that this replica never tried to create may exist all the same, by another that also leads.
	if t.outcome == nil && (t.inDoubt || t.UID == "") {
		if err := p.verify(t); err != nil {
			return err
		}
	}
	if t.outcome != nil || !t.cancelled() || t.cancelSent {
		return nil
	}
	err := t.kind.Cancel(p.ctx, p.namespaceOf(t.Place), t.Name)
	t.cancelSent = err == nil
	return err
}

var neverStarted = plan.Outcome{State: plan.Cancelled, Reason: plan.ReasonCancelled, Message: "cancelled before it was created"}

// verify reads a child live. Only this can prove it lost.
func (p *pass) verify(t *tracked) error {
	live, err := t.kind.Get(p.ctx, p.namespaceOf(t.Place), t.Name)
	// A controller with no right to read a work had none to create it.
	neverSent := t.UID == "" && t.Place != "" && apierrors.IsForbidden(err)
	if err != nil && !apierrors.IsNotFound(err) && !neverSent {
		return err
	}
	t.inDoubt = false
	if seen := t.glimpsed; seen != nil {
		if t.glimpsed = nil; err == nil && live.Owner.UID == p.run.UID {
			seen = &live
		}
		p.observe(t, *seen)
		return nil
	}
	switch present := err == nil && (live.UID == types.UID(t.UID) || t.UID == "" && live.Owner.UID == p.run.UID); {
	case !present && t.UID == "":
		// It may have been created and deleted unseen, and its pod be stopping still.
		p.end(t, neverStarted, t.Place == "")
	case !present, live.Deleted && !live.Done():
		p.end(t, plan.Fail(plan.ReasonChildLost, "%s was deleted before it finished", t), true)
		if err == nil {
			p.cancelIfStray(live)
		}
	default:
		p.accept(t, live)
	}
	return nil
}

// cancelGrace is how long a cancelled custom task has to show that a controller serves it.
const cancelGrace = 10 * time.Second

// deaf reports whether a cancel may never end a child: a custom task that no controller has
// picked up. An abort counts one that is served too, for it may ignore the cancel or run a finally.
func deaf(run *v1beta1.CustomRun, seen child.Status) bool {
	return seen.Unserved || seen.Kind == children.CustomRun && controls.Of(run).Aborted()
}

// dropDeaf deletes a deaf child if it has outlasted its cancel, and reports whether it has.
func (p *pass) dropDeaf(seen child.Status, cancelled time.Time) bool {
	if p.now.Sub(cancelled) < cancelGrace {
		return false
	}
	p.drop(seen)
	return true
}

// drop deletes a child that nothing else would stop. Its callers look again, so an error is only logged.
func (p *pass) drop(seen child.Status) {
	if err := p.cluster.Children[seen.Kind].Delete(p.ctx, p.run.Namespace, seen); err != nil {
		logging.FromContext(p.ctx).Infow("The next look at the children tries again", zap.String("delete", seen.Name), zap.Error(err))
	}
}

// cancelIfStray cancels a child whose Create landed after its attempt was given up, or after the
// attempt's own child was deleted. Any other that this state does not know may be the work of a newer leader.
func (p *pass) cancelIfStray(seen child.Status) {
	own, closed := p.state.closed[seen.Name]
	stray := closed && seen.UID != own.uid && seen.Owner.UID == p.run.UID
	if seen.Place != "" {
		if (stray || own.spent) && !seen.Deleted {
			p.state.spending = append(p.state.spending, seen)
			p.wakeAt(p.now)
		}
		return
	}
	if !stray || seen.Done() || seen.Deleted || seen.Cancelling {
		return
	}
	t := &tracked{kind: p.cluster.Children[seen.Kind], cancelAsked: p.now}
	t.Name, t.UID, t.Child.Kind = seen.Name, string(seen.UID), seen.Kind
	p.check(t)
}
