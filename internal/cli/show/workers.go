package show

import (
	"context"
	"fmt"
	"slices"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/workerstep"
	"weft.dev/weft/internal/core/plan"
)

// workersHint says, of the largest finished loop at or beneath a node, if it spent most of its time on pods and could run
// in workers. It reads one TaskRun, and returns "" if it cannot.
func workersHint(ctx context.Context, c *cluster.Client, top *runtree.Node) string {
	const leastItems = 10
	var loop *runtree.Node
	for n := range top.All {
		if n.IsLoop && n.Ended() && len(n.Subnodes) >= leastItems && runtree.KindOf(n.Run.CustomRun) == compile.KindGraph && (loop == nil || len(n.Subnodes) > len(loop.Subnodes)) {
			loop = n
		}
	}
	if loop == nil {
		return ""
	}
	// The newest are the last to be pruned.
	for _, item := range slices.Backward(loop.Subnodes) {
		if attempt := item.LastAttempt(); attempt.Kind == children.TaskRun && attempt.Outcome.State == plan.Succeeded {
			run, err := c.Tekton.TektonV1().TaskRuns(c.Namespace).Get(ctx, attempt.Child, metav1.GetOptions{})
			if err != nil {
				return ""
			}
			return hintFor(loop.Title(), attempt.Ended.Sub(attempt.Launched), run)
		}
	}
	return ""
}

func hintFor(loop string, took time.Duration, run *tektonv1.TaskRun) string {
	if run.Spec.TaskSpec == nil || workerstep.WhyNot(run.Spec.TaskSpec) != "" {
		return ""
	}
	var working time.Duration
	for _, step := range run.Status.Steps {
		if end := step.Terminated; end != nil {
			working += end.FinishedAt.Sub(end.StartedAt.Time)
		}
	}
	if working >= took/2 {
		return ""
	}
	return fmt.Sprintf("%s spent most of its time starting pods; with workers: 8 on that task, its items would share eight", loop)
}
