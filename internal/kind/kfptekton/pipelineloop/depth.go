package pipelineloop

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
)

const (
	annotationMaxDepth = "maxNestedStackDepth"
	// annotationBudget is outside weft.dev, so that it is inherited through whatever lies between two loops.
	annotationBudget = kfptekton.GroupName + "/remainingStackDepth"
	defaultBudget    = 30
)

// budgetOf gives the smaller of a loop's own budget and what the loop around it left.
func budgetOf(source *compile.Source, own compile.Definition) (int, error) {
	var budgets []int
	if inherited, err := strconv.Atoi(source.Annotations[annotationBudget]); err == nil {
		budgets = append(budgets, inherited)
	}
	if text := cmp.Or(own.Annotations[annotationMaxDepth], source.Annotations[annotationMaxDepth]); text != "" {
		budget, err := strconv.Atoi(text)
		if err != nil {
			return 0, fmt.Errorf("annotation %s is %.40q; set it to a whole number", annotationMaxDepth, text)
		}
		budgets = append(budgets, max(budget, 0))
	}
	if len(budgets) == 0 {
		return defaultBudget, nil
	}
	return slices.Min(budgets), nil
}

// tooDeep also catches a loop that the one around it could not see, behind a resolver or another custom task.
func (l *loop) tooDeep() bool {
	return l.budget < 0 || l.budget == 0 && slices.ContainsFunc(l.template.Tasks, isLoop)
}

func isLoop(task tektonv1.PipelineTask) bool {
	version, ref, embedded := kfptekton.SchemeGroupVersion.String(), task.TaskRef, task.TaskSpec
	return ref != nil && ref.APIVersion == version && ref.Kind == kfptekton.KindPipelineLoop ||
		embedded != nil && embedded.APIVersion == version && embedded.Kind == kfptekton.KindPipelineLoop
}

func nestedTooDeep(subject string) plan.Outcome {
	outcome := plan.Fail(plan.ReasonLimitExceeded,
		"%s nests deeper than its budget; end the recursion with a when, or raise the annotation %s on the outermost loop", subject, annotationMaxDepth)
	outcome.ChildReason = "NestedCallStackLimitExceeded"
	return outcome
}
