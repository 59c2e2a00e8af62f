package child

import (
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// PipelineRuns returns the Kind of PipelineRun children. Its informer also has the PipelineRuns above Weft's runs. Of
// those it keeps little more than the conditions and spec.status.
func PipelineRuns(tekton versioned.Interface, informer cache.SharedIndexInformer) (Watched, error) {
	kind := &tektonKind[*tektonv1.PipelineRun]{
		name:        children.PipelineRun,
		client:      func(namespace string) client[*tektonv1.PipelineRun] { return tekton.TektonV1().PipelineRuns(namespace) },
		informer:    informer,
		endedStatus: `{"status":{` + deletedCondition + `}}`,
		observe:     observePipelineRun,
		cancelled:   tektonv1.PipelineRunSpecStatusCancelled,
		drained:     tektonv1.PipelineRunSpecStatusStoppedRunFinally,
	}
	return kind.watch(func(run *tektonv1.PipelineRun) {
		_, beneathRun := run.Labels[weft.RunLabel]
		run.Labels, run.Annotations, run.Spec = nil, nil, tektonv1.PipelineRunSpec{Status: run.Spec.Status, Timeouts: run.Spec.Timeouts}
		if !beneathRun {
			run.Status.PipelineRunStatusFields = tektonv1.PipelineRunStatusFields{}
			return
		}
		kept := tektonv1.PipelineRunStatusFields{Results: run.Status.Results, StartTime: run.Status.StartTime}
		for _, skipped := range run.Status.SkippedTasks {
			kept.SkippedTasks = append(kept.SkippedTasks, tektonv1.SkippedTask{Name: skipped.Name, Reason: skipped.Reason})
		}
		for _, began := range run.Status.ChildReferences {
			kept.ChildReferences = append(kept.ChildReferences, tektonv1.ChildStatusReference{PipelineTaskName: began.PipelineTaskName})
		}
		run.Status.PipelineRunStatusFields = kept
	})
}

var pipelineRunReasons = map[string]string{
	tektonv1.PipelineRunReasonCancelled.String(): plan.ReasonCancelled,
	tektonv1.PipelineRunReasonTimedOut.String():  plan.ReasonTimedOut,
}

func observePipelineRun(run *tektonv1.PipelineRun, status *Status) {
	status.Cancelling = run.IsCancelled()
	status.Outcome = outcomeOf(run.Status.GetCondition(apis.ConditionSucceeded), pipelineRunReasons)
	for _, skipped := range run.Status.SkippedTasks {
		if skipped.Reason == tektonv1.WhenExpressionsSkip {
			status.Tasks = append(status.Tasks, plan.Task{Name: skipped.Name, State: plan.Skipped})
		}
	}
	if !status.Done() {
		if timeouts := run.Spec.Timeouts; timeouts != nil && !run.IsPending() {
			status.Timeout, status.Started = compile.Duration(timeouts.Pipeline), ptr.Deref(run.Status.StartTime, metav1.Time{}).Time
		}
		return
	}
	for _, began := range run.Status.ChildReferences {
		status.Tasks = append(status.Tasks, plan.Task{Name: began.PipelineTaskName})
	}
	status.PodsMayLive = status.Outcome.State == plan.Failed
	status.Outcome.Results = map[string]plan.Value{}
	for _, result := range run.Status.Results {
		status.Outcome.Results[result.Name] = children.FromTekton(result.Value)
	}
}

// AsTask returns how a finished task of a child PipelineRun ended, as that PipelineRun counts it.
func (s Status) AsTask() plan.Task {
	task := plan.Task{Name: s.Inner.Task, State: s.Outcome.State}
	switch {
	case s.Outcome.ChildReason == tektonv1.TaskRunReasonFailureIgnored.String():
		task.State = plan.Succeeded
	case s.Cancelling && task.State == plan.Failed:
		task.State = plan.Cancelled
	}
	return task
}
