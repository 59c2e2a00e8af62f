package pipelineloop

import (
	"fmt"
	"strings"

	"weft.dev/weft/internal/core/plan"
)

// breakPrefix begins the name of a pipeline task whose end breaks the loop.
const breakPrefix = "pipelineloop-break-operation"

// resultExit is in the outcome of an iteration that ends its loop, so that a retry or a resume ends there too.
const resultExit = "exit"

// resultRound, beside it, names the attempt of the run in which that happened.
const resultRound = "round"

// The values of resultExit, which are also the reasons of their stops.
const exitBreak, exitLastTask = "Break", "LastLoopTask"

var exitStops = map[string]plan.Stop{
	exitBreak:    {Mode: plan.Cancel, Reason: exitBreak, Message: "an iteration broke the loop"},
	exitLastTask: {Mode: plan.Drain, Reason: exitLastTask, Message: "an iteration skipped the last-loop-task"},
}

// exits reads an iteration's own tasks for the two ways in which a loop ends early.
type exits struct{ lastTask, round string }

// verdict is what an iteration's tasks say.
type verdict struct {
	exit string
	// failed names a task that failed, other than a break.
	failed      string
	breakFailed bool
}

func (e exits) judge(tasks []plan.Task) verdict {
	var v verdict
	for _, task := range tasks {
		switch isBreak := strings.HasPrefix(task.Name, breakPrefix); {
		case task.State == plan.Cancelled:
		case task.State == plan.Skipped:
			if task.Name == e.lastTask && v.exit == "" {
				v.exit = exitLastTask
			}
		case isBreak:
			v.exit, v.breakFailed = exitBreak, v.breakFailed || task.State == plan.Failed
		case task.State == plan.Failed:
			v.failed = task.Name
		}
	}
	return v
}

// heed ends the loop while the iteration still runs. One that has a failed task is left to fail.
func (e exits) heed(tasks []plan.Task) plan.Stop {
	if v := e.judge(tasks); v.failed == "" {
		return exitStops[v.exit]
	}
	return plan.Stop{}
}

// review keeps only how the iteration ends the loop, since a body's results are not exposed.
func (e exits) review(outcome plan.Outcome) plan.Outcome {
	v := e.judge(outcome.Tasks)
	if v.breakFailed && v.failed == "" && outcome.Reason == plan.ReasonFailed {
		outcome = plan.Succeed(nil)
	}
	outcome.Results = nil
	if outcome.State == plan.Succeeded {
		outcome.Message = ""
		if v.exit != "" {
			outcome.Results = map[string]plan.Value{resultExit: plan.Text(v.exit), resultRound: plan.Text(e.round)}
		}
	}
	return outcome
}

func (e exits) decide(part plan.Part, _ int) plan.Stop {
	if part.State == plan.Failed {
		return plan.Stop{Mode: plan.Drain, Reason: plan.ReasonFailed, Message: fmt.Sprintf("iteration %d failed", part.Index+1)}
	}
	stop := exitStops[part.Results[resultExit].Text]
	if part.Results[resultRound].Text != e.round {
		// An earlier round's break must not cancel the failed items that this one reruns.
		stop.Mode = min(stop.Mode, plan.Drain)
	}
	return stop
}

// finish lets a failure win over an early exit.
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
