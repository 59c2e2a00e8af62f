package descriptor

import (
	"context"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/kind/kfptekton/sequencer"
	"weft.dev/weft/internal/kind/kfptekton/sequencer/siblings"
	"weft.dev/weft/internal/run/resolve"
)

// readVerdict answers only once the run's siblings have decided it.
func readVerdict(ctx context.Context, call resolve.Call, request sequencer.Request) (undecided sequencer.Verdict, _ error) {
	run := call.Run
	watch, err := request.Parse()
	if err != nil {
		return undecided, apierrors.NewBadRequest(err.Error())
	}
	// Labels would not do: they are handed down to runs that are no task of that PipelineRun.
	owner := compile.PipelineRunOf(run)
	if owner == nil {
		return sequencer.Verdict{
			Status: sequencer.Failed, Invalid: true,
			Message: "no PipelineRun owns it; make it a task of a Pipeline, or use join: any in a Graph",
		}, nil
	}
	reader := siblings.Reader{Client: call.Dynamic, Namespace: run.Namespace, Name: owner.Name, UID: owner.UID, Task: run.Labels[tekton.PipelineTaskLabelKey]}
	pipeline, err := reader.Read(ctx, watch.Tasks)
	switch {
	case apierrors.IsNotFound(err):
		return undecided, &resolve.NotYetError{Note: "waiting to be deleted with PipelineRun " + owner.Name}
	case err != nil:
		return undecided, err
	}
	verdict := watch.Judge(pipeline)
	if verdict.Status == "" {
		return undecided, &resolve.NotYetError{Note: verdict.Message}
	}
	return verdict, nil
}
