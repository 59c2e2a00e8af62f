package resolve

import (
	"context"
	"encoding/json"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfptekton/sequencer"
	"weft.dev/weft/internal/kind/kfptekton/sequencer/siblings"
)

// verdict answers only once the run's siblings have decided it.
func (r Resolver) verdict(ctx context.Context, run *v1beta1.CustomRun, question plan.Question) ([]byte, error) {
	var request sequencer.Request
	if err := json.Unmarshal([]byte(question.Name), &request); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	watch, err := request.Parse()
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	// Labels would not do: they are handed down to runs that are no task of that PipelineRun.
	owner := compile.PipelineRunOf(run)
	if owner == nil {
		return json.Marshal(sequencer.Verdict{
			Status: sequencer.Failed, Invalid: true,
			Message: "no PipelineRun owns it; make it a task of a Pipeline, or use join: any in a Graph",
		})
	}
	reader := siblings.Reader{Client: r.Dynamic, Namespace: run.Namespace, Name: owner.Name, UID: owner.UID, Task: run.Labels[tekton.PipelineTaskLabelKey]}
	pipeline, err := reader.Read(ctx, watch.Tasks)
	switch {
	case apierrors.IsNotFound(err):
		return nil, &NotYetError{Note: "waiting to be deleted with PipelineRun " + owner.Name}
	case err != nil:
		return nil, err
	}
	verdict := watch.Judge(pipeline)
	if verdict.Status == "" {
		return nil, &NotYetError{Note: verdict.Message}
	}
	return json.Marshal(verdict)
}
