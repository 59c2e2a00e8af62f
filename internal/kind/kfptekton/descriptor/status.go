package descriptor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// PipelineLoop formats a loop's status as kfp-tekton did.
var PipelineLoop = status.Format{
	Reason: loopReason,
	Progress: func(counts engine.Counts) string {
		return fmt.Sprintf("Iterations completed: %d", counts.Succeeded+counts.Failed)
	},
	Details:       loopDetails,
	ListsChildren: true,
}

var loopReasons = map[string]string{
	status.ReasonStopping:    status.ReasonRunning,
	plan.ReasonNoDefinition:  "CouldntGetPipelineLoop",
	plan.ReasonInvalid:       "PipelineLoopValidationFailed",
	plan.ReasonInternalError: "PipelineLoopInternalError",
}

func loopReason(reason string, run status.Report) string {
	switch cancelled := reason == v1beta1.CustomRunReasonCancelled.String(); {
	case cancelled && len(run.Failures) > 0:
		return plan.ReasonFailed
	case cancelled:
		return "PipelineLoopRunCancelled"
	case reason == status.ReasonRunning && len(run.Children) == 0:
		return "Started"
	default:
		return cmp.Or(loopReasons[reason], reason)
	}
}

type loopFields struct {
	v1alpha1.RunDetails
	CurrentRunning int                  `json:"currentRunning,omitempty"`
	PipelineRuns   map[string]iteration `json:"pipelineRuns,omitempty"`
}

type iteration struct {
	Iteration int             `json:"iteration"`
	Item      json.RawMessage `json:"iterationItem"`
	Status    struct {
		Conditions []condition `json:"conditions"`
	} `json:"status"`
}

type condition struct {
	Type   apis.ConditionType     `json:"type"`
	Status corev1.ConditionStatus `json:"status"`
	Reason string                 `json:"reason"`
}

func loopDetails(details v1alpha1.RunDetails, run status.Report) any {
	const maxItem = 200
	fields := loopFields{RunDetails: details, CurrentRunning: run.Counts.Running, PipelineRuns: map[string]iteration{}}
	for _, child := range run.Children {
		item := child.Item.JSON()
		if status.Clip(item, maxItem) != item {
			item = plan.Text(status.Clip(child.Item.String(), maxItem)).JSON()
		}
		entry := iteration{Iteration: child.Index + 1, Item: json.RawMessage(item)}
		entry.Status.Conditions = []condition{conditionOf(child.Outcome)}
		fields.PipelineRuns[child.Name] = entry
	}
	return fields
}

func conditionOf(outcome plan.Outcome) condition {
	switch outcome.State {
	case "":
		return condition{apis.ConditionSucceeded, corev1.ConditionUnknown, status.ReasonRunning}
	case plan.Succeeded:
		return condition{apis.ConditionSucceeded, corev1.ConditionTrue, outcome.Reason}
	default:
		return condition{apis.ConditionSucceeded, corev1.ConditionFalse, outcome.Reason}
	}
}

// ExitHandler formats an exit handler's status as kfp-tekton did.
var ExitHandler = status.Format{Reason: handlerReason, Details: handlerDetails, ListsChildren: true, NoResults: true}

var handlerErrorReasons = []string{
	plan.ReasonNoDefinition, plan.ReasonInvalid, plan.ReasonInternalError, plan.ReasonChildRefused, plan.ReasonJournalDamaged, plan.ReasonLimitExceeded,
}

func handlerReason(reason string, run status.Report) string {
	switch outcome := run.Outcome; {
	case reason == status.ReasonStopping:
		return status.ReasonRunning
	case slices.Contains(handlerErrorReasons, outcome.Reason):
		return "ExitHandlerInternalError"
	case outcome.State == plan.Succeeded, outcome.State == plan.Failed && outcome.Reason != plan.ReasonTimedOut:
		return string(outcome.State) // Succeeded or Failed, whatever the child's reason
	default:
		return reason
	}
}

func handlerDetails(details v1alpha1.RunDetails, run status.Report) any {
	fields := struct {
		v1alpha1.RunDetails
		Child string `json:"childPipelineRun,omitempty"`
	}{RunDetails: details}
	for _, child := range run.Children {
		fields.Child = child.Name
	}
	return fields
}
