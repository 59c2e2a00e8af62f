package graph

import (
	"cmp"
	"errors"
	"fmt"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// instantiate checks a definition against the definitions that it names, which must have been fetched, and returns its group.
func (c *compiler) instantiate(subject string, def *definition, call call) plan.Body {
	if problems := c.checkAgainstLibrary(def); len(problems) > 0 {
		return problems.Outcome(subject)
	}
	if call.remoteChecked {
		return c.group(subject, def, call)
	}
	remote := checkRemote(def, c.library, remoteContext{remote: call.isRemote(), claims: call.outer().Claims})
	if len(remote.problems) > 0 {
		return remote.problems.Outcome(subject)
	}
	return c.remoteLibrary.Fetch(remote.toEmbed, func() plan.Body { return c.group(subject, def, call) })
}

func (c *compiler) group(subject string, def *definition, given call) plan.Body {
	return withConfigMaps(def, given, func(call call) plan.Body { return c.boundGroup(subject, def, call) })
}

func (c *compiler) boundGroup(subject string, def *definition, call call) plan.Body {
	f, err := c.bind(def, call)
	if err != nil {
		return failure(fmt.Errorf("%s: %w", subject, err))
	}
	group := plan.Group{Origin: call.origin, Slots: call.parallelism, FinallyTimeout: f.finallyTimeout(), Decide: f.decide, Finish: f.finish}
	if def.Parallelism != nil {
		group.Slots = *def.Parallelism
	}
	if call.maxParallelism > 0 && (group.Slots == 0 || call.maxParallelism < group.Slots) {
		group.Slots = call.maxParallelism
	}
	if def.Timeouts != nil {
		group.Timeout = compile.Duration(def.Timeouts.Tasks)
	}
	for _, t := range def.all {
		if t.isFinally {
			group.Finally = append(group.Finally, f.node(t))
		} else {
			group.Nodes = append(group.Nodes, f.node(t))
		}
	}
	if !call.outermost {
		return group
	}
	// The lock is outermost, so that a run looks for the run to resume only when its turn has come.
	body, err := f.withResumeKey(group)
	if err == nil {
		body, err = f.withConcurrency(body)
	}
	if err := cmp.Or(err, f.setArtifactStore()); err != nil {
		return failure(fmt.Errorf("%s: %w", subject, err))
	}
	return body
}

// failure returns the outcome of a node for which a value could not be evaluated.
func failure(err error) plan.Outcome {
	if _, overLimit := errors.AsType[*expr.LimitError](err); overLimit {
		return plan.Fail(plan.ReasonLimitExceeded, "%v", err)
	}
	return plan.Fail(plan.ReasonInvalid, "%v", err)
}

func (f *frame) onError(t *task) tektonv1.PipelineTaskOnErrorType {
	if t.OnError == "" {
		return ""
	}
	onError, err := f.evaluator().expander().Text(string(t.OnError))
	if err != nil {
		return ""
	}
	return tektonv1.PipelineTaskOnErrorType(onError)
}

func (f *frame) ignoresErrors(t *task) bool { return f.onError(t) == tektonv1.PipelineTaskContinue }

// failsGraph reports whether a task failed and does not have onError: continue.
func (f *frame) failsGraph(part plan.Part) bool {
	return part.State == plan.Failed && !f.ignoresErrors(f.def.byName[part.Name])
}

func (f *frame) decide(part plan.Part, _ int) plan.Stop {
	if !f.failsGraph(part) || f.onError(f.def.byName[part.Name]) == v1alpha1.OnErrorHandled {
		return plan.Stop{}
	}
	return stopFor(cmp.Or(f.def.byName[part.Name].OnFailure, f.onFailure), fmt.Sprintf("task %q failed", part.Name))
}

func stopFor(onFailure v1alpha1.OnFailure, message string) plan.Stop {
	switch onFailure {
	case v1alpha1.OnFailureContinue:
		return plan.Stop{}
	case v1alpha1.OnFailureCancel:
		return plan.Stop{Mode: plan.Cancel, Reason: plan.ReasonFailed, Message: message}
	default:
		return plan.Stop{Mode: plan.Drain, Reason: plan.ReasonFailed, Message: message}
	}
}

func (f *frame) finish(parts plan.Scope) plan.Outcome {
	outcome := plan.Succeed(nil)
	results, err := f.results(parts)
	if err != nil {
		outcome = failure(err)
	}
	if part, failed := firstFailure(parts, func(part plan.Part) bool { return f.failsRun(part, parts) }); failed > 0 {
		outcome = plan.Fail(groupReason(part.Outcome), "task %q failed: %s", part.Name, cmp.Or(part.Message, part.Reason))
	}
	outcome.Results = results
	return outcome
}

// firstFailure counts the failed parts, and returns the one to report. That is the first that a retry cannot fix, so that the
// group is not retried in vain, or else simply the first.
func firstFailure(parts plan.Scope, isFailure func(plan.Part) bool) (first plan.Part, failed int) {
	for i := range parts.Len() {
		part := parts.At(i)
		if !isFailure(part) {
			continue
		}
		failed++
		if failed == 1 || first.WorthRetrying() && !part.WorthRetrying() {
			first = part
		}
	}
	return first, failed
}

// groupReason returns the reason for a group that a part failed. It is Failed, unless the cause is the definition or a person
// rather than the work: then the part's own reason is kept.
func groupReason(part plan.Outcome) string {
	if part.WorthRetrying() && part.Reason != plan.ReasonNoDefinition {
		return plan.ReasonFailed
	}
	return part.Reason
}

// results evaluates the graph's results. As in Tekton, one whose task did not succeed is left out. If one cannot be evaluated,
// it returns the others along with the first error.
func (f *frame) results(parts plan.Scope) (map[string]plan.Value, error) {
	e := f.evaluator()
	e.observe(&f.def.results, parts, true)
	results := map[string]plan.Value{}
	var first error
	for _, result := range f.def.Results {
		value, err := e.valueOrCEL(result.Value, result.CEL)
		missing, isMissing := errors.AsType[*missingResultError](err)
		switch {
		case err == nil:
			results[result.Name] = value
		case isMissing && missing.state != plan.Succeeded:
		case first == nil:
			first = fmt.Errorf("result %q: %w", result.Name, err)
		}
	}
	return results, first
}
