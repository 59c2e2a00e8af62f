package snapshot_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/graph"
	"weft.dev/weft/internal/kind/pipeline"
)

const (
	build = `
tasks:
- {name: compile, taskRef: {name: go}, params: [{name: for, value: $(context.pipeline.name)}]}
- {name: inner, taskSpec: {apiVersion: example.dev/v1, kind: Loop, spec: {of: $(context.pipeline.name)}}}`
	embedded = `
pipelineSpec:
  tasks:
  - {name: compile, taskRef: {name: go}, params: [{name: for, value: build}]}
  - {name: inner, taskSpec: {apiVersion: example.dev/v1, kind: Loop, spec: {of: $(context.pipeline.name)}}}`
	named = `pipelineRef: {name: build}`
)

// kind runs the Pipeline "build" twice at a path. The Pipeline is deleted in between.
type kind struct {
	name, path string
	compiler   compile.Compiler
	world      compiletest.World
}

var kinds = []kind{
	{"Pipeline", "", pipeline.Compile, compiletest.World{Spec: `{customRef: {name: build}, retries: 1}`}},
	{"Graph", "a", graph.Compile, compiletest.World{Embedded: `tasks: [{name: a, pipelineRef: {name: build}, retries: 1}]`}},
}

func (k kind) attempts(t *testing.T, edit func(*compiletest.World)) []*tektonv1.PipelineRun {
	t.Helper()
	world := k.world
	world.Library, world.EmptyLibraryAfter = map[string]string{"Pipeline/build": build}, time.Millisecond
	world.Script = map[string][]compiletest.Child{k.path: {compiletest.Fails(plan.ReasonFailed)}}
	edit(&world)
	trace := compiletest.Play(t, k.compiler, world)
	var runs []*tektonv1.PipelineRun
	for _, child := range trace.Children[k.path] {
		runs = append(runs, child.(*tektonv1.PipelineRun))
	}
	if len(runs) != 2 {
		t.Fatalf("want two attempts; the run gave %v", trace.Lines)
	}
	return runs
}

func TestEveryAttemptRunsTheSamePipeline(t *testing.T) {
	for _, c := range []struct {
		name string
		edit func(*compiletest.World)
		want string
	}{
		{"as it was first read", func(*compiletest.World) {}, embedded},
		{"so does one without embed-tasks", func(w *compiletest.World) { w.Configure = func(s *config.Settings) { s.EmbedTasks = false } }, named},
		{"a missing one is left to Tekton", func(w *compiletest.World) { w.Library = nil }, named},
	} {
		for _, k := range kinds {
			t.Run(k.name+"/"+c.name, func(t *testing.T) {
				var want tektonv1.PipelineRunSpec
				if err := yaml.UnmarshalStrict([]byte(c.want), &want); err != nil {
					t.Fatal(err)
				}
				for _, run := range k.attempts(t, c.edit) {
					got := tektonv1.PipelineRunSpec{PipelineRef: run.Spec.PipelineRef, PipelineSpec: run.Spec.PipelineSpec}
					if diff := cmp.Diff(want, got); diff != "" {
						t.Errorf("%s differs (-want +got):\n%s", run.Name, diff)
					}
				}
			})
		}
	}
}

func TestChildHasTheMetadataThatTektonWouldGiveIt(t *testing.T) {
	for _, k := range kinds {
		t.Run(k.name, func(t *testing.T) {
			run := k.attempts(t, func(w *compiletest.World) {
				w.Metadata = `labels: {team: run, tekton.dev/pipeline: parent}`
				w.LibraryMetadata = map[string]string{"Pipeline/build": `{labels: {team: pipeline, tier: gold}, annotations: {owner: ci}}`}
			})[1]
			got := []string{run.Labels["tekton.dev/pipeline"], run.GenerateName, run.Labels["team"], run.Labels["tier"], run.Annotations["owner"]}
			if diff := cmp.Diff([]string{"build", "build-", "run", "gold", "ci"}, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
