package child

import (
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/plan"
)

// PipelineRuns serves PipelineRun children.
func PipelineRuns(tekton versioned.Interface, informer cache.SharedIndexInformer) (Watched, error) {
	kind := &tektonKind[*tektonv1.PipelineRun]{
		name:      children.PipelineRun,
		client:    func(namespace string) client[*tektonv1.PipelineRun] { return tekton.TektonV1().PipelineRuns(namespace) },
		informer:  informer,
		observe:   observePipelineRun,
		cancelled: tektonv1.PipelineRunSpecStatusCancelled,
	}
	return kind.watch(func(run *tektonv1.PipelineRun) {
		run.Labels, run.Annotations, run.Spec = nil, nil, tektonv1.PipelineRunSpec{Status: run.Spec.Status}
		run.Status.PipelineRunStatusFields = tektonv1.PipelineRunStatusFields{Results: run.Status.Results}
	})
}

var pipelineRunReasons = map[string]string{
	tektonv1.PipelineRunReasonCancelled.String(): plan.ReasonCancelled,
	tektonv1.PipelineRunReasonTimedOut.String():  plan.ReasonTimedOut,
}

func observePipelineRun(run *tektonv1.PipelineRun, status *Status) {
	status.Cancelling = run.IsCancelled()
	status.Outcome = outcomeOf(run.Status.GetCondition(apis.ConditionSucceeded), pipelineRunReasons)
	if !status.Done() {
		return
	}
	status.PodsMayLive = status.Outcome.State == plan.Failed
	status.Outcome.Results = map[string]plan.Value{}
	for _, result := range run.Status.Results {
		status.Outcome.Results[result.Name] = children.FromTekton(result.Value)
	}
}
