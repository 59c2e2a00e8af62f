package resolve

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/reconciler/volumeclaim"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
)

func TestAssistantsOfClaims(t *testing.T) {
	const workspaces = `
metadata: {name: parent, uid: u1}
spec:
  params: [{name: team, value: red}]
  workspaces:
    - {name: made, volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce]}}}
    - {name: shadowed, persistentVolumeClaim: {claimName: cache-red}}
    - {name: named, persistentVolumeClaim: {claimName: cache-$(params.team)}}
`
	made := volumeclaim.GeneratePVCNameFromWorkspaceBinding("", tektonv1.WorkspaceBinding{Name: "made"}, metav1.OwnerReference{UID: "u1"})
	ofMade, ofNamed, ofRun := children.AssistantName("made", "parent"), children.AssistantName("named", "parent"), children.AssistantName("", "parent")
	ofSet := made + "-" + ofRun + "-0"
	flags := func(mode string) string {
		return "status: {pipelineSpec: {}, provenance: {featureFlags: {coschedule: " + mode + "}}}"
	}
	uses := func(claim, first, second string) string {
		return "claims: {" + claim + ": {accessModes: [ReadWriteOnce], assistant: " + first + "}, cache-red: {assistant: " + second + "}}"
	}
	for name, c := range map[string]struct {
		claim, annotation, status, want string
		waits                           bool
	}{
		"workspaces":               {claim: made, annotation: ofNamed, want: uses(made, ofMade, ofNamed)},
		"pipelineruns":             {claim: ofSet, annotation: ofRun, status: flags("pipelineruns"), want: uses(ofSet, ofRun, ofRun)},
		"isolate-pipelinerun":      {claim: ofSet, annotation: ofRun, status: flags("isolate-pipelinerun"), want: uses(ofSet, ofRun, ofRun) + "\nisolated: true"},
		"one of those two, so far": {claim: ofSet, annotation: ofRun, waits: true},
		"disabled":                 {claim: made},
	} {
		t.Run(name, func(t *testing.T) {
			parent := fromYAML[tektonv1.PipelineRun](t, workspaces+c.status)
			source := fromYAML[compile.Source](t, `spec: {workspaces: [
  {name: a, persistentVolumeClaim: {claimName: `+c.claim+`}}, {name: b, persistentVolumeClaim: {claimName: cache-red}}]}`)
			source.Annotations = map[string]string{children.AffinityAssistant: c.annotation}
			if err := inherit(&source, &parent); (err != nil) != c.waits {
				t.Fatalf("got the error %v; want one: %t", err, c.waits)
			}
			if diff := cmp.Diff(fromYAML[compile.Inherited](t, c.want), source.Inherited); diff != "" && !c.waits {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestAssistantOfAClaimThatWasNotPassed(t *testing.T) {
	parent := fromYAML[tektonv1.PipelineRun](t, `
metadata: {name: parent}
spec: {params: [{name: team, value: red}], workspaces: [{name: w, persistentVolumeClaim: {claimName: cache-$(params.team)}}]}
status: {pipelineSpec: {}}`)
	assistant := children.AssistantName("", "parent")
	source := compile.Source{Annotations: map[string]string{children.AffinityAssistant: assistant}}
	if err := inherit(&source, &parent); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(map[string]compile.ClaimUse{"cache-red": {Assistant: assistant}}, source.Inherited.Claims); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func fromYAML[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}
