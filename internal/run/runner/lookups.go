package runner

import (
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/resolve"
	"weft.dev/weft/internal/run/tracker"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

type pendingLookup struct {
	plan.Request
	requestedAt time.Time
	// backoff is set while the answer is awaited.
	backoff callBackoff
}

// NotifyOfDefinition tells the runner that a definition has appeared. It reports whether the run waits for one.
func (r *Runner) NotifyOfDefinition() bool {
	r.definitionAdded.Store(true)
	return r.awaitsDefinition.Load()
}

// runLookups gives a missing definition a short grace, since files are applied in any order.
func (p *pass) runLookups() {
	s := p.state
	p.awaitsDefinition.Store(len(s.lookups) > 0)
	added, calls := p.definitionAdded.Swap(false), 0
	s.lookups = slices.DeleteFunc(s.lookups, func(lookup *pendingLookup) bool {
		if s.engine.DropIfUnwanted(lookup.Request) {
			return true
		}
		if !added && p.heldBy(&lookup.backoff) {
			return false
		}
		if calls++; calls > tracker.CallsPerSync {
			p.wakeAt(p.now)
			return false
		}
		return p.lookUp(lookup)
	})
}

func (p *pass) lookUp(lookup *pendingLookup) (settled bool) {
	const pollMissing, pollPending = 2 * time.Second, time.Second
	subject := p.cluster.Resolver.Describe(lookup.Request)
	graceEnds := lookup.requestedAt.Add(p.state.source.Settings.DefinitionGrace)
	answer, err := p.cluster.Resolver.Answer(p.ctx, p.run, lookup.Request)
	if err == nil {
		err = p.state.finder.OnAnswer(p.ctx, lookup.Request, answer)
	}
	switch notYet, pending := errors.AsType[*resolve.NotYetError](err); {
	case err == nil:
		p.queueEvent(engine.Answered{Request: lookup.Request, Answer: answer})
	case pending:
		// The clock is read again, or a slow read would be due again as soon as it ends.
		lookup.backoff = pollAt(p.cluster.Clock.Now().Add(pollPending), notYet.Note)
		p.heldBy(&lookup.backoff)
		return false
	case kube.IsRefused(err):
		p.queueEvent(engine.Unanswered{Request: lookup.Request, Outcome: plan.Fail(plan.ReasonInvalid, "cannot read %s: %v", subject, err)})
	case !apierrors.IsNotFound(err):
		p.recordFailure(&lookup.backoff, "read "+subject, err)
		return false
	case p.hold(graceEnds):
		lookup.backoff = pollAt(p.now.Add(min(pollMissing, graceEnds.Sub(p.now))), "waiting for "+subject+" to be created")
		p.heldBy(&lookup.backoff)
		return false
	default:
		p.queueEvent(engine.Unanswered{Request: lookup.Request, Outcome: plan.Fail(plan.ReasonNoDefinition,
			"%s does not exist in namespace %q; create it, or correct the name", subject, p.run.Namespace)})
	}
	return true
}

// approvalEvents passes on every Approval of the run. The engine picks those that answer an open gate.
func (p *pass) approvalEvents() []engine.Event {
	if !p.state.engine.AwaitsApproval() {
		return nil
	}
	var events []engine.Event
	for _, approval := range p.cluster.Approvals.For(p.run) {
		spec := approval.Spec
		events = append(events, engine.Decided{
			Request: spec.Request, Approved: spec.Decision == v1alpha1.DecisionApprove,
			User: spec.Approver.Name, Groups: spec.Approver.Groups, Comment: spec.Comment,
		})
		if metav1.GetControllerOf(approval) == nil {
			if err := p.cluster.Approvals.Adopt(p.ctx, p.run, approval); err != nil {
				logging.FromContext(p.ctx).Infow("The Approval will outlive its run", zap.String("approval", approval.Name), zap.Error(err))
			}
		}
	}
	return events
}
