package graph_test

import (
	"slices"
	"testing"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/kind/graph"
)

func TestEachTaskAnswersForItsOwnSteps(t *testing.T) {
	const steps = `steps: [{name: s, image: busybox}]`
	for name, c := range map[string]struct {
		a, b   string
		faulty []string
	}{
		"both embed one fault": {`taskSpec: {steps: [{name: s}]}`, `taskSpec: {steps: [{name: s}]}`, []string{"a", "b"}},
		"one passes what equal steps use": {
			`params: [{name: p, value: v}], taskSpec: {steps: [{name: s, image: $(params.p)}]}`,
			`taskSpec: {steps: [{name: s, image: $(params.p)}]}`, []string{"b"},
		},
		"they differ in what JSON leaves out": {
			`taskSpec: {results: [{name: r, type: object, properties: {}}], ` + steps + `}`,
			`taskSpec: {results: [{name: r, type: object}], ` + steps + `}`, []string{"b"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			problems := graph.Check(compiletest.JSON(t, "tasks: [{name: a, "+c.a+"}, {name: b, "+c.b+"}]"))
			var faulty []string
			for _, problem := range problems {
				faulty = append(faulty, problem.Task)
			}
			if !slices.Equal(faulty, c.faulty) {
				t.Errorf("got %v, want faults in %q", problems, c.faulty)
			}
		})
	}
}
