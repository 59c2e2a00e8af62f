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
