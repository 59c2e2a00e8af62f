package pipelineloop

import (
	"fmt"
	"strings"

	"weft.dev/weft/internal/core/plan"
)

// breakPrefix begins the name of a pipeline task whose end breaks the loop.
const breakPrefix = "pipelineloop-break-operation"

// resultExit is set in the outcome of an iteration that ends its loop early, so that a retry or a resume also ends there.
const resultExit = "exit"

// resultAttempt is set with resultExit, and identifies the run's attempt in which the loop ended.
const resultAttempt = "round"

// The values of resultExit, which are also the reasons of their stops.
const exitBreak, exitLastTask = "Break", "LastLoopTask"

var exitStops = map[string]plan.Stop{
	exitBreak:    {Mode: plan.Cancel, Reason: exitBreak, Message: "an iteration broke the loop"},
	exitLastTask: {Mode: plan.Drain, Reason: exitLastTask, Message: "an iteration skipped the last-loop-task"},
}

// earlyExit detects the two ways in which an iteration ends its loop: a break task finishes, or the last-loop-task is skipped.
type earlyExit struct{ lastTask, attempt string }

// taskSummary is what the states of an iteration's tasks mean for the loop.
type taskSummary struct {
	exit string
	// failed names a task that failed, other than a break.
	failed      string
	breakFailed bool
}

func (e earlyExit) summarize(tasks []plan.Task) taskSummary {
	var summary taskSummary
	for _, task := range tasks {
		switch isBreak := strings.HasPrefix(task.Name, breakPrefix); {
		case task.State == plan.Cancelled:
		case task.State == plan.Skipped:
			if task.Name == e.lastTask && summary.exit == "" {
				summary.exit = exitLastTask
			}
		case isBreak:
			summary.exit, summary.breakFailed = exitBreak, summary.breakFailed || task.State == plan.Failed
		case task.State == plan.Failed:
			summary.failed = task.Name
		}
	}
	return summary
}

// onTaskCompleted stops the loop without waiting for the iteration to finish. If a task has failed, it does nothing, so that the
// iteration fails.
func (e earlyExit) onTaskCompleted(tasks []plan.Task) plan.Stop {
	if summary := e.summarize(tasks); summary.failed == "" {
		return exitStops[summary.exit]
	}
	return plan.Stop{}
}

// review replaces an iteration's results, which a loop does not expose, with resultExit and resultAttempt if it ends the loop. An
// iteration in which only the break task failed counts as a success.
func (e earlyExit) review(outcome plan.Outcome) plan.Outcome {
	summary := e.summarize(outcome.Tasks)
	if summary.breakFailed && summary.failed == "" && outcome.Reason == plan.ReasonFailed {
		outcome = plan.Succeed(nil)
	}
	outcome.Results = nil
	if outcome.State == plan.Succeeded {
		outcome.Message = ""
		if summary.exit != "" {
			outcome.Results = map[string]plan.Value{resultExit: plan.Text(summary.exit), resultAttempt: plan.Text(e.attempt)}
		}
	}
	return outcome
}

func (e earlyExit) decide(part plan.Part, _ int) plan.Stop {
	if part.State == plan.Failed {
		return plan.Stop{Mode: plan.Drain, Reason: plan.ReasonFailed, Message: fmt.Sprintf("iteration %d failed", part.Index+1)}
	}
	stop := exitStops[part.Results[resultExit].Text]
	if part.Results[resultAttempt].Text != e.attempt {
		// This break was reused from an earlier attempt. It must not cancel the failed iterations that this attempt is running again.
		stop.Mode = min(stop.Mode, plan.Drain)
	}
	return stop
}

// finish returns the loop's outcome. A failed iteration fails the loop, even if another one ended it early.
func finish(parts plan.Scope) plan.Outcome {
	if stop := parts.Stop(); stop.State != "" && !stop.IsGraceful() {
		// A loop that was cancelled or timed out has no results.
		return plan.Outcome{State: stop.State}
	}
	results := map[string]plan.Value{"condition": plan.Text("succeeded")}
	if stop := parts.Stop(); stop.Mode != plan.Continue && !stop.IsGraceful() {
		results["condition"] = plan.Text("pass")
	}
	for i := range parts.Len() {
		switch part := parts.At(i); part.State {
		case plan.Skipped:
		case plan.Failed:
			reason := plan.ReasonFailed
			if part.Reason == plan.ReasonChildRefused {
				reason = plan.ReasonInvalid
			}
			return plan.Fail(reason, "iteration %d failed: %s", i+1, part.Message)
		default:
			results["last-idx"], results["last-elem"] = plan.Int(int64(i+1)), part.Item
		}
	}
	return plan.Succeed(results)
}
