package managedjob_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/managedjob"
)

type script = map[string][]compiletest.Child

var fails = compiletest.Fails(plan.ReasonFailed)

// withImages writes out the image that every job needs.
func withImages(spec string) string { return strings.ReplaceAll(spec, "IMAGE", "image: busybox") }

func TestOrderAndOutcome(t *testing.T) {
	for _, c := range []struct {
		name, spec string
		script     script
		want       string
	}{
		{
			name:   "a job that is not parallel waits for all earlier ones",
			spec:   `groups: [{name: g, jobs: [{name: a, IMAGE}, {name: b, IMAGE, parallel: true}, {name: c, IMAGE}, {name: d, IMAGE, parallel: true}, {name: e, IMAGE}]}]`,
			script: script{"g-b": {compiletest.Gives("").After(5 * time.Second)}},
			want:   "0s g-a\n0s g-b\n0s g-d\n5s g-c\n6s g-e\n7s Succeeded",
		},
		{
			name: "a group that is not parallel waits for all earlier ones, and its flag does not reach its jobs",
			spec: `
groups:
  - {name: x, jobs: [{name: a, IMAGE}]}
  - {name: w, parallel: true, jobs: [{name: a, IMAGE}, {name: b, IMAGE}]}
  - {name: z, jobs: [{name: a, IMAGE}, {name: b, IMAGE, parallel: true}]}`,
			want: "0s x-a\n0s w-a\n1s w-b\n2s z-a\n2s z-b\n3s Succeeded",
		},
		{
			name: "a group may depend on a later one",
			spec: `
groups:
  - {name: x, dependencies: [{name: z, status: pending}], jobs: [{name: a, IMAGE}]}
  - {name: z, parallel: true, jobs: [{name: a, IMAGE}]}`,
			want: "0s z-a\n1s x-a\n2s Succeeded",
		},
		{
			name: "a dependency is a full name, a bare name in the group, or a bare name that is unique",
			spec: `
groups:
  - {name: x, jobs: [{name: a, IMAGE}, {name: only, IMAGE}]}
  - name: z
    parallel: true
    jobs:
      - {name: a, IMAGE, dependencies: [{name: only}]}
      - {name: near, IMAGE, parallel: true, dependencies: [{name: a}]}
      - {name: far, IMAGE, parallel: true, dependencies: [{name: run-x-a}]}`,
			script: script{"x-only": {compiletest.Gives("").After(3 * time.Second)}},
			want:   "0s x-a\n1s x-only\n1s z-far\n4s z-a\n5s z-near\n6s Succeeded",
		},
		{
			name: "state in the spec releases nothing",
			spec: `
groups:
  - name: g
    status: succeeded
    jobs:
      - {name: a, IMAGE, status: succeeded, compiledParams: {restartPolicy: OnFailure}}
      - {name: b, IMAGE, parallel: true, dependencies: [{name: run-g-a, status: succeeded}]}`,
			want: "0s g-a\n1s g-b\n2s Succeeded",
		},
		{
			name: "a failure aborts what is downstream, spares the rest, and fails the whole",
			spec: `
retries: 0
groups:
  - {name: x, jobs: [{name: a, IMAGE}, {name: b, IMAGE}]}
  - {name: free, parallel: true, jobs: [{name: a, IMAGE}, {name: b, IMAGE}]}
  - {name: z, jobs: [{name: a, IMAGE}]}`,
			script: script{"x-a": {fails}},
			want: `0s x-a
				0s free-a
				1s skip x-b (Aborted) job "x-a" did not succeed
				1s free-b
				2s skip z-a (Aborted) job "x-b" did not succeed
				2s Failed (Failed) job "x-a" failed: a step failed`,
		},
		{
			name:   "only the last attempt is judged",
			spec:   `{retries: 2, groups: [{name: g, jobs: [{name: a, IMAGE}, {name: b, IMAGE}]}]}`,
			script: script{"g-a": {fails, fails, compiletest.Gives("")}},
			want:   "0s g-a\n1s g-a\n2s g-a\n3s g-b\n4s Succeeded",
		},
		{
			name:   "no retries is one attempt",
			spec:   `{retries: 0, groups: [{name: g, jobs: [{name: a, IMAGE}]}]}`,
			script: script{"g-a": {fails}},
			want:   "0s g-a\n1s Failed (Failed) job \"g-a\" failed: a step failed",
		},
		{
			name:   "the default is one retry, under either restart policy",
			spec:   `{params: {restartPolicy: Never}, groups: [{name: g, jobs: [{name: a, IMAGE}]}]}`,
			script: script{"g-a": {fails}},
			want:   "0s g-a\n1s g-a\n2s Failed (Failed) job \"g-a\" failed: a step failed",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			compiletest.Play(t, managedjob.Compile, compiletest.World{Embedded: withImages(c.spec), Script: c.script}).Expect(t, c.want)
		})
	}
}

