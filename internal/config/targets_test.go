package config_test

import (
	"strings"
	"testing"

	"weft.dev/weft/internal/config"
)

func TestRemoteTargetsAllow(t *testing.T) {
	settings, err := config.Parse(map[string]string{"remote-targets": `
- {namespace: team-a, clusters: [edge-7], remoteNamespace: special, keepRuns: failed}
- {namespace: team-a, clusters: [edge-*, core]}
- {namespace: team-b, clusters: []}`})
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct{ namespace, cluster, want string }{
		"the first match wins":              {"team-a", "edge-7", "special"},
		"a glob, in the sender's namespace": {"team-a", "edge-1", "team-a"},
		"a name":                            {"team-a", "core", "team-a"},
		"not a longer name":                 {"team-a", "core-2", ""},
		"not a glob of the run's":           {"team-a", "*", ""},
		"not another namespace":             {"team-c", "core", ""},
		"not an empty list":                 {"team-b", "core", ""},
	} {
		t.Run(name, func(t *testing.T) {
			if target, allowed := settings.RemoteTargets.Find(test.namespace, test.cluster); target.RemoteNamespace != test.want || allowed != (test.want != "") {
				t.Errorf("found %+v, %t; want the namespace %q", target, allowed, test.want)
			}
		})
	}
}

func TestRemoteTargetsRefused(t *testing.T) {
	for name, test := range map[string]struct{ value, want string }{
		"not a list":             {`team-a: [edge]`, "give a list"},
		"a misspelt field":       {`[{namespace: a, cluster: [edge]}]`, `unknown field "cluster"`},
		"no namespace":           {`[{clusters: [edge]}]`, "remote-targets[0].namespace"},
		"a glob of namespaces":   {`[{namespace: a}, {namespace: "*"}]`, "remote-targets[1].namespace"},
		"a bad remote namespace": {`[{namespace: a, remoteNamespace: A/B}]`, "remoteNamespace"},
		"a bad glob":             {`[{namespace: a, clusters: ["edge-["]}]`, `clusters has "edge-["`},
		"an unknown keepRuns":    {`[{namespace: a, keepRuns: some}]`, "keepRuns"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := config.Parse(map[string]string{"remote-targets": test.value}); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("the error is %v, want %q", err, test.want)
			}
		})
	}
}
