package resolve

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
)

// readParent names the run's PipelineRun, once that lists its tasks. Tekton creates the first of them before it does.
func readParent(ctx context.Context, call Call, _ string) (compile.Identity, error) {
	owner := compile.PipelineRunOf(call.Run)
	if owner == nil {
		return compile.Identity{}, nil
	}
	parent, err := call.Tekton.TektonV1().PipelineRuns(call.Run.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	switch {
	case err != nil:
		return compile.Identity{}, err
	case parent.Status.PipelineSpec == nil && parent.Spec.PipelineSpec == nil && !parent.IsDone():
		return compile.Identity{}, &NotYetError{Note: "waiting for Tekton to list the tasks of PipelineRun " + parent.Name}
	default:
		return compile.IdentityOf(parent), nil
	}
}
