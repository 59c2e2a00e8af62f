package pipelineloop

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
)

type (
	world  = compiletest.World
	script = map[string][]compiletest.Child
)

const (
	work     = "{tasks: [{name: work, taskRef: {name: work}}]}"
	body     = "pipelineSpec: " + work + "\n"
	listLoop = body + "iterateParam: item\n"
	abc      = "params: [{name: item, value: [a, b, c]}]\n"
	one      = "params: [{name: item, value: [a]}]\n"
	named    = "customRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, name: each}\n"
)

var (
	succeeds = compiletest.Gives("unseen")
	fails    = compiletest.Fails(plan.ReasonFailed)
)

type story struct {
	world
	want string
}

func tell(t *testing.T, stories map[string]story) {
	t.Helper()
	for name, s := range stories {
		t.Run(name, func(t *testing.T) { compiletest.Play(t, Compile, s.world).Expect(t, s.want) })
	}
}

func childAt(t *testing.T, trace compiletest.Trace, path string) *tektonv1.PipelineRun {
	t.Helper()
	if len(trace.Children[path]) == 0 {
		t.Fatalf("no child at %s in:\n%s", path, strings.Join(trace.Lines, "\n"))
	}
	return trace.Children[path][0].(*tektonv1.PipelineRun)
}

func expectRefusal(t *testing.T, w world, reason, words string) {
	t.Helper()
	trace := compiletest.Play(t, Compile, w)
	if got := trace.Outcome; got.Reason != reason || !strings.Contains(got.Message, words) || len(trace.Children) > 0 {
		t.Errorf("want no child, and %s with %q; got:\n%s", reason, words, strings.Join(trace.Lines, "\n"))
	}
}

func expectEqual[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
