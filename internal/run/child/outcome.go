package child

import (
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
)

// OutcomeOf returns the outcome of a run of which only the Succeeded condition is known.
func OutcomeOf(kind string, condition *apis.Condition) plan.Outcome {
	if !condition.IsTrue() && !condition.IsFalse() {
		return plan.Outcome{}
	}
	if kind == children.PipelineRun {
		return outcomeOf(condition, pipelineRunReasons)
	}
	if kind == children.CustomRun {
		return outcomeOf(condition, customRunReasons)
	}
	outcome := outcomeOf(condition, taskRunReasons)
	if outcome.State == plan.Succeeded {
		outcome.Message = ""
	}
	return outcome
}

// outcomeOf reads a Succeeded condition. reasons maps the kind's own words to those that all kinds share.
func outcomeOf(condition *apis.Condition, reasons map[string]string) plan.Outcome {
	if condition == nil || condition.IsUnknown() {
		return plan.Outcome{}
	}
	outcome := plan.Succeed(nil)
	if condition.IsFalse() {
		outcome = plan.Outcome{State: plan.Failed, Reason: plan.ReasonFailed}
		if shared, ok := reasons[condition.Reason]; ok {
			outcome.Reason = shared
		}
	}
	outcome.Message = clip(condition.Message)
	if condition.Reason != outcome.Reason {
		outcome.ChildReason = condition.Reason
	}
	return outcome
}

// clip bounds a message that comes from the cluster, and may go into the journal.
func clip(message string) string {
	const maxMessage = 1000
	return plain.FirstBytes(message, maxMessage)
}
