package graph

import (
	"errors"
	"time"

	"k8s.io/utils/ptr"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// node returns the plan's node for a task.
func (f *frame) node(t *task) plan.Node {
	node := plan.Node{Name: t.Name, WhileDraining: t.Join == v1alpha1.JoinDone, Service: t.Service, Uninterruptible: !ptr.Deref(t.Interruptible, true)}
	node.After, node.AnyOf = t.edges()
	node.Start = func(siblings plan.Scope, before plan.Tries) plan.Body {
		e := f.evaluatorFor(t)
		e.tries = before
		e.observe(&t.reader, siblings, t.isFinally)
		if outcome, blocked := e.checkPreconditions(siblings); blocked {
			return outcome
		}
		if err := e.applyBounds(); err != nil {
			return e.outcomeOf(err)
		}
		if t.fansOut() {
			return e.bodyOrOutcome(e.loop())
		}
		return e.bodyOrOutcome(e.body())
	}
	switch {
	case t.fansOut():
	case t.Bounds == nil:
		node.Timeout, node.Review = f.evaluatorFor(t).timeoutAndReview()
	default:
		node.Configure = func(siblings plan.Scope) (time.Duration, func(plan.Outcome, plan.Tries) plan.Review) {
			e := f.evaluatorFor(t)
			e.observe(&t.reader, siblings, t.isFinally)
			_ = e.applyBounds() // Start reports it
			return e.timeoutAndReview()
		}
	}
	return f.withPreview(node, t)
}

func (f *frame) evaluatorFor(t *task) *evaluator {
	e := f.evaluator()
	e.task = t
	if t.isFinally {
		e.inFinally, e.defaultTimeout = true, &metav1.Duration{Duration: f.finallyTimeout()}
	}
	return e
}

func (f *frame) finallyTimeout() time.Duration {
	if timeouts := f.def.Timeouts; timeouts != nil && timeouts.Finally != nil {
		return timeouts.Finally.Duration
	}
	return f.source.Settings.FinallyTimeout
}

// timeoutAndReview returns what the task's timeout, retries and repeat mean for its node, or for the node of one iteration.
func (e *evaluator) timeoutAndReview() (timeout time.Duration, review func(plan.Outcome, plan.Tries) plan.Review) {
	t := e.task
	// A task with a child has its timeout on the child, so that the wait for a parallelism slot does not count.
	if t.runsGraph() || t.Wait != nil || t.Approval != nil {
		timeout = compile.Duration(t.Timeout)
	}
	if t.Retries > 0 || t.Repeat != nil {
		review = e.review
	}
	return timeout, review
}

func (e *evaluator) bodyOrOutcome(body plan.Body, err error) plan.Body {
	if err != nil {
		return e.outcomeOf(err)
	}
	return body
}

// outcomeOf turns an error of evaluation into the task's failure. A missing result skips the task instead, in the cases where
// Tekton would, such as when the task that should have written it was skipped.
func (e *evaluator) outcomeOf(err error) plan.Outcome {
	missing, isMissing := errors.AsType[*missingResultError](err)
	if t := e.task; isMissing && (missing.state == plan.Skipped || t.isFinally || t.Join == v1alpha1.JoinDone || e.ignoresErrors(t)) {
		return plan.Skip(ReasonMissingResults, "task %q gave no result %q", missing.task, missing.result)
	}
	return failure(err)
}
