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
		v := f.taskValues(t)
		v.tries = before
		v.observe(&t.reader, siblings, t.final)
		if outcome, held := v.hold(siblings); held {
			return outcome
		}
		if t.fansOut() {
			return v.orOutcome(v.loop())
		}
		return v.orOutcome(v.body())
	}
	if !t.fansOut() {
		f.taskValues(t).govern(&node)
	}
	return f.previewed(node, t)
}

func (f *frame) taskValues(t *task) *values {
	v := f.values()
	v.task = t
	if t.final {
		v.inFinally, v.budget = true, &metav1.Duration{Duration: f.finallyTimeout()}
	}
	return v
}

func (f *frame) finallyTimeout() time.Duration {
	if timeouts := f.def.Timeouts; timeouts != nil && timeouts.Finally != nil {
		return timeouts.Finally.Duration
	}
	return f.source.Settings.FinallyTimeout
}

// govern gives a task, or one of its iterations, its timeout and its retries.
func (v *values) govern(node *plan.Node) {
	t := v.task
	// A child enforces its own timeout, which leaves out the wait for a slot.
	if t.nests() || t.Wait != nil || t.Approval != nil {
		node.Timeout = compile.Duration(t.Timeout)
	}
	if t.Retries > 0 || t.Repeat != nil {
		node.Review = v.review
	}
}

// hold decides, in Tekton's order, whether the task is kept from running.
func (v *values) hold(siblings plan.Scope) (plan.Outcome, bool) {
	upstream, blocked := v.upstream(siblings)
	if upstream.Reason == ReasonParentFailed {
		return upstream, true
	}
	switch skip, err := v.when(false); {
	case err == nil && skip.State != "":
		return skip, true
	case blocked:
		return upstream, true
	case err != nil:
		return v.outcomeOf(err), true
	}
	// Results that only the steps use are read too late to skip the task.
	if steps := v.task.steps; steps != nil {
		for _, reference := range steps.references {
			if reference.Part(0) != "tasks" {
				continue
			}
			if _, err := v.lookup(reference); err != nil {
				return v.outcomeOf(err), true
			}
		}
	}
	return plan.Outcome{}, false
}

// upstream gives the skip that the task's dependencies pass on to it, if any.
func (v *values) upstream(siblings plan.Scope) (skip plan.Outcome, blocked bool) {
	t := v.task
	if t.Join == v1alpha1.JoinDone {
		return skip, false
	}
	after, anyOf := t.edges()
	for _, name := range slices.Concat(after, anyOf) {
		switch part := siblings.Named(name); {
		case v.faulty(part) && slices.Contains(after, name):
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
			if part := siblings.Named(name); v.faulty(part) || part.Reason == ReasonParentFailed {
				return plan.Skip(ReasonParentFailed, "none of %q succeeded", anyOf), true
			}
		}
		return plan.Skip(ReasonParentSkipped, "none of %q succeeded", anyOf), true
	}
	return skip, blocked
}

// when tests the entries that use the item, or those that do not. It gives a skip if one is false.
func (v *values) when(ofItem bool) (plan.Outcome, error) {
	for i, when := range v.task.When {
		if v.usesItem(when) != ofItem || v.postpones(when) {
			continue
		}
		holds, shown, err := v.test(when)
		if err != nil {
			return plan.Outcome{}, fmt.Errorf("when[%d]: %w", i, err)
		}
		if !holds {
			return plan.Skip(ReasonWhenFalse, "%s is false", shown), nil
		}
	}
	return plan.Outcome{}, nil
}

func (v *values) usesItem(when tektonv1.WhenExpression) bool {
	if !v.task.fansOut() {
		return false
	}
	references := expr.References(when.Input)
	for _, value := range when.Values {
		references = append(references, expr.References(value)...)
	}
	if program := v.def.programs[when.CEL]; program != nil {
		references = slices.Concat(program.Uses, program.Quoted)
	}
	return slices.ContainsFunc(references, func(r expr.Reference) bool { return r.Part(0) == "item" || r.Part(0) == "index" })
}

func (v *values) test(when tektonv1.WhenExpression) (holds bool, shown string, err error) {
	if when.CEL != "" {
		holds, err = v.condition(when.CEL, nil)
		return holds, when.CEL, err
	}
	input, err := v.expander().Text(when.Input)
	if err != nil {
		return false, "", err
	}
	choices, err := v.strings(when.Values)
	if err != nil {
		return false, "", err
	}
	resolved := tektonv1.WhenExpressions{{Input: input, Operator: when.Operator, Values: choices}}
	shown = fmt.Sprintf("%s %s %s", expr.Excerpt(plan.Text(input)), when.Operator, expr.Excerpt(treeOf(choices)))
	return resolved.AllowsExecution(nil), shown, nil
}

func (v *values) orOutcome(body plan.Body, err error) plan.Body {
	if err != nil {
		return v.outcomeOf(err)
	}
	return body
}

// outcomeOf fails the task, or skips it where Tekton excuses a missing result.
func (v *values) outcomeOf(err error) plan.Outcome {
	missing, isMissing := errors.AsType[*missingResultError](err)
	if t := v.task; isMissing && (missing.state == plan.Skipped || t.final || t.Join == v1alpha1.JoinDone || v.ignoresErrors(t)) {
		return plan.Skip(ReasonMissingResults, "task %q gave no result %q", missing.task, missing.result)
	}
	return failure(err)
}
