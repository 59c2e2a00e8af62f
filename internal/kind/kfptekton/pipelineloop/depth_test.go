package pipelineloop

import (
	"encoding/json"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
)

const (
	callsItself = "{name: again, taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, name: each}}"
	recursive   = "pipelineSpec: {tasks: [" + callsItself + "]}"
	tooDeep     = "NestedCallStackLimitExceeded"
)

func TestEachRunCarriesItsOwnDepth(t *testing.T) {
	for name, c := range map[string]struct {
		metadata string
		levels   int
	}{
		"by default":        {"", 30},
		"with a lower one":  {"annotations: {maxNestedStackDepth: '2'}", 2},
		"with a higher one": {"annotations: {maxNestedStackDepth: '40'}", 40},
	} {
		t.Run(name, func(t *testing.T) {
			w := world{
				Spec: named + one, Library: map[string]string{"PipelineLoop/each": "iterateParam: item\n" + recursive},
				LibraryMetadata: map[string]string{"PipelineLoop/each": c.metadata},
			}
			// Tekton passes a PipelineRun's annotations on to its CustomRuns.
			for range c.levels {
				metadata, err := json.Marshal(metav1.ObjectMeta{Annotations: childAt(t, compiletest.PlayOnce(t, Compile, w), "[a]").Annotations})
				if err != nil {
					t.Fatal(err)
				}
				w.Metadata = string(metadata)
			}
			expectEqual(t, "reason", tooDeep, compiletest.PlayOnce(t, Compile, w).Outcome.ChildReason)
		})
	}
}

func TestASpentBudget(t *testing.T) {
	for name, c := range map[string]struct{ body, budget, want string }{
		"a plain body runs":           {body, "0", ""},
		"another product's kind runs": {"pipelineSpec: {tasks: [{name: a, taskRef: {apiVersion: example.dev/v1, kind: PipelineLoop, name: x}}]}", "0", ""},
		"a referenced loop":           {recursive, "0", tooDeep},
		"an embedded loop":            {"pipelineSpec: {tasks: [{name: a, taskSpec: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, spec: {}}}]}", "0", tooDeep},
		"a loop in finally":           {"pipelineSpec: {tasks: [{name: a, taskRef: {name: a}}], finally: [" + callsItself + "]}", "0", tooDeep},
		"a loop behind pipelineRef":   {"pipelineRef: {name: nests}", "0", tooDeep},
		"a loop that was not seen":    {body, "-1", tooDeep},
	} {
		t.Run(name, func(t *testing.T) {
			got := compiletest.Play(t, Compile, world{
				Embedded: "iterateParam: item\n" + c.body, Spec: one, Library: map[string]string{"Pipeline/nests": "tasks: [" + callsItself + "]"},
				Metadata: "annotations: {" + annotationRemainingDepth + ": '" + c.budget + "'}",
			}).Outcome
			if got.ChildReason != c.want || (got.State == plan.Succeeded) != (c.want == "") {
				t.Errorf("got %+v, want the reason %q", got, c.want)
			}
		})
	}
}

func TestTheBudgetOfAnEmbeddedLoop(t *testing.T) {
	with := func(depth string) world {
		return world{Embedded: listLoop, Spec: one + "customSpec: {metadata: {annotations: {maxNestedStackDepth: '" + depth + "'}}}"}
	}
	expectEqual(t, "what is left", "4", childAt(t, compiletest.Play(t, Compile, with("5")), "[a]").Annotations[annotationRemainingDepth])
	expectRefusal(t, with("deep"), plan.ReasonInvalid, "whole number")
}
