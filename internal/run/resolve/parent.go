package resolve

import (
	"context"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
)

// parent names the run's PipelineRun, once that lists its tasks. Tekton creates the first of them before it does.
func (r Resolver) parent(ctx context.Context, run *v1beta1.CustomRun) (compile.Identity, error) {
	owner := compile.PipelineRunOf(run)
	if owner == nil {
		return compile.Identity{}, nil
	}
	parent, err := r.Tekton.TektonV1().PipelineRuns(run.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	switch {
	case err != nil:
		return compile.Identity{}, err
	case parent.Status.PipelineSpec == nil && parent.Spec.PipelineSpec == nil && !parent.IsDone():
		return compile.Identity{}, &NotYetError{Note: "waiting for Tekton to list the tasks of PipelineRun " + parent.Name}
	default:
		return identity(parent), nil
	}
}
