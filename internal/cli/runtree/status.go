package runtree

import (
	"regexp"
	"slices"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// KindOf returns the kind of a run's custom task.
func KindOf(run *v1beta1.CustomRun) string { return compile.TypeOf(&run.Spec).Kind }

// DefinitionOf is empty for an embedded definition.
func DefinitionOf(run *v1beta1.CustomRun) string {
	if ref := run.Spec.CustomRef; ref != nil {
		return ref.Name
	}
	return ""
}

// A status message starts with the counts, which the commands show apart.
var leadingCounts = regexp.MustCompile(`^(\d+/\d+ done|Iterations completed: \d+)[^;]*(; )?`)

var cancelledReasons = []string{v1beta1.CustomRunReasonCancelled.String(), "PipelineLoopRunCancelled"}

// OutcomeOf reads a run's condition. The State is Waiting or Running until the run has ended.
func OutcomeOf(run *v1beta1.CustomRun) plan.Outcome {
	condition := run.Status.GetCondition(apis.ConditionSucceeded)
	if condition == nil {
		return plan.Outcome{State: StateWaiting}
	}
	outcome := plan.Outcome{State: StateRunning, Reason: condition.Reason, Message: leadingCounts.ReplaceAllString(condition.Message, "")}
	switch {
	case condition.IsTrue():
		outcome.State = plan.Succeeded
	case condition.IsFalse() && slices.Contains(cancelledReasons, condition.Reason):
		outcome.State, outcome.Reason = plan.Cancelled, plan.ReasonCancelled
	case condition.IsFalse() && condition.Reason == v1beta1.CustomRunReasonTimedOut.String():
		outcome.State, outcome.Reason = plan.Failed, plan.ReasonTimedOut
	case condition.IsFalse():
		outcome.State = plan.Failed
	}
	return outcome
}

// SpanOf returns a run's start and end. Each is zero until it has happened.
func SpanOf(run *v1beta1.CustomRun) (start, end time.Time) {
	if at := run.Status.StartTime; at != nil {
		start = at.Time
	}
	if at := run.Status.CompletionTime; at != nil {
		end = at.Time
	}
	return start, end
}

// CountsOf returns the counts in a run's status.
func CountsOf(run *v1beta1.CustomRun) Counts {
	return Counts{Counts: engine.Counts(status.Details(run).Counts)}
}

// ShownState is the state and the reason of a run for a person. One that gave way to a newer run has not failed.
func ShownState(run *v1beta1.CustomRun) (state plan.State, reason string) {
	outcome := OutcomeOf(run)
	if outcome.Reason == plan.ReasonSuperseded {
		return plan.Cancelled, outcome.Reason
	}
	return outcome.State, outcome.Reason
}

// ApprovalsOf returns the approvals that a run's status lists.
func ApprovalsOf(run *v1beta1.CustomRun) []v1alpha1.ApprovalRequest {
	if run.IsDone() {
		return nil
	}
	return status.Details(run).Approvals
}
