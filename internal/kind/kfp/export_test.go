package kfp_test

import (
	"fmt"
	"strings"
	"testing"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp"
)

func TestAnInnerTasksArtifactIsExported(t *testing.T) {
	pipeline := scenario{
		root: `dag: {tasks: {
			inner: {componentRef: {name: nested}},
			never: {componentRef: {name: make}, triggerPolicy: {condition: "false"}},
			twin-1: {componentRef: {name: make}, taskInfo: {name: twin}}, twin-2: {componentRef: {name: make}, taskInfo: {name: twin}},
			each: {componentRef: {name: looped}, parameterIterator: {itemInput: item, items: {raw: "[1]"}}}}}`,
		components: `nested: {dag: {tasks: {push: {componentRef: {name: make}, taskInfo: {name: Pusher}}}}},
			looped: {inputDefinitions: {parameters: {item: {parameterType: NUMBER_INTEGER}}}, dag: {tasks: {trial: {componentRef: {name: make}}}}}`,
	}
	children := script{
		"inner/push": reports(`{"base": "/push", "artifacts": {"out": [{"metadata": {"pushed": 1, "stage": "prod", "note": null}}]}}`),
		"twin-1":     makes("/1"), "twin-2": makes("/2"), "each[1]/trial": makes("/trial"),
	}
	for path, want := range map[string]string{
		"Pusher:out":                  "/push/out",
		"push:out:0[pushed == 1]":     "/push/out",
		"twin-2:out":                  "/2/out",
		"Pusher:out[stage != prod]":   "",
		"Pusher:out:0[pushed == 0]":   "",
		"Pusher:out:0[blessed == 1]":  "",
		"twin-2:out[blessed != 1]":    "",
		"Pusher:out[note matches x]":  "",
		"Pusher:out:1":                "",
		"never:out":                   "",
		"Pushre:out":                  `!did you mean "Pusher"`,
		"Pusher:model":                `!has no output artifact "model"`,
		"twin:out":                    "!more than one task",
		"trial:out":                   "!is in a loop",
		"Pusher":                      "!is not a path",
		"Pusher:out[((((((((((((((a]": "!the filter",
	} {
		outcome := compiletest.Play(t, kfp.Compile, compiletest.World{
			Embedded: untabbed(pipeline.definition()), Script: children,
			Metadata: fmt.Sprintf(`{annotations: {weft.dev/export-artifacts: '[{"name": "model", "path": %q}]'}}`, path),
		}).Outcome
		uri, exported := outcome.Results["model"]
		if refusal, refused := strings.CutPrefix(want, "!"); refused {
			if outcome.Reason != plan.ReasonInvalid || !strings.Contains(outcome.Message, refusal) {
				t.Errorf("%s: got %+v, want %s", path, outcome, refusal)
			}
		} else if outcome.Reason != "Succeeded" || uri.Text != want || exported != (want != "") {
			t.Errorf("%s: got %+v, want %q", path, outcome, want)
		}
	}
}
