package children_test

import (
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/kind/graph"
)

func TestAllBeneathAFinallyTaskIsCleanup(t *testing.T) {
	for metadata, want := range map[string]bool{
		"labels: {tekton.dev/memberOf: finally}":                                          true,
		"{labels: {tekton.dev/memberOf: tasks}, annotations: {weft.dev/cleanup: 'true'}}": true,
		"labels: {tekton.dev/memberOf: tasks}":                                            false,
	} {
		world := compiletest.World{Metadata: metadata}
		for name, k := range pipelineRunKinds {
			// Tekton hands a PipelineRun's annotations to its custom tasks.
			task := compile.Source{Annotations: build[*tektonv1.PipelineRun](t, k, world).Annotations}
			expect(t, name+" with "+metadata, task.IsCleanup(), want)
		}
		custom := build[*v1beta1.CustomRun](t, kind{graph.Compile, "tasks: [{name: sub, taskRef: {apiVersion: example.dev/v1, kind: Other}}]", ""}, world)
		task := compile.Source{Labels: custom.Labels, Annotations: custom.Annotations}
		expect(t, "a custom task with "+metadata, task.IsCleanup(), want)
	}
}

func TestAPipelineInAGraphsFinallyIsCleanup(t *testing.T) {
	const sub = "pipelineSpec: " + oneTask
	trace := compiletest.Play(t, graph.Compile, compiletest.World{Embedded: "{tasks: [{name: work, " + sub + "}], finally: [{name: tidy, " + sub + "}]}"})
	for path, want := range map[string]bool{"work": false, "tidy": true} {
		task := compile.Source{Annotations: trace.Children[path][0].(*tektonv1.PipelineRun).Annotations}
		expect(t, path, task.IsCleanup(), want)
	}
}
