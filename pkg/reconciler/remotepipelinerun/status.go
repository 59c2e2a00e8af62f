package remotepipelinerun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/pipeline"
	"weft.dev/weft/internal/run/journal"
	runstatus "weft.dev/weft/internal/run/status"
)

// The reasons of a PipelineRun whose CustomRun cannot be created yet.
const (
	reasonNameTaken = "CustomRunNameTaken"
	reasonForbidden = "CustomRunForbidden"
)

// reasons maps a CustomRun's reasons to a PipelineRun's, where they differ.
var reasons = map[string]string{
	v1beta1.CustomRunReasonCancelled.String(): tektonv1.PipelineRunReasonCancelled.String(),
	v1beta1.CustomRunReasonTimedOut.String():  tektonv1.PipelineRunReasonTimedOut.String(),
	runstatus.ReasonStopping:                  tektonv1.PipelineRunReasonStopping.String(),
}

func (r *reconciler) statusOf(state corev1.ConditionStatus, reason, message string) (status tektonv1.PipelineRunStatus) {
	status.Conditions = append(status.Conditions, apis.Condition{
		Type: apis.ConditionSucceeded, Status: state, Reason: reason, Message: message, LastTransitionTime: apis.VolatileTime{Inner: metav1.NewTime(r.clock.Now())},
	})
	return status
}

func (r *reconciler) mirror(run *v1beta1.CustomRun) tektonv1.PipelineRunStatus {
	condition := cmp.Or(run.Status.GetCondition(apis.ConditionSucceeded),
		&apis.Condition{Status: corev1.ConditionUnknown, Reason: tektonv1.PipelineRunReasonStarted.String()})
	status := r.statusOf(condition.Status, cmp.Or(reasons[condition.Reason], condition.Reason), condition.Message)
	status.StartTime, status.CompletionTime = &run.CreationTimestamp, run.Status.CompletionTime
	return status
}

// resultsOf reads the journal, because a CustomRun's status has only text. That text serves if the journal is damaged.
func resultsOf(ctx context.Context, journals journal.Store, run *v1beta1.CustomRun) ([]tektonv1.PipelineRunResult, error) {
	values := map[string]plan.Value{}
	for _, result := range run.Status.Results {
		values[result.Name] = plan.Text(result.Value)
	}
	_, past, err := journal.Load(ctx, journals, run, runstatus.Details(run).JournalBytes)
	if _, damaged := errors.AsType[*journal.DamagedError](err); err != nil && !damaged {
		return nil, fmt.Errorf("reading the journal of CustomRun %q: %w", run.Name, err)
	}
	if err == nil && past.Source != nil {
		if inspection, err := past.Inspect(pipeline.Compile, engine.Controls{}); err == nil {
			maps.Copy(values, inspection.Root.Outcome.Results)
		}
	}
	var results []tektonv1.PipelineRunResult
	for _, name := range slices.Sorted(maps.Keys(values)) {
		results = append(results, tektonv1.PipelineRunResult{Name: name, Value: children.ToTekton(values[name])})
	}
	return results, nil
}
