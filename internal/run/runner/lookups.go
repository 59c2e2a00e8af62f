package runner

import (
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/resolve"
	"weft.dev/weft/internal/run/tracker"
)

// pendingLookup is a request of the engine's that has no answer yet.
type pendingLookup struct {
	plan.Request
	requestedAt time.Time
	// backoff is set after a try that gave no answer.
	backoff callBackoff
}

// NotifyOfDefinition tells the runner that a definition was created in its namespace, which ends the back-off of its look-ups.
func (r *Runner) NotifyOfDefinition() { r.definitionAdded.Store(true) }

// AwaitsDefinition reports whether the run may be waiting for a definition or a Semaphore to be created.
func (r *Runner) AwaitsDefinition() bool { return r.awaitsDefinition.Load() }

// runLookups makes the look-ups that are due, and keeps those that have no answer yet.
func (p *pass) runLookups() {
	s := p.state
	p.awaitsDefinition.Store(len(s.lookups) > 0)
	added, calls := p.definitionAdded.Swap(false), 0
	var pending []*pendingLookup
	for _, lookup := range s.lookups {
		settled := s.engine.DropIfUnwanted(lookup.Request)
		switch {
		case settled:
		case !added && p.inBackoff(&lookup.backoff):
			p.waitFor(&lookup.backoff)
		case calls == tracker.CallsPerSync:
			p.wakeAt(p.now)
		default:
			calls++
			settled = p.lookUp(lookup)
		}
		if !settled {
			pending = append(pending, lookup)
		}
	}
	s.lookups = pending
}

func (p *pass) answer(request plan.Request) ([]byte, error) {
	if agentstep.ArchivesLookup.Matches(request) {
		return p.state.archives.Answer(p.ctx, request, p.now)
	}
	return p.cluster.Resolver.Answer(p.ctx, p.run, request)
}

// lookUp tries a request once. If that settles it, with an answer or a failure, the engine gets an event in the next pass.
func (p *pass) lookUp(lookup *pendingLookup) (settled bool) {
	const pollMissing, pollPending = 2 * time.Second, time.Second
	subject := p.cluster.Resolver.Describe(lookup.Request)
	graceEnds := lookup.requestedAt.Add(p.state.source.Settings.DefinitionGrace)
	answer, err := p.answer(lookup.Request)
	if err == nil {
		err = p.state.finder.OnAnswer(p.ctx, lookup.Request, answer)
	}
	notYet, pending := errors.AsType[*resolve.NotYetError](err)
	_, panicked := errors.AsType[*resolve.PanicError](err)
	switch {
	case err == nil:
		p.queueEvent(engine.Answered{Request: lookup.Request, Answer: answer})
	case pending:
		// Count from now, not from the start of the pass, or a slow read would be due again as soon as it ends.
		lookup.backoff = pollAt(p.cluster.Clock.Now().Add(pollPending), notYet.Note)
		p.waitFor(&lookup.backoff)
		return false
	case panicked:
		p.queueEvent(engine.Unanswered{Request: lookup.Request, Outcome: plan.Fail(plan.ReasonInternalError,
			"Weft failed while it read %s: %v; the controller's log has the details", subject, err)})
	case kube.IsRefused(err):
		p.queueEvent(engine.Unanswered{Request: lookup.Request, Outcome: plan.Fail(plan.ReasonInvalid, "cannot read %s: %v", subject, err)})
	case !apierrors.IsNotFound(err):
		p.recordFailure(&lookup.backoff, "read "+subject, err)
		return false
	case p.now.Before(graceEnds):
		// Files are applied in any order, so a definition may be created just after its run.
		lookup.backoff = pollAt(p.now.Add(min(pollMissing, graceEnds.Sub(p.now))), "waiting for "+subject+" to be created")
		p.waitFor(&lookup.backoff)
		return false
	default:
		p.queueEvent(engine.Unanswered{Request: lookup.Request, Outcome: plan.Fail(plan.ReasonNoDefinition,
			"%s does not exist in namespace %q; create it, or correct the name", subject, p.run.Namespace)})
	}
	return true
}
