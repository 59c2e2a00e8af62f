package kfp_test

import (
	"testing"
	"time"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/kind/kfp"
)

func looping(component, raw, more string) string {
	return `each: {componentRef: {name: ` + component + `}, parameterIterator: {itemInput: item, items: {raw: '` + raw + `'}}, ` + more + `}`
}

func TestLoops(t *testing.T) {
	over := func(raw, more string) string { return `dag: {tasks: {` + looping("work", raw, more) + `}}` }
	overOutput := `dag: {tasks: {a: {componentRef: {name: give}}, each: {componentRef: {name: work},
		inputs: {parameters: {list: {` + from("a") + `}}}, parameterIterator: {itemInput: item, items: {inputParameter: list}}}}}`
	overArtifacts := `dag: {tasks: {a: {componentRef: {name: make}}, each: {componentRef: {name: work},
		inputs: {artifacts: {all: {` + artifactFrom("a") + `}}}, artifactIterator: {itemInput: one, items: {inputArtifact: all}}}}}`
	const failed = "0s a\n" + `1s Failed (Failed) task "each": the loop's `
	const twoAtOnce = "0s each[a] item=\"a\"\n0s each[b] item=\"b\"\n1s each[c] item=\"c\"\n2s Succeeded"
	playAll(t, []scenario{
		{name: "all at once, with a repeated item", root: over(`[5.0, 7, 5]`, ""), want: "0s each[5] item=5\n0s each[7] item=7\n0s each[5#2] item=5\n1s Succeeded"},
		{name: "its limit", root: over(`["a", "b", "c"]`, "iteratorPolicy: {parallelismLimit: 2}"), want: twoAtOnce},
		{name: "the run's limit", root: over(`["a", "b", "c"]`, ""), world: with(func(s *config.Settings) { s.Parallelism = 2 }), want: twoAtOnce},
		{name: "a failure stops no other iteration", root: over(`["a", "b"]`, "iteratorPolicy: {parallelismLimit: 1}, retryPolicy: {maxRetryCount: 1}"), script: script{"each[a]": fails}, want: `
			0s each[a] item="a"
			1s each[a] item="a"
			2s each[b] item="b"
			3s Failed (Failed) task "each": iteration 0: a step failed`},
		{name: "a list", root: overOutput, script: script{"a": gives(`["p"]`)}, want: "0s a\n1s each[p] item=\"p\" list=[\"p\"]\n2s Succeeded"},
		{name: "JSON text", root: overOutput, script: script{"a": gives(`"[4]"`)}, want: "0s a\n1s each[4] item=4 list=\"[4]\"\n2s Succeeded"},
		{name: "no list", root: overOutput, script: script{"a": gives(`"p,q"`)}, want: failed + `items are "p,q"; give a list, or one as JSON text`},
		{name: "a spilled list", root: overOutput, script: script{"a": spills}, want: failed + `input "list": ` + tooLarge},
		{name: "text cannot make a marker", root: overOutput, script: script{"a": gives(`"[{\"weft.dev/spilled\": \"/f\"}]"`)},
			want: failed + `input "list": its JSON holds the key that marks a spilled value; rename that key`},
		{name: "artifacts", root: overArtifacts, script: script{"a": reports(`{"base": "/b", "artifacts": {"out": [{"uri": "/p"}, {"uri": "/q"}]}}`)}, want: `
			0s a
			1s each[/p] all=[/p /q] one=[/p]
			1s each[/q] all=[/p /q] one=[/q]
			2s Succeeded`},
		{name: "spilled artifacts", root: overArtifacts, script: script{"a": spillsArtifacts}, want: failed + `input "all": ` + tooLarge},
	})
}

func TestEachIterationHasItsOwnTaskUUID(t *testing.T) {
	twice := scenario{
		components: `body: {dag: {tasks: {a: {componentRef: {name: work}, inputs: {parameters: {id: {runtimeValue: {constant: "{{$.pipeline_task_uuid}}"}}}}}}}}`,
		root:       `dag: {tasks: {left: {componentRef: {name: body}}, right: {componentRef: {name: body}}, ` + looping("body", `[1, 1]`, "") + `}}`,
	}
	trace := compiletest.Play(t, kfp.Compile, compiletest.World{Embedded: untabbed(twice.definition())})
	ids := map[string]bool{}
	for _, attempts := range trace.Children {
		ids[inputsOf(t, attempts[0])] = true
	}
	if len(ids) != 4 {
		t.Errorf("four tasks got the inputs %v", ids)
	}
}

func TestCollected(t *testing.T) {
	body := `body: {` + returning("a", `a: {componentRef: {name: give}, inputs: {parameters: {item: {componentInputParameter: item}}},
		triggerPolicy: {condition: "inputs.parameter_values['item'] != 'skip'"}}`) + `}`
	playAll(t, []scenario{
		{name: "in order, without the skipped", components: body, root: returning("each", looping("body", `["slow", "skip", "fast"]`, "")),
			script: script{"each[slow]/a": []compiletest.Child{gives("1")[0].After(time.Minute)}, "each[fast]/a": gives("2")}, want: `
			0s skip each[#1]/a (ConditionFalse) inputs.parameter_values['item'] != 'skip' is false
			0s each[slow]/a item="slow"
			0s each[fast]/a item="fast"
			1m0s Succeeded
			out: [1,2]`},
		{name: "no items", components: body, root: returning("each", looping("body", `[]`, "")), want: "0s Succeeded\nout: []"},
		{name: "parameters nest", components: `inner: {` + returning("each", looping("give", `["p"]`, "")) + `}`, root: returning("each", looping("inner", `["a", "b"]`, "")),
			script: script{"each[a]/each[p]": gives("1"), "each[b]/each[p]": gives("2")}, want: `
			0s each[a]/each[p] item="p"
			0s each[b]/each[p] item="p"
			1s Succeeded
			out: [[1],[2]]`},
		{name: "artifacts are flat", components: `inner: {` + returningArtifacts("each", looping("make", `["p"]`, "")) + `}`,
			root: returningArtifacts("each", looping("inner", `["a", "b"]`, "")), script: script{"each[a]/each[p]": makes("/a"), "each[b]/each[p]": makes("/b")}, want: `
			0s each[a]/each[p] item="p"
			0s each[b]/each[p] item="p"
			1s Succeeded
			out: ["/a/out","/b/out"]`},
	})
}
