package exithandler

import (
	"encoding/json"
	"maps"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
)

const (
	notify = "{tasks: [{name: notify, taskRef: {name: notify}}]}"
	body   = "pipelineSpec: " + notify + "\n"
	named  = "customRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: ExitHandler, name: tidy}\n"
)

var childNames = regexp.MustCompile(`eh-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`)

func TestTheChild(t *testing.T) {
	const passed = `
params: [{name: status, value: Failed}, {name: to, value: [a, b]}]
workspaces: [{name: data, emptyDir: {}}]
`
	trace := compiletest.Play(t, Compile, compiletest.World{
		Embedded: body + "podTemplate: {nodeSelector: {disk: ssd}}",
		Spec:     passed + "serviceAccountName: runner\ntimeout: 5m",
		Metadata: `
labels: {team: a, tekton.dev/pipeline: p, tekton.dev/pipelineRun: r, tekton.dev/pipelineTask: t, pipeline/runid: id, tekton.dev/memberOf: finally}
annotations: {note: b, kubectl.kubernetes.io/last-applied-configuration: "{}"}`,
	})
	var want tektonv1.PipelineRun
	if err := json.Unmarshal(compiletest.JSON(t, body+passed+`
timeouts: {pipeline: 5m, tasks: 5m}
taskRunTemplate: {serviceAccountName: runner, podTemplate: {nodeSelector: {disk: ssd}}}`), &want.Spec); err != nil {
		t.Fatal(err)
	}
	want.Spec.PipelineSpec.Tasks[0].Timeout = &metav1.Duration{Duration: time.Hour}
	want.Labels, want.Annotations = map[string]string{"team": "a"}, map[string]string{"note": "b"}

	child := trace.Children[""][0].(*tektonv1.PipelineRun)
	got := tektonv1.PipelineRun{Spec: child.Spec}
	got.Labels, got.Annotations = child.Labels, child.Annotations
	for _, metadata := range []map[string]string{got.Labels, got.Annotations} {
		maps.DeleteFunc(metadata, func(key, _ string) bool { return strings.Contains(key, "weft.dev/") })
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the child differs (-want +got):\n%s", diff)
	}
}

// Play also restarts the run before each step, which must neither fail it nor start a second child.
func TestLifecycle(t *testing.T) {
	succeeds, fails := compiletest.Child{Outcome: plan.Succeed(nil)}, compiletest.Fails(plan.ReasonFailed)
	ends := func(attempts ...compiletest.Child) map[string][]compiletest.Child {
		return map[string][]compiletest.Child{"": attempts}
	}
	for name, c := range map[string]struct {
		world compiletest.World
		want  string
	}{
		"it waits for its child": {compiletest.World{Embedded: body, Script: ends(succeeds.After(time.Hour))}, "0s child\n1h0m0s Succeeded"},
		"it fails with it":       {compiletest.World{Embedded: body, Script: ends(fails)}, "0s child\n1s Failed (Failed) a step failed"},
		"pipelineRef is honoured": {
			compiletest.World{Spec: named, Library: map[string]string{"ExitHandler/tidy": "pipelineRef: {name: p}", "Pipeline/p": notify}},
			"0s child\n1s Succeeded",
		},
		"retries are honoured": {compiletest.World{Embedded: body, Spec: "retries: 1", Script: ends(fails, succeeds)}, "0s child\n1s child\n2s Succeeded"},
		"the timeout is honoured": {
			compiletest.World{Embedded: body, Spec: "timeout: 2s", Script: ends(succeeds.After(time.Hour))},
			"0s child\n2s cancel child\n3s Failed (TimedOut) timed out after 2s",
		},
		"a cancel ends it": {
			compiletest.World{Embedded: body, CancelAfter: 2 * time.Second, Script: ends(succeeds.After(time.Hour))},
			"0s child\n2s cancel child\n3s Cancelled (Cancelled) the run was cancelled",
		},
		"a missing definition": {compiletest.World{Spec: named}, "0s Failed (DefinitionNotFound) no ExitHandler tidy"},
		"two bodies": {
			compiletest.World{Embedded: body + "pipelineRef: {name: p}"},
			"0s Failed (ValidationFailed) the embedded ExitHandler is invalid: spec.pipelineRef: set exactly one of pipelineRef and pipelineSpec",
		},
	} {
		t.Run(name, func(t *testing.T) {
			trace := compiletest.Play(t, Compile, c.world)
			for i, line := range trace.Lines {
				trace.Lines[i] = childNames.ReplaceAllString(line, "child")
			}
			trace.Expect(t, c.want)
		})
	}
}
