package graph_test

import (
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile/children"
)

// Without the label, a retry would not wait for the pods of a PipelineRun nested in the child.
func TestAPipelineRunLabelsAllThatIsBeneathIt(t *testing.T) {
	trace := play(t, world{Embedded: `tasks: [{name: build, pipelineRef: {resolver: git}}]`})
	run := trace.Children["build"][0].(*tektonv1.PipelineRun)
	if got := run.Labels[children.ThroughLabel("run-uid")]; got != run.Name {
		t.Errorf("the label is %q, want %q", got, run.Name)
	}
}