func TestAsACustomTask(t *testing.T) {
	library := map[string]string{"ManagedJob/nightly": withImages(
		`{retries: 0, groups: [{name: g, jobs: [{name: a, IMAGE}, {name: b, IMAGE, dependencies: [{name: nightly-g-a}]}]}]}`)}
	for _, c := range []struct {
		name  string
		world compiletest.World
		want  string
	}{
		{"full names start with the definition's", compiletest.World{Spec: `customRef: {name: nightly}`}, "0s g-a\n1s g-b\n2s Succeeded"},
		{
			"the run's retry keeps what succeeded",
			compiletest.World{Spec: `{customRef: {name: nightly}, retries: 1}`, Script: script{"g-b": {fails, compiletest.Gives("")}}},
			"0s g-a\n1s g-b\n2s g-b\n3s Succeeded",
		},
		{"no such definition", compiletest.World{Spec: `customRef: {name: weekly}`}, "0s Failed (DefinitionNotFound) no ManagedJob weekly"},
		{
			"workspaces",
			compiletest.World{Spec: `{customRef: {name: nightly}, workspaces: [{name: w, emptyDir: {}}]}`},
			"0s Failed (ValidationFailed) a ManagedJob takes no workspaces; use its params.volumes",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.world.Library = library
			compiletest.Play(t, managedjob.Compile, c.world).Expect(t, c.want)
		})
	}
}

// repeated numbers a list's entry, at its #.
func repeated(count int, entry string) string {
	var list strings.Builder
	for i := range count {
		list.WriteString(strings.ReplaceAll(entry, "#", fmt.Sprint(i)) + ",")
	}
	return list.String()
}

func TestWideGroupsJoinThroughBarriers(t *testing.T) {
	const width = 60
	jobs := repeated(width, `{name: j#, IMAGE, parallel: true}`)
	last := `{name: z, jobs: [` + jobs + `]}`
	for _, c := range []struct{ name, groups, slow string }{
		{"one wide group", `{name: x, jobs: [` + jobs + `]},`, "x-j7"},
		{"many narrow ones", repeated(width, `{name: x#, parallel: true, jobs: [{name: a, IMAGE}]}`), "x7-a"},
	} {
		t.Run(c.name, func(t *testing.T) {
			spec := withImages(`{retries: 0, groups: [` + c.groups + last + `]}`)
			source := &compile.Source{Spec: v1beta1.CustomRunSpec{CustomSpec: &v1beta1.EmbeddedCustomRunSpec{Spec: runtime.RawExtension{Raw: compiletest.JSON(t, spec)}}}}
			edges := 0
			for _, node := range managedjob.Compile(source)(plan.Tries{}).(plan.Group).Nodes {
				edges += len(node.After)
			}
			if edges != 2*width {
				t.Errorf("got %d edges, want one for each of %d jobs", edges, 2*width)
			}

			world := compiletest.World{Embedded: spec, Script: script{c.slow: {compiletest.Gives("").After(5 * time.Second)}}}
			if lines := compiletest.Play(t, managedjob.Compile, world).Lines; !slices.Contains(lines, "5s z-j3") || !slices.Contains(lines, "6s Succeeded") {
				t.Errorf("the last group did not follow the slowest job: %q", lines)
			}
			world.Script = script{c.slow: {fails}}
			if trace := compiletest.Play(t, managedjob.Compile, world); len(trace.Children) != width || trace.Outcome.State != plan.Failed {
				t.Errorf("a failure did not abort the last group: %q", trace.Lines)
			}
			world.Spec, world.Script = "retries: 1", script{c.slow: {fails, compiletest.Gives("")}}
			if trace := compiletest.Play(t, managedjob.Compile, world); len(trace.Children) != 2*width || trace.Outcome.State != plan.Succeeded {
				t.Errorf("the run's retry did not reach the last group: %q", trace.Lines)
			}
		})
	}
}
