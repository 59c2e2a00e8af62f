package kfp_test

import (
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/agent/data"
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
