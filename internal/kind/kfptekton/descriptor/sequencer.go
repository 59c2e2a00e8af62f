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

// readVerdict returns the verdict, or a NotYetError while it depends on tasks that have not finished.
func readVerdict(ctx context.Context, call resolve.Call, request sequencer.Request) (undecided sequencer.Verdict, _ error) {
	run := call.Run
	matcher, err := request.Parse()
	if err != nil {
		return undecided, apierrors.NewBadRequest(err.Error())
	}
	// Use the owner reference. The PipelineRun's labels are also copied to nested runs that are not its tasks.
	owner := compile.PipelineRunOf(run)
	if owner == nil {
		return sequencer.Verdict{
			Status: sequencer.Failed, Invalid: true,
			Message: "no PipelineRun owns it; make it a task of a Pipeline, or use join: any in a Graph",
		}, nil
	}
	reader := siblings.Reader{Client: call.Dynamic, Namespace: run.Namespace, Name: owner.Name, UID: owner.UID, Task: run.Labels[tekton.PipelineTaskLabelKey]}
	pipeline, err := reader.Read(ctx, matcher.Tasks)
	switch {
	case apierrors.IsNotFound(err):
		return undecided, &resolve.NotYetError{Note: "waiting to be deleted with PipelineRun " + owner.Name}
	case err != nil:
		return undecided, err
	}
	verdict := matcher.Evaluate(pipeline)
	if verdict.Status == "" {
		return undecided, &resolve.NotYetError{Note: verdict.Message}
	}
	return verdict, nil
}
