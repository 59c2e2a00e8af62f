package graph

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// bound is one field of a task's bounds.
type bound struct {
	name, text string
	// isSet says whether the task has the plain field too. ofAttempt is set if each iteration of a loop has its own value.
	isSet, ofAttempt bool
	set              func(t *v1alpha1.GraphTask, text string) error
}

func (t *task) bounds() []bound {
	if t.Bounds == nil {
		return nil
	}
	count := func(set func(*v1alpha1.GraphTask, int)) func(*v1alpha1.GraphTask, string) error {
		return func(t *v1alpha1.GraphTask, text string) error {
			n, err := strconv.ParseUint(text, 10, 31)
			if err != nil {
				return fmt.Errorf("got %.60q; give a whole number, 0 or more", text)
			}
			set(t, int(n))
			return nil
		}
	}
	return []bound{
		{"timeout", t.Bounds.Timeout, t.Timeout != nil, true, func(t *v1alpha1.GraphTask, text string) error {
			duration, err := time.ParseDuration(text)
			if err != nil || duration < 0 {
				return fmt.Errorf("got %.60q; give a duration such as 90s or 1h30m", text)
			}
			t.Timeout = &metav1.Duration{Duration: duration}
			return nil
		}},
		{"retries", t.Bounds.Retries, t.Retries != 0, true, count(func(t *v1alpha1.GraphTask, n int) { t.Retries = n })},
		{"parallelism", t.Bounds.Parallelism, t.Parallelism != nil, false, count(func(t *v1alpha1.GraphTask, n int) { t.Parallelism = &n })},
		{"workers", t.Bounds.Workers, t.Workers != nil, false, count(func(t *v1alpha1.GraphTask, n int) { t.Workers = &n })},
	}
}

// applyBounds replaces the evaluator's task with a copy whose plain fields have the values of its bounds.
func (e *evaluator) applyBounds() error {
	if e.task.Bounds == nil {
		return nil
	}
	bounded := *e.task
	bounded.GraphTask = new(*e.task.GraphTask)
	for _, b := range e.task.bounds() {
		if b.text == "" || e.task.fansOut() && b.ofAttempt != (e.iteration != nil) {
			continue
		}
		expander := e.expander()
		// A result that echo wrote ends in a newline, which may come before a unit.
		expander.Lookup = func(r expr.Reference) (plan.Value, error) {
			value, err := e.lookup(r)
			return plan.Text(strings.TrimSpace(value.String())), err
		}
		text, err := expander.Text(b.text)
		if err == nil && !e.isUnknown(plan.Text(text)) {
			err = b.set(bounded.GraphTask, text)
		}
		if err != nil {
			return fmt.Errorf("bounds.%s: %w", b.name, err)
		}
	}
	e.task = &bounded
	return nil
}

func (c *checker) checkBounds(t *task, s site) {
	for _, b := range t.bounds() {
		at := s.at("bounds.%s", b.name)
		at.hasItem = at.hasItem && b.ofAttempt
		switch c.checkText(at, b.text); {
		case b.text == "":
		case b.isSet:
			at.report("is set together with %s; keep one", b.name)
		case b.name == "parallelism" && !t.fansOut() && !t.runsGraph():
			at.report("has no effect here; add forEach or matrix, or remove it")
		case len(expr.References(b.text)) == 0:
			if err := b.set(&v1alpha1.GraphTask{}, b.text); err != nil {
				at.report("%v", err)
			}
		}
	}
}
