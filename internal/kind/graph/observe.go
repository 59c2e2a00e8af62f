package graph

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// observed is the state of the other tasks at the time when a task started. It is a copy, so that an iteration that starts
// later, or a replay, sees the same state.
type observed struct {
	tasks           map[string]taskView
	forCEL          map[string]plan.Value
	aggregateStatus string
	stopReason      string
	failures        []plan.Value
}

// taskView is what a reader sees of one task. For a loop, each of Results is a list with the values of the iterations.
type taskView struct {
	plan.Outcome
	iterations plan.Value
	length     int
	// facts is nil unless the reader uses one.
	facts map[string]plan.Value
	// gaps has an error for each result that a successful iteration of a forEach did not write. Results has no list for those.
	gaps map[string]*gapError
}

// gapError means that an iteration succeeded without writing a result that is gathered into a list. It always fails the reader,
// even one that a missing result would only skip, because the list would no longer line up with the loop's other lists.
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
	// note is the message of a task that succeeded, which says if Kubernetes cut its results short.
	note string
}

func (e *missingResultError) Error() string {
	if e.state == plan.Succeeded && strings.HasPrefix(e.note, "its results") {
		return fmt.Sprintf("task %q gave no result %q: %s", e.task, e.result, e.note)
	}
	return fmt.Sprintf("task %q gave no result %q; have a step write it, or guard its use with a when", e.task, e.result)
}

// observe copies the state of the tasks that r reads. afterTasks is set for finally and for the graph's results.
func (e *evaluator) observe(r *reader, siblings plan.Scope, afterTasks bool) {
	e.observed = &observed{tasks: map[string]taskView{}, forCEL: map[string]plan.Value{}}
	for name, reading := range r.reads {
		part := siblings.Named(name)
		view := taskView{Outcome: part.Outcome, iterations: plan.ListOf(nil)}
		if reading.facts {
			view.facts = factsOf(part)
		}
		if e.def.byName[name].fansOut() && part.Parts != nil {
			view.gather(part.Parts, reading, func(result string) bool { return e.outlivesFailure(e.def.byName[name], result, 0) })
			// In a matrix, as in Tekton, an iteration without the result is simply left out of the list.
			if e.def.byName[name].ForEach != nil {
				view.findGaps(name, part.Parts)
			}
		}
		if part.State == plan.Failed && !e.failsGraph(part) {
			view.ChildReason = tektonv1.TaskRunReasonFailureIgnored.String()
		}
		e.tasks[name] = view
		if e.def.byName[name].fansOut() && part.Parts == nil && part.State != "" {
			// The loop ended with no iterations, for example because it was skipped. CEL sees an empty list for each result.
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
		maps.Copy(e.forCEL[name].Fields, view.facts)
	}
	if afterTasks {
		e.observeEnd(siblings)
	}
	if r.failures {
		e.failures = failuresIn(siblings, len(e.def.Tasks), "", nil)
	}
}

func statusOf(part plan.Part) plan.Value { return plan.Text(string(cmp.Or(part.State, "Pending"))) }

// gather collects the referenced results and details of a loop's iterations, in the order of the items. Of an
// iteration that failed, it takes only the outputs that have when: always.
func (view *taskView) gather(loop plan.Scope, reading *reading, outlivesFailure func(result string) bool) {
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
			wanted := reading.allResults || slices.Contains(reading.results, name)
			if wanted && (part.State == plan.Succeeded || part.State == plan.Failed && outlivesFailure(name)) {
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

// findGaps replaces a gathered list with a gapError if an iteration succeeded without writing that result.
func (view *taskView) findGaps(task string, loop plan.Scope) {
	view.gaps = map[string]*gapError{}
	for name := range view.Results {
		for i := range view.length {
			part := loop.At(i)
			if _, written := part.Results[name]; written || part.State != plan.Succeeded {
				continue
			}
			if view.gaps[name] == nil {
				view.gaps[name] = &gapError{task: task, result: name, first: part.Key}
				delete(view.Results, name)
			}
			view.gaps[name].count++
		}
	}
}

// gapIn returns the gapError of a list that a CEL expression uses, if any. It must be called before the expression runs,
// because has() and orValue() would treat the list as absent and hide the error.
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
		if e.failsRun(part, parts) {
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
		return value, &missingResultError{task, name, view.State, view.Message}
	}
	return value, nil
}

// lookupTask returns the value of a $(tasks.…) reference. It uses Tekton's words, such as the status None, which differ from
// those that CEL sees.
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
	case field == "exitCode", field == "startTime", field == "completionTime":
		return view.facts[field], nil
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
