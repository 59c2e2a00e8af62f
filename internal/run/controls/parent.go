package controls

import (
	"fmt"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// Parent is what the PipelineRun above a run asks of it, without Tekton saying so. The zero Parent asks nothing.
type Parent struct{ Stop plan.Stop }

// ParentOf reads a PipelineRun for one of its tasks, which may be one of its finally.
func ParentOf(parent *tektonv1.PipelineRun, finally bool) Parent {
	switch reason := tektonv1.PipelineRunReason(parent.Status.GetCondition(apis.ConditionSucceeded).GetReason()); {
	case !parent.IsDone() && (finally || !parent.IsGracefullyStopped()):
		return Parent{}
	case !parent.IsDone():
		return Parent{plan.Stop{
			Mode: plan.Drain, State: plan.Cancelled, Reason: plan.ReasonCancelled, Message: fmt.Sprintf("PipelineRun %s was stopped", parent.Name),
		}}
	// For these two Tekton also cancels the run. Either news may come first, so both say the same.
	case reason == tektonv1.PipelineRunReasonTimedOut:
		return Parent{cancelledWith(v1beta1.CustomRunCancelledByPipelineTimeoutMsg)}
	case reason == tektonv1.PipelineRunReasonCancelled:
		return Parent{cancelledWith(v1beta1.CustomRunCancelledByPipelineMsg)}
	default:
		return Parent{cancelledWith(v1beta1.CustomRunSpecStatusMessage(fmt.Sprintf("PipelineRun %s has ended as %s", parent.Name, reason)))}
	}
}

// Events turns that into events.
func (p Parent) Events() []engine.Event {
	if p.Stop.Mode == plan.Continue {
		return nil
	}
	return []engine.Event{engine.Halt{Stop: p.Stop}}
}
