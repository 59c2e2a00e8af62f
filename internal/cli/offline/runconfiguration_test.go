package offline

import (
	"strings"
	"testing"

	"weft.dev/weft/internal/config"
)

func TestValidateRunConfiguration(t *testing.T) {
	v := validate([]string{"-"}, strings.NewReader(`apiVersion: weft.dev/v1alpha1
kind: RunConfiguration
metadata: {name: train}
spec:
  run: {ref: {kind: Graph, name: nightly}}
  triggers:
    schedules:
      - cron: "@daily"
        timeZone: London
`), config.Defaults().MaxNodes)
	const want = `stdin:9: RunConfiguration train, spec.triggers.schedules[0].timeZone: unknown time zone "London"; use an IANA name, such as Europe/London`
	if len(v.Errors) != 1 || v.Errors[0].String() != want {
		t.Errorf("\n got %v\nwant %s", v.Errors, want)
	}
}

func TestARunConfigurationIsComparedWithItsGraph(t *testing.T) {
	for param, errors := range map[string]int{"day": 0, "dya": 1} {
		v := validate([]string{"-"}, strings.NewReader(`{apiVersion: weft.dev/v1alpha1, kind: Graph, metadata: {name: g},
  spec: {params: [{name: day}, {name: mode, default: full}], tasks: [{name: nap, wait: {duration: 1s}}]}}
---
{apiVersion: weft.dev/v1alpha1, kind: RunConfiguration, metadata: {name: c},
  spec: {run: {ref: {kind: Graph, name: g}, params: [{name: `+param+`, value: x}]}, triggers: {onChange: [pipeline]}}}
`), config.Defaults().MaxNodes)
		if len(v.Errors) != errors || errors > 0 && !strings.Contains(v.Errors[0].Message, `lacks "day"`) {
			t.Errorf("with %s: %v", param, v.Errors)
		}
	}
}
