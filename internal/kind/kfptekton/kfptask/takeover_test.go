package kfptask

import (
	"encoding/json"
	"slices"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/compile/runclaim"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

func TestAContainerMountsTheClaimThatItsRootTookOver(t *testing.T) {
	const claim = "first-artifacts-0123456789"
	source := &compile.Source{Name: "second", UID: "uid-2", Annotations: map[string]string{weft.ResumeFromAnnotation: "first"}, Settings: config.Defaults()}
	if err := json.Unmarshal([]byte(params{"type": "ROOT_DAG", "component": "{dag: {}}"}.world(t).Spec), &source.Spec); err != nil {
		t.Fatal(err)
	}
	call, err := Read(children.Params(source.Spec.Params))
	if err != nil {
		t.Fatal(err)
	}
	answers := map[string]string{compile.ResumedRunLookup.Kind: `{name: first, uid: uid-1}`, runclaim.TakeoverLookup.Kind: `artifacts: ` + claim}
	body := (&task{Params: call, source: source}).start()
	for ask, asks := body.(plan.Lookup); asks; ask, asks = body.(plan.Lookup) {
		body = ask.Then([][]byte{compiletest.JSON(t, answers[ask.Requests[0].Kind])})
	}
	root, _ := ScopeIn(body.(plan.Outcome))
	scope, err := json.Marshal(root)
	if err != nil {
		t.Fatal(err)
	}

	world := params{
		"type": "CONTAINER", "dag-execution-id": "second/uid-2", "task": "{taskInfo: {name: train}}", "container": "{image: busybox, command: [train]}",
		"component": "{executorLabel: train, outputDefinitions: {artifacts: {model: {artifactType: {schemaTitle: system.Model}}}}}",
	}.world(t)
	world.Configure = func(settings *config.Settings) { settings.LauncherImage = "launcher" }
	trace := compiletest.Play(t, answered(t, &Scope{}, string(scope)), world)
	if len(trace.Children[Node]) == 0 {
		t.Fatalf("nothing ran: %+v", trace.Outcome)
	}
	volumes := trace.Children[Node][0].(*tektonv1.TaskRun).Spec.TaskSpec.Volumes
	if !slices.ContainsFunc(volumes, func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == claim
	}) {
		t.Errorf("the pod's volumes are %+v; want %s among them", volumes, claim)
	}
}
