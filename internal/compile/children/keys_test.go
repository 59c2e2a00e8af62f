package children_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/graph"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/internal/kind/kfptekton/pipelineloop"
)

func TestKeysAreUniqueAndComeFromTheItems(t *testing.T) {
	for list, want := range map[string][]string{
		`["eu", "us", "eu", "eu"]`:     {"eu", "us", "eu#2", "eu#3"},
		`["us", "eu", "eu"]`:           {"us", "eu", "eu#2"},
		`["eu", "eu", "eu#2", "eu#2"]`: {"eu", "eu#3", "eu#2", "eu#2#2"},
		`["", "", 1, "1", {"a": [1]}]`: {"", "#2", "1", "1#2", `{"a":[1]}`},
	} {
		items, err := plan.Parse(list)
		if got := children.Keys(items.Items); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s has the keys %q, %v; want %q", list, got, err, want)
		}
	}
}

func TestEveryKindsLoopKeysAnItemWhereverItIs(t *testing.T) {
	for name, k := range map[string]kind{
		"Graph": {graph.Compile, "{params: [{name: x}], tasks: [{name: each, forEach: {items: $(params.x)}, taskSpec: " + steps + "}]}", ""},
		"KFPPipeline": {kfp.Compile, `{pipelineSpec: {schemaVersion: 2.1.0, pipelineInfo: {name: test},
  root: {inputDefinitions: {parameters: {x: {parameterType: LIST}}}, dag: {tasks: {each: {componentRef: {name: work},
    inputs: {parameters: {x: {componentInputParameter: x}}}, parameterIterator: {itemInput: item, items: {inputParameter: x}}}}}},
  components: {work: {executorLabel: shell}},
  deploymentSpec: {executors: {shell: {container: {image: busybox, command: [sh]}}}}}}`, ""},
		"PipelineLoop": {pipelineloop.Compile, "{iterateParam: x, pipelineSpec: " + oneTask + "}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			items := []string{"eu", "eu", "eu#2", "#0", "a[0]", "two\nlines", strings.Repeat("x", 300) + "1", strings.Repeat("x", 300) + "2"}
			want := map[string]string{"eu#3": "eu"}
			for _, item := range items {
				want[item] = item
			}
			expect(t, "items by key", itemsByKey(t, k, items), want)
			slices.Reverse(items)
			expect(t, "items by key, in reverse", itemsByKey(t, k, items), want)
		})
	}
}

// itemsByKey gives the iterations that a kind's loop hands to the engine.
func itemsByKey(t *testing.T, k kind, items []string) map[string]string {
	t.Helper()
	found := map[string]string{}
	var follow func(plan.Body) plan.Body
	follow = func(body plan.Body) plan.Body {
		switch body := body.(type) {
		case plan.Lookup:
			return plan.Lookup{Requests: body.Requests, Then: func(answers [][]byte) plan.Body { return follow(body.Then(answers)) }}
		case plan.Group:
			for i := range body.Count {
				iteration := body.Item(i)
				found[iteration.Key] = iteration.Item.String()
			}
			for i, node := range body.Nodes {
				body.Nodes[i].Start = func(siblings plan.Scope, before plan.Tries) plan.Body { return follow(node.Start(siblings, before)) }
			}
		}
		return body
	}
	list, err := json.Marshal(items)
	if err != nil {
		t.Fatal(err)
	}
	trace := compiletest.PlayOnce(t, func(source *compile.Source) func(plan.Tries) plan.Body {
		return func(before plan.Tries) plan.Body { return follow(k.compiler(source)(before)) }
	}, compiletest.World{Embedded: k.embedded, Spec: fmt.Sprintf("params: [{name: x, value: %q}]", list)})
	if trace.Outcome.State != plan.Succeeded {
		t.Fatalf("the run ended as %+v", trace.Outcome)
	}
	return found
}
