package controls

import (
	"fmt"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// Parent is the stop that a run must make because of its parent PipelineRun's state, even where Tekton does not cancel
// the run. The zero value means none.
type Parent struct{ Stop plan.Stop }

// ParentOf reads a PipelineRun on behalf of one of its tasks. finally is set if that is a finally task.
func ParentOf(parent *tektonv1.PipelineRun, finally bool) Parent {
	switch reason := tektonv1.PipelineRunReason(parent.Status.GetCondition(apis.ConditionSucceeded).GetReason()); {
	case !parent.IsDone() && (finally || !parent.IsGracefullyStopped()):
		return Parent{}
	case !parent.IsDone():
		return Parent{plan.Stop{
			Mode: plan.Drain, State: plan.Cancelled, Reason: plan.ReasonCancelled, Message: fmt.Sprintf("PipelineRun %s was stopped", parent.Name),
		}}
	// In these two cases Tekton also cancels the run. Either change may be seen first, so both give the same stop.
	case reason == tektonv1.PipelineRunReasonTimedOut:
		return Parent{cancelledWith(v1beta1.CustomRunCancelledByPipelineTimeoutMsg)}
	case reason == tektonv1.PipelineRunReasonCancelled:
		return Parent{cancelledWith(v1beta1.CustomRunCancelledByPipelineMsg)}
	default:
		return Parent{cancelledWith(v1beta1.CustomRunSpecStatusMessage(fmt.Sprintf("PipelineRun %s has ended as %s", parent.Name, reason)))}
	}
}

// Events returns the stop as an event, if there is one.
func (p Parent) Events() []engine.Event {
	if p.Stop.Mode == plan.Continue {
		return nil
	}
	return []engine.Event{engine.StopRun{Stop: p.Stop}}
}
