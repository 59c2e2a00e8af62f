package graph

import (
	"fmt"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Reasons for which a task is skipped, in addition to plan.ReasonStopping.
const (
	ReasonWhenFalse      = "WhenFalse"
	ReasonParentSkipped  = "ParentSkipped"
	ReasonParentFailed   = "ParentFailed"
	ReasonMissingResults = "MissingResults"
	ReasonEmptyMatrix    = "EmptyMatrix"
)

// checkPreconditions returns the outcome of a task that must not run: a skip, or a failure to evaluate it. The reasons are
// tested in the same order as in Tekton.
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
	// The steps' references are replaced only when the TaskRun is built, which is too late to skip the task for a missing result.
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

// skipFromDependencies returns the skip that follows from a failed or skipped dependency, if any.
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

// skipFromWhen returns a skip if a when expression is false, and otherwise the zero Outcome. In a loop, those that use the item
// or the index are evaluated for each iteration (ofItem), and the rest once for the whole task.
func (e *evaluator) skipFromWhen(ofItem bool) (plan.Outcome, error) {
	for i, when := range e.task.When {
		if e.usesItem(when) != ofItem {
			continue
		}
		if e.isUndecidable(when) {
			// The preview goes on as if it were true.
			e.noteUndecidable(when)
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

// evalWhen evaluates one when expression. shown is the form of it that goes in a skip's message.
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
