package pipeline_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/pipeline"
)

func TestOutcomes(t *testing.T) {
	type script = map[string][]compiletest.Child
	const byName = `{customRef: {name: build}, params: [{name: in, value: x}]}`
	for _, c := range []struct {
		name  string
		world compiletest.World
		want  string
	}{
		{"the child has the run's name, and its results are the run's", compiletest.World{Spec: byName}, "0s run in=x\n1s Succeeded\nout: x"},
		{"embedded", compiletest.World{Embedded: `tasks: [{name: t, taskRef: {name: echo}}]`}, "0s run\n1s Succeeded"},
		{
			"a failure",
			compiletest.World{Spec: byName, Script: script{"": {compiletest.Fails(plan.ReasonFailed)}}},
			"0s run in=x\n1s Failed (Failed) a step failed",
		},
		{
			"a cancel ends the child, with no retry",
			compiletest.World{Spec: `{customRef: {name: build}, retries: 2}`, CancelAfter: time.Millisecond},
			"0s run\n1ms cancel run\n1.001s Cancelled (Cancelled) the run was cancelled",
		},
		{
			"no name",
			compiletest.World{Spec: `customRef: {kind: Pipeline}`},
			"0s Failed (ValidationFailed) the Pipeline is invalid: spec.customRef.name: missing; name the Pipeline to run",
		},
		{
			"a misspelt field",
			compiletest.World{Embedded: `tasks: [{name: t, runAftr: [a]}]`},
			`0s Failed (ValidationFailed) the Pipeline is invalid: task "t", spec.tasks[0].runAftr: unknown field "runAftr"; did you mean "runAfter"?`,
		},
	} {
		t.Run(c.name, func(t *testing.T) { compiletest.Play(t, pipeline.Compile, c.world).Expect(t, c.want) })
	}
}

func TestEachAttemptGetsTheRunsInputs(t *testing.T) {
	trace := compiletest.Play(t, pipeline.Compile, compiletest.World{
		Spec: `
customRef: {resolver: git, params: [{name: revision, value: main}]}
params: [{name: targets, value: [a, b]}]
workspaces: [{name: source, emptyDir: {}}]
serviceAccountName: ci
timeout: 2h
retries: 1`,
		PodTemplate: &pod.Template{SchedulerName: "parent"},
		Script:      map[string][]compiletest.Child{"": {compiletest.Fails(plan.ReasonFailed)}},
	})
	var want tektonv1.PipelineRunSpec
	if err := yaml.UnmarshalStrict([]byte(`
pipelineRef: {resolver: git, params: [{name: revision, value: main}]}
params: [{name: targets, value: [a, b]}]
workspaces: [{name: source, emptyDir: {}}]
taskRunTemplate: {serviceAccountName: ci, podTemplate: {schedulerName: parent}}
timeouts: {pipeline: 2h, tasks: 2h}`), &want); err != nil {
		t.Fatal(err)
	}
	attempts := trace.Children[""]
	if len(attempts) != 2 {
		t.Fatalf("want two attempts; the run gave %v", trace.Lines)
	}
	for _, attempt := range attempts {
		if diff := cmp.Diff(want, attempt.(*tektonv1.PipelineRun).Spec); diff != "" {
			t.Errorf("%s differs (-want +got):\n%s", attempt.GetName(), diff)
		}
	}
}
