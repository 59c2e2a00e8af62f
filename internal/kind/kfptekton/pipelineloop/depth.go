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
	// annotationRemainingDepth has no weft.dev prefix, so that any run nested between two loops passes it on.
	annotationRemainingDepth = kfptekton.GroupName + "/remainingStackDepth"
	defaultMaxDepth          = 30
)

// remainingDepthOf returns the smaller of a loop's own depth limit and the depth that the enclosing loop has left.
func remainingDepthOf(source *compile.Source, own compile.Definition) (int, error) {
	var depths []int
	if inherited, err := strconv.Atoi(source.Annotations[annotationRemainingDepth]); err == nil {
		depths = append(depths, inherited)
	}
	if text := cmp.Or(own.Annotations[annotationMaxDepth], source.Annotations[annotationMaxDepth]); text != "" {
		depth, err := strconv.Atoi(text)
		if err != nil {
			return 0, fmt.Errorf("annotation %s is %.40q; set it to a whole number", annotationMaxDepth, text)
		}
		depths = append(depths, max(depth, 0))
	}
	if len(depths) == 0 {
		return defaultMaxDepth, nil
	}
	return slices.Min(depths), nil
}

// tooDeep reports whether this loop, or one in its body, exceeds the depth limit. A negative depth means that the enclosing loop
// could not see this one, because it was behind a resolver or another custom task.
func (l *loop) tooDeep() bool {
	return l.remainingDepth < 0 || l.remainingDepth == 0 && slices.ContainsFunc(l.template.Tasks, isLoop)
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
