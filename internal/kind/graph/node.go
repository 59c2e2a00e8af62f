package graph

import (
	"errors"
	"fmt"
	"slices"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Why a task was skipped, beside plan.ReasonStopping.
const (
	ReasonWhenFalse      = "WhenFalse"
	ReasonParentSkipped  = "ParentSkipped"
	ReasonParentFailed   = "ParentFailed"
	ReasonMissingResults = "MissingResults"
	ReasonEmptyMatrix    = "EmptyMatrix"
)

func (f *frame) node(t *task) plan.Node {
	node := plan.Node{Name: t.Name, WhileDraining: t.Join == v1alpha1.JoinDone}
	node.After, node.AnyOf = t.edges()
	node.Start = func(siblings plan.Scope, before plan.Tries) plan.Body {
		e := f.evaluatorFor(t)
		e.tries = before
		e.observe(&t.reader, siblings, t.isFinally)
		if outcome, blocked := e.checkPreconditions(siblings); blocked {
			return outcome
		}
		if t.fansOut() {
			return e.bodyOrOutcome(e.loop())
		}
		return e.bodyOrOutcome(e.body())
	}
	if !t.fansOut() {
		f.evaluatorFor(t).setTimeoutAndReview(&node)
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

// setTimeoutAndReview gives a task, or one of its iterations, its timeout and its retries.
func (e *evaluator) setTimeoutAndReview(node *plan.Node) {
	t := e.task
	// A child enforces its own timeout, which leaves out the wait for a slot.
	if t.runsGraph() || t.Wait != nil || t.Approval != nil {
		node.Timeout = compile.Duration(t.Timeout)
	}
	if t.Retries > 0 || t.Repeat != nil {
		node.Review = e.review
	}
}

// checkPreconditions decides, in Tekton's order, whether the task is kept from running.
func (e *evaluator) checkPreconditions(siblings plan.Scope) (plan.Outcome, bool) {
	upstream, blocked := e.skipFromDependencies(siblings)
	if upstream.Reason == ReasonParentFailed {
		return upstream, true
	}
	switch skip, err := e.skipFromWhen(false); {
	case err == nil && skip.State != "":
		return skip, true
	case blocked:
		return upstream, true
	case err != nil:
		return e.outcomeOf(err), true
	}
	// Results that only the steps use are read too late to skip the task.
	if embedded := e.task.embedded; embedded != nil {
		for _, reference := range embedded.references {
			if reference.Part(0) != "tasks" {
				continue
			}
			if _, err := e.lookup(reference); err != nil {
				return e.outcomeOf(err), true
			}
		}
	}
	return plan.Outcome{}, false
}

// skipFromDependencies gives the skip that the task's dependencies pass on to it, if any.
func (e *evaluator) skipFromDependencies(siblings plan.Scope) (skip plan.Outcome, blocked bool) {
	t := e.task
	if t.Join == v1alpha1.JoinDone {
		return skip, false
	}
	after, anyOf := t.edges()
	for _, name := range slices.Concat(after, anyOf) {
		switch part := siblings.Named(name); {
		case e.failsGraph(part) && slices.Contains(after, name):
			return plan.Skip(ReasonParentFailed, "task %q failed", name), true
		case part.State == plan.Skipped && part.Reason != ReasonWhenFalse && t.needs(name) && t.Join != v1alpha1.JoinAny:
			if part.Reason == ReasonParentFailed {
				return plan.Skip(ReasonParentFailed, "%s", part.Message), true
			}
			skip, blocked = plan.Skip(ReasonParentSkipped, "task %q was skipped", name), true
		}
	}
	succeeded := func(name string) bool { return siblings.Named(name).State == plan.Succeeded }
	if len(anyOf) > 0 && !slices.ContainsFunc(anyOf, succeeded) {
		for _, name := range anyOf {
			if part := siblings.Named(name); e.failsGraph(part) || part.Reason == ReasonParentFailed {
				return plan.Skip(ReasonParentFailed, "none of %q succeeded", anyOf), true
			}
		}
		return plan.Skip(ReasonParentSkipped, "none of %q succeeded", anyOf), true
	}
	return skip, blocked
}

// skipFromWhen tests the entries that use the item, or those that do not. It gives a skip if one is false.
func (e *evaluator) skipFromWhen(ofItem bool) (plan.Outcome, error) {
	for i, when := range e.task.When {
		if e.usesItem(when) != ofItem || e.postpones(when) {
			continue
		}
		isTrue, shown, err := e.evalWhen(when)
		if err != nil {
			return plan.Outcome{}, fmt.Errorf("when[%d]: %w", i, err)
		}
		if !isTrue {
			return plan.Skip(ReasonWhenFalse, "%s is false", shown), nil
		}
	}
	return plan.Outcome{}, nil
}

func (e *evaluator) usesItem(when tektonv1.WhenExpression) bool {
	if !e.task.fansOut() {
		return false
	}
	references := expr.References(when.Input)
	for _, value := range when.Values {
		references = append(references, expr.References(value)...)
	}
	if program := e.def.programs[when.CEL]; program != nil {
		references = slices.Concat(program.Uses, program.Quoted)
	}
	return slices.ContainsFunc(references, func(r expr.Reference) bool { return r.Part(0) == "item" || r.Part(0) == "index" })
}

func (e *evaluator) evalWhen(when tektonv1.WhenExpression) (isTrue bool, shown string, err error) {
	if when.CEL != "" {
		isTrue, err = e.condition(when.CEL, nil)
		return isTrue, when.CEL, err
	}
	input, err := e.expander().Text(when.Input)
	if err != nil {
		return false, "", err
	}
	choices, err := e.expandStrings(when.Values)
	if err != nil {
		return false, "", err
	}
	usesResolver := tektonv1.WhenExpressions{{Input: input, Operator: when.Operator, Values: choices}}
	shown = fmt.Sprintf("%s %s %s", expr.Excerpt(plan.Text(input)), when.Operator, expr.Excerpt(treeOf(choices)))
	return usesResolver.AllowsExecution(nil), shown, nil
}

func (e *evaluator) bodyOrOutcome(body plan.Body, err error) plan.Body {
	if err != nil {
		return e.outcomeOf(err)
	}
	return body
}

// outcomeOf fails the task, or skips it where Tekton excuses a missing result.
func (e *evaluator) outcomeOf(err error) plan.Outcome {
	missing, isMissing := errors.AsType[*missingResultError](err)
	if t := e.task; isMissing && (missing.state == plan.Skipped || t.isFinally || t.Join == v1alpha1.JoinDone || e.ignoresErrors(t)) {
		return plan.Skip(ReasonMissingResults, "task %q gave no result %q", missing.task, missing.result)
	}
	return failure(err)
}
