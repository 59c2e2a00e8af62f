package launcher_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestVariablesFollowKubernetesRule(t *testing.T) {
	for name, value := range map[string]string{
		"OF_IMAGE": "image", "TOKEN": "a$$b $(FIRST) {{$.pipeline_task_uuid}}", "DB_SERVICE_HOST": "db", "DB_PORT_5432_TCP_PORT": "5432", "HTTP_PORT": "80",
	} {
		t.Setenv(name, value)
	}
	in := instruction(t, `
command: [sh, -c, 'printf "%s\n" "$@"', sh, "$$ $(FIRST)"]
entrypointWords: 5
podVariables: [TOKEN]
inputs: {parameters: {text: "$(FIRST) $$", name: FIRST}}
env:
- {name: FIRST, value: one}
- {name: SECOND, value: "$(FIRST) $(THIRD) $$(FIRST)"}
- {name: THIRD, value: "{{$.inputs.parameters['text']}}"}`)
	want := []string{"$$ $(FIRST)"}
	for written, expanded := range map[string]string{
		"--a=$(FIRST)/$(FIRST)":               "--a=one/one",
		"$(SECOND)":                           "one $(THIRD) $(FIRST)",
		"$$ $$$$ $$(FIRST) $$$(FIRST) $1 $":   "$ $$ $(FIRST) $one $1 $",
		"$(OF_IMAGE) $(echo $$) $() $(a $$":   "$(OF_IMAGE) $(echo $$) $() $(a $",
		"$(echo $(FIRST))":                    "$(echo $(FIRST))",
		"$(DB_SERVICE_HOST) $(HTTP_PORT)":     "db $(HTTP_PORT)",
		"$(DB_PORT_5432_TCP_PORT)":            "5432",
		"$(TOKEN)":                            "a$$b $(FIRST) {{$.pipeline_task_uuid}}",
		"$(THIRD)":                            "$(FIRST) $$",
		"{{$.inputs.parameters['text']}}":     "$(FIRST) $$",
		"$({{$.inputs.parameters['name']}})":  "$(FIRST)",
		`{"Concat": ["$(FIRST)", "$", "$1"]}`: "one$$1",
	} {
		in.Command, want = append(in.Command, written), append(want, expanded)
	}
	got := strings.Split(strings.TrimSuffix(install(t, in).succeed().stdout, "\n"), "\n")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
