package kfp_test

import (
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/kind/kfp"
)

func TestOnlyAnOutputThatTheControllerReadsNeedsTheLink(t *testing.T) {
	const producer = "a: {componentRef: {name: give}}, "
	consumer := func(component, more string) string {
		return "dag: {tasks: {" + producer + "b: {componentRef: {name: " + component + "}, inputs: {parameters: {x: {" + from("a") + "}" + more + "}}}"
	}
	const takesX = "inputDefinitions: {parameters: {x: {parameterType: STRING}}}"
	nested := func(policy string) string {
		return "inner: {" + takesX + ", dag: {tasks: {c: {componentRef: {name: work}, inputs: {parameters: {z: {componentInputParameter: x}}}, " + policy + "}}}}"
	}
	for name, c := range map[string]struct {
		scenario
		linked bool
	}{
		"a container":            {scenario{root: consumer("work", "}}")}, false},
		"a nested container":     {scenario{root: consumer("inner", "}}"), components: nested("")}, false},
		"a condition":            {scenario{root: consumer("work", `}}, triggerPolicy: {condition: "inputs.parameter_values['x'] != ''"}`)}, true},
		"a nested condition":     {scenario{root: consumer("inner", "}}"), components: nested(`triggerPolicy: {condition: "inputs.parameter_values['z'] != ''"}`)}, true},
		"an f-string":            {scenario{root: consumer("work", `, s: {runtimeValue: {constant: "<{{$.inputs.parameters['x']}}>"}}}}`)}, true},
		"the pipeline's outputs": {scenario{root: returning("a", producer)}, true},
	} {
		t.Run(name, func(t *testing.T) {
			trace := compiletest.Play(t, kfp.Compile, compiletest.World{Embedded: untabbed(c.definition()), Script: script{"a": gives(`"text"`)}})
			if len(trace.Children["a"]) == 0 {
				t.Fatalf("nothing ran: %q", trace.Lines)
			}
			steps := trace.Children["a"][0].(*tektonv1.TaskRun).Spec.TaskSpec.Steps
			if linked := steps[len(steps)-1].Name == data.OutputsStep; linked != c.linked {
				t.Errorf("the producer has the link: %t", linked)
			}
		})
	}
}

// All of them together would be over max-value-bytes, which would fail the loop after its work was done.
func TestTheIterationsOfAReturnedLoopShareTheLimit(t *testing.T) {
	s := scenario{
		root:       returning("each", `each: {componentRef: {name: body}, parameterIterator: {items: {raw: "[1, 2, 3, 4]"}, itemInput: item}}`),
		components: "body: {inputDefinitions: {parameters: {item: {parameterType: NUMBER_INTEGER}}}, " + returning("a", "a: {componentRef: {name: give}}") + "}",
	}
	trace := compiletest.Play(t, kfp.Compile, compiletest.World{Embedded: untabbed(s.definition()), Script: script{
		"each[1]/a": gives(`""`), "each[2]/a": gives(`""`), "each[3]/a": gives(`""`), "each[4]/a": gives(`""`),
	}})
	in, err := protocol.Decode(trace.Children["each[1]/a"][0].(*tektonv1.TaskRun).Spec.TaskSpec.Steps[0].Command[4:])
	if limit := in.ForController["out"]; err != nil || limit > 1<<20/4 || limit < 1<<20/5 {
		t.Errorf("an iteration may hand over %d bytes (%v); want a little under a quarter of 1 MiB", limit, err)
	}
}
