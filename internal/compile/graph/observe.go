package graph

import (
	"cmp"
	"fmt"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/expr"
	"weft.dev/weft/internal/plan"
)

// observed is what a task saw of the others when it started. It is a copy,
// so that iterations that start later, and a replay, see the same.
type observed struct {
	tasks      map[string]taskView
	forCEL     map[string]plan.Value
	aggregate  string
	stopReason string
}

type taskView struct {
	plan.Outcome
	iterations plan.Value
	length     int
}

type missingResultError struct {
	task, result string
	state        plan.State
}

func (e *missingResultError) Error() string {
	return fmt.Sprintf("task %q gave no result %q; have a step write it, or guard its use with a when", e.task, e.result)
}

func (v *values) observe(r *reader, siblings plan.Scope, final bool) {
	v.observed = &observed{tasks: map[string]taskView{}, forCEL: map[string]plan.Value{}}
	for name, reading := range r.reads {
		part := siblings.Named(name)
		view := taskView{Outcome: part.Outcome, iterations: plan.ListOf(nil)}
		if v.def.byName[name].fansOut() && part.Parts != nil {
			view.gather(part.Parts, reading)
		}
		if part.State == plan.Failed && !v.faulty(part) {
			view.ChildReason = tektonv1.TaskRunReasonFailureIgnored.String()
		}
		v.tasks[name] = view
		if v.def.byName[name].fansOut() && part.Parts == nil && part.State != "" {
			// To CEL, a loop that never expanded has no values rather than no results.
			view.Results = map[string]plan.Value{}
			for _, result := range reading.results {
				view.Results[result] = plan.ListOf(nil)
			}
		}
		v.forCEL[name] = plan.MapOf(map[string]plan.Value{
			"status":     statusOf(part),
			"reason":     plan.Text(part.Reason),
			"results":    plan.MapOf(view.Results),
			"iterations": view.iterations,
		})
	}
	if final {
		v.observeEnd(siblings)
	}
}

func statusOf(part plan.Part) plan.Value { return plan.Text(string(cmp.Or(part.State, "Pending"))) }

// gather collects, in item order, the parts of a loop that are referenced.
func (view *taskView) gather(loop plan.Scope, reading *reading) {
	view.length = loop.Len()
	lists := map[string][]plan.Value{}
	for _, name := range reading.results {
		lists[name] = nil
	}
	if len(lists) == 0 && !reading.allResults && !reading.iterations {
		return
	}
	for i := range view.length {
		part := loop.At(i)
		for name, value := range part.Results {
			if part.State == plan.Succeeded && (reading.allResults || slices.Contains(reading.results, name)) {
				lists[name] = append(lists[name], value)
			}
		}
		if reading.iterations {
			view.iterations.Items = append(view.iterations.Items, plan.MapOf(map[string]plan.Value{
				"key":      plan.Text(part.Key),
				"index":    plan.Int(int64(i)),
				"item":     part.Item,
				"status":   statusOf(part),
				"reason":   plan.Text(part.Reason),
				"attempts": plan.Int(int64(part.Attempts)),
				"results":  plan.MapOf(part.Results),
			}))
		}
	}
	view.Results = make(map[string]plan.Value, len(lists))
	for name, list := range lists {
		view.Results[name] = plan.ListOf(list)
	}
}

// observeEnd works out $(tasks.status) and $(context.graph.stopReason).
func (v *values) observeEnd(parts plan.Scope) {
	failed, skipped := false, false
	for i := range len(v.def.Tasks) {
		part := parts.At(i)
		failed = failed || part.State == plan.Failed || part.State == plan.Cancelled
		skipped = skipped || part.State == plan.Skipped
		if v.faulty(part) {
			v.stopReason = plan.ReasonFailed
		}
	}
	switch stop := parts.Stop(); {
	case stop.Reason == plan.ReasonLimitExceeded:
		v.stopReason = plan.ReasonFailed
	case stop.State != "":
		v.stopReason = stop.Reason
	}
	switch {
	case failed:
		v.aggregate = tektonv1.PipelineRunReasonFailed.String()
	case skipped:
		v.aggregate = tektonv1.PipelineRunReasonCompleted.String()
	default:
		v.aggregate = tektonv1.PipelineRunReasonSuccessful.String()
	}
}

func (o *observed) result(task, name string) (plan.Value, error) {
	view := o.tasks[task]
	value, written := view.Results[name]
	if !written {
		return value, &missingResultError{task, name, view.State}
	}
	return value, nil
}

// lookupTask answers in Tekton's words, which CEL's differ from.
func (o *observed) lookupTask(r expr.Reference) (plan.Value, error) {
	view := o.tasks[r.Part(1)]
	ran := view.State != "" && view.State != plan.Skipped
	switch field := r.Part(2); {
	case field == "":
		return plan.Text(o.aggregate), nil
	case field == "results":
		value, err := o.result(r.Part(1), r.Part(3))
		if err != nil {
			return value, err
		}
		return r.Select(value, 4)
	case field == "iterations":
		return r.Select(view.iterations, 3)
	case field == "matrix" && len(r.Path) == 5:
		return plan.Int(int64(len(view.Results[r.Part(3)].Items))), nil
	case field == "matrix":
		return plan.Int(int64(view.length)), nil
	case field == "reason" && ran:
		return plan.Text(cmp.Or(view.ChildReason, view.Reason)), nil
	case field == "reason":
		return plan.Text(""), nil
	case !ran:
		return plan.Text("None"), nil
	case view.State == plan.Succeeded:
		return plan.Text(string(plan.Succeeded)), nil
	default:
		return plan.Text(string(plan.Failed)), nil
	}
}
