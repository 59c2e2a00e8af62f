package graph

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/util/intstr"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// reasonSatisfied stops a loop whose stopWhen was true.
const reasonSatisfied = "Satisfied"

// loop is a task that fans out, by forEach or by matrix.
type loop struct {
	*evaluator
	items
	// keys is nil where each item is its own key.
	keys []string
	// tolerated is how many iterations may fail without failing the task.
	tolerated int
}

func (e *evaluator) loop() (plan.Body, error) {
	l, field, list := &loop{evaluator: e}, "forEach", e.forEachItems
	if e.task.ForEach == nil {
		field, list = "matrix", e.matrixItems
	}
	if e.task.loopsOverClusters() {
		return l.expandPlacement()
	}
	if unknown := l.unknownsIn(func() { _, _ = list() }); len(unknown) > 0 {
		return l.undecided(unknown), nil
	}
	return l.expand(field, list)
}

// expand lists the items, and returns the group that has one iteration for each.
func (l *loop) expand(field string, list func() (items, error)) (plan.Body, error) {
	e := l.evaluator
	var err error
	l.items, err = list()
	switch {
	case errors.Is(err, errEmptyMatrix):
		return plan.Skip(ReasonEmptyMatrix, "matrix %v", err), nil
	case err != nil:
		return nil, fmt.Errorf("%s: %w", field, err)
	case l.count > e.source.Settings.MaxNodes:
		return plan.Fail(plan.ReasonLimitExceeded, "%s: %d items are more than max-nodes (%d); give each iteration more of the work",
			field, l.count, e.source.Settings.MaxNodes), nil
	}
	if err := l.assignKeys(); err != nil {
		return nil, fmt.Errorf("forEach.key: %w", err)
	}
	if e.task.Tolerate != nil {
		if l.tolerated, err = intstr.GetScaledValueFromIntOrPercent(e.task.Tolerate, l.count, false); err != nil {
			return nil, fmt.Errorf("tolerate: %w", err)
		}
	}
	group := plan.Group{Count: l.count, Item: l.node, Decide: l.decide, Finish: l.finish}
	switch {
	case e.task.Parallelism != nil:
		group.Window = *e.task.Parallelism
	// An item that waited for a worker would still run after a failure has drained the loop.
	case e.task.asksForWorkers() && e.task.makesTaskRun():
		group.Window = *e.task.Workers
	}
	return group, nil
}

// evaluatorAt returns a copy of the evaluator with the item and the index of one iteration.
func (l *loop) evaluatorAt(index int) *evaluator {
	e := *l.evaluator
	e.iteration, e.index = &iteration{index, l.at(index)}, strconv.Itoa(index)
	return &e
}

// maxKeyBytes limits the total size of a loop's keys. Without it, a key template that repeats a large value for each item could
// use any amount of memory.
func (e *evaluator) maxKeyBytes(count int) int {
	const bytesPerKey = 256
	return e.source.Settings.MaxValueBytes + count*bytesPerKey
}

// assignKeys gives each iteration a unique key. Duplicates are numbered: a, a#2, a#3.
func (l *loop) assignKeys() error {
	template := ""
	if each := l.task.ForEach; each != nil {
		template = each.Key
	}
	if template == "" && l.distinct {
		return nil
	}
	l.keys = make([]string, l.count)
	room := l.maxKeyBytes(l.count)
	for i := range l.keys {
		base := defaultKey(l.at(i))
		if template != "" {
			var err error
			if base, err = l.evaluatorAt(i).expander().Text(template); err != nil {
				return err
			}
		}
		room -= len(base)
		if room < 0 {
			return &expr.LimitError{Message: "the keys together are larger than max-value-bytes allows; give a short key, such as $(index)"}
		}
		l.keys[i] = base
	}
	children.NumberRepeats(l.keys)
	return nil
}

func defaultKey(item plan.Value) string {
	if isSplitItem(item) {
		return item.Fields[data.SplitName].Text
	}
	return item.String()
}

func (l *loop) node(index int) plan.Node {
	e := l.evaluatorAt(index)
	node := plan.Node{Item: e.iteration.item, Key: e.iteration.item.Text}
	if l.keys != nil {
		node.Key = l.keys[index]
	}
	unbounded := e.applyBounds()
	node.Start = func(_ plan.Scope, before plan.Tries) plan.Body {
		attempt := *e
		attempt.tries = before
		if skip, err := attempt.skipFromWhen(true); err != nil || skip.State != "" {
			return attempt.bodyOrOutcome(skip, err)
		}
		if unbounded != nil {
			return attempt.outcomeOf(unbounded)
		}
		return attempt.bodyOrOutcome(attempt.body())
	}
	node.Timeout, node.Review = e.timeoutAndReview()
	return l.withPreview(node, l.task)
}

func (l *loop) decide(part plan.Part, failed int) plan.Stop {
	if part.State == plan.Failed && failed > l.tolerated {
		onFailure := l.onFailure
		if l.ignoresErrors(l.task) {
			onFailure = v1alpha1.OnFailureContinue
		}
		return stopFor(cmp.Or(l.task.OnFailure, onFailure), "iteration "+expr.Excerpt(plan.Text(part.Key))+" failed")
	}
	if part.State != plan.Succeeded || l.task.StopWhen == "" {
		return plan.Stop{}
	}
	if l.previewing() {
		// A preview has no results to evaluate stopWhen with, so any iteration may be the last.
		return plan.Stop{Mode: plan.Cancel, Reason: reasonSatisfied}
	}
	key := expr.Excerpt(plan.Text(part.Key))
	switch isTrue, err := l.evaluatorAt(part.Index).condition(l.task.StopWhen, resultsVariable(part.Outcome)); {
	case err != nil:
		failed := failure(fmt.Errorf("stopWhen, on iteration %s: %w", key, err))
		return plan.Stop{Mode: plan.Cancel, State: plan.Failed, Reason: failed.Reason, Message: failed.Message}
	case isTrue:
		return plan.Stop{Mode: plan.Cancel, Reason: reasonSatisfied, Message: "stopWhen held for iteration " + key}
	default:
		return plan.Stop{}
	}
}

func resultsVariable(outcome plan.Outcome) map[string]plan.Value {
	return map[string]plan.Value{"results": plan.MapOf(outcome.Results)}
}

func (l *loop) finish(parts plan.Scope) plan.Outcome {
	first, failed := firstFailure(parts, func(part plan.Part) bool { return part.State == plan.Failed })
	if failed > l.tolerated {
		return plan.Fail(groupReason(first.Outcome), "%d of %d iterations failed, first %s: %s",
			failed, l.count, expr.Excerpt(plan.Text(first.Key)), cmp.Or(first.Message, first.Reason))
	}
	outcome := plan.Succeed(nil)
	outcome.Message = parts.Stop().Message
	return outcome
}
