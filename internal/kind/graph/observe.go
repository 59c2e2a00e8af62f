package graph

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// observed is what a task saw of the others when it started. It is a copy,
// so that iterations that start later, and a replay, see the same.
type observed struct {
	tasks           map[string]taskView
	forCEL          map[string]plan.Value
	aggregateStatus string
	stopReason      string
}

type taskView struct {
	plan.Outcome
	iterations plan.Value
	length     int
	// gaps holds each result that some iteration of a forEach succeeded without. Results has no list for those.
	gaps map[string]*gapError
}

// gapError fails whatever gathers the result, even where a missing one is excused: its list would slip against the others.
type gapError struct {
	task, result string
	// first is the key of the first iteration that lacks it, and count how many do.
	first string
	count int
}

func (e *gapError) Error() string {
	others := ""
	if e.count > 1 {
		others = fmt.Sprintf(" (and %d more)", e.count-1)
	}
	return fmt.Sprintf("iteration %s%s of task %q succeeded without result %q; have every iteration write it, or read each one's own results from the task's iterations",
		expr.Excerpt(plan.Text(e.first)), others, e.task, e.result)
}

type missingResultError struct {
	task, result string
	state        plan.State
}

func (e *missingResultError) Error() string {
	return fmt.Sprintf("task %q gave no result %q; have a step write it, or guard its use with a when", e.task, e.result)
}

func (e *evaluator) observe(r *reader, siblings plan.Scope, afterTasks bool) {
	e.observed = &observed{tasks: map[string]taskView{}, forCEL: map[string]plan.Value{}}
	for name, reading := range r.reads {
		part := siblings.Named(name)
		view := taskView{Outcome: part.Outcome, iterations: plan.ListOf(nil)}
		if e.def.byName[name].fansOut() && part.Parts != nil {
			view.gather(part.Parts, reading)
			// A matrix leaves such an iteration out, as in Tekton.
			if e.def.byName[name].ForEach != nil {
				view.findGaps(name, part.Parts)
			}
		}
		if part.State == plan.Failed && !e.failsGraph(part) {
			view.ChildReason = tektonv1.TaskRunReasonFailureIgnored.String()
		}
		e.tasks[name] = view
		if e.def.byName[name].fansOut() && part.Parts == nil && part.State != "" {
			// To CEL, a loop that never expanded has no values rather than no results.
			view.Results = map[string]plan.Value{}
			for _, result := range reading.results {
				view.Results[result] = plan.ListOf(nil)
			}
		}
		e.forCEL[name] = plan.MapOf(map[string]plan.Value{
			"status":     statusOf(part),
			"reason":     plan.Text(part.Reason),
			"results":    plan.MapOf(view.Results),
			"iterations": view.iterations,
		})
	}
	if afterTasks {
		e.observeEnd(siblings)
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

// findGaps takes back each gathered list that lacks the value of an iteration that succeeded.
func (view *taskView) findGaps(task string, loop plan.Scope) {
	if len(view.Results) == 0 {
		return
	}
	succeeded := 0
	for i := range view.length {
		if loop.At(i).State == plan.Succeeded {
			succeeded++
		}
	}
	view.gaps = map[string]*gapError{}
	for name, list := range view.Results {
		if len(list.Items) == succeeded {
			continue
		}
		delete(view.Results, name)
		for i := 0; view.gaps[name] == nil; i++ {
			part := loop.At(i)
			if _, written := part.Results[name]; part.State == plan.Succeeded && !written {
				view.gaps[name] = &gapError{task, name, part.Key, succeeded - len(list.Items)}
			}
		}
	}
}

// gapIn gives the gap that a use in CEL would meet, if any. It is looked for before the
// expression runs, since has() and orValue() would take the list for absent, and drop it whole.
func (o *observed) gapIn(use expr.Reference) error {
	if use.Part(0) != "tasks" || use.Part(2) != "results" {
		return nil
	}
	gaps := o.tasks[use.Part(1)].gaps
	for _, name := range slices.Sorted(maps.Keys(gaps)) {
		if use.Part(3) == "" || use.Part(3) == name {
			return gaps[name]
		}
	}
	return nil
}

// observeEnd works out $(tasks.status) and $(context.graph.stopReason).
func (e *evaluator) observeEnd(parts plan.Scope) {
	failed, skipped := false, false
	for i := range len(e.def.Tasks) {
		part := parts.At(i)
		failed = failed || part.State == plan.Failed || part.State == plan.Cancelled
		skipped = skipped || part.State == plan.Skipped
		if e.failsGraph(part) {
			e.stopReason = plan.ReasonFailed
		}
	}
	switch stop := parts.Stop(); {
	case stop.Reason == plan.ReasonLimitExceeded:
		e.stopReason = plan.ReasonFailed
	case stop.State != "":
		e.stopReason = stop.Reason
	}
	switch {
	case failed:
		e.aggregateStatus = tektonv1.PipelineRunReasonFailed.String()
	case skipped:
		e.aggregateStatus = tektonv1.PipelineRunReasonCompleted.String()
	default:
		e.aggregateStatus = tektonv1.PipelineRunReasonSuccessful.String()
	}
}

func (o *observed) result(task, name string) (plan.Value, error) {
	view := o.tasks[task]
	value, written := view.Results[name]
	if gap := view.gaps[name]; gap != nil {
		return value, gap
	}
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
		return plan.Text(o.aggregateStatus), nil
	case field == "results":
		value, err := o.result(r.Part(1), r.Part(3))
		if err != nil {
			return value, err
		}
		return r.Select(value, 4)
	case field == "iterations":
		return r.Select(view.iterations, 3)
	case field == "matrix" && len(r.Path) == 5:
		if gap := view.gaps[r.Part(3)]; gap != nil {
			return plan.Value{}, gap
		}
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
