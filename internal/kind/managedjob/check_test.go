package managedjob_test

import (
	"strings"
	"testing"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/kind/managedjob"
)

func TestRefusals(t *testing.T) {
	const oneJob = `groups: [{name: g, jobs: [{name: a, IMAGE}]}]`
	for _, c := range []struct{ name, spec, want string }{
		{"no groups", `{}`, "spec.groups: missing"},
		{"no jobs", `groups: [{name: g}]`, "spec.groups[0].jobs: missing"},
		{"too many retries", `{retries: 101, ` + oneJob + `}`, "spec.retries: got 101"},
		{"no image", `groups: [{name: g, jobs: [{name: a}]}]`, `spec.groups[0].jobs[0].image: got ""`},
		{"a name that no pod can have", `groups: [{name: g, jobs: [{name: a_b, IMAGE}]}]`, `spec.groups[0].jobs[0].name: got "a_b"`},
		{"a misspelt volume", `{params: {volumes: [{name: v, emptydir: {}}]}, ` + oneJob + `}`, "spec.params.volumes[0].emptydir: unknown field"},
		{"a mount of Tekton's", `{params: {volumeMount: [{name: v, mountPath: /tekton/bin}]}, ` + oneJob + `}`, "spec.params.volumeMount[0].mountPath: Tekton keeps"},
		{"a restart policy", `{params: {restartPolicy: Always}, ` + oneJob + `}`, `spec.params.restartPolicy: got "Always"`},
		{"a pull secret's name", `{params: {imagePullSecrets: [{name: a b}]}, ` + oneJob + `}`, `spec.params.imagePullSecrets[0].name: got "a b"`},
		{
			"two groups of one name",
			`groups: [{name: g, jobs: [{name: a, IMAGE}]}, {name: g, jobs: [{name: a, IMAGE}]}]`,
			`spec.groups[1].name: this and spec.groups[0] are both named "g"`,
		},
		{
			"full names that collide",
			`groups: [{name: a-b, jobs: [{name: c, IMAGE}]}, {name: a, jobs: [{name: b-c, IMAGE}]}]`,
			`spec.groups[1].jobs[0].name: this and spec.groups[0].jobs[0] are both named "a-b-c"`,
		},
		{
			"an unknown group",
			`groups: [{name: setup, jobs: [{name: a, IMAGE}]}, {name: g, dependencies: [{name: setpu}], jobs: [{name: a, IMAGE}]}]`,
			`spec.groups[1].dependencies[0].name: there is no group "setpu"`,
		},
		{
			"another ManagedJob's job",
			`groups: [{name: g, jobs: [{name: a, IMAGE}, {name: b, IMAGE, dependencies: [{name: other-g-a}]}]}]`,
			`spec.groups[0].jobs[1].dependencies[0].name: there is no job "other-g-a"`,
		},
		{
			"an ambiguous bare name",
			`groups: [{name: x, jobs: [{name: a, IMAGE}]}, {name: z, jobs: [{name: a, IMAGE}]}, {name: g, jobs: [{name: b, IMAGE, dependencies: [{name: a}]}]}]`,
			`spec.groups[2].jobs[0].dependencies[0].name: 2 groups have a job "a"; write its full name, such as "nightly-x-a"`,
		},
		{
			"a job that waits for itself",
			`groups: [{name: g, jobs: [{name: a, IMAGE, dependencies: [{name: a}]}]}]`,
			"spec.groups[0].jobs[0].dependencies: a cycle: g-a waits for g-a;",
		},
		{
			"a cycle of groups through their order",
			`groups: [{name: x, dependencies: [{name: z}], jobs: [{name: a, IMAGE}]}, {name: z, jobs: [{name: a, IMAGE}]}]`,
			"spec.groups[0].dependencies: a cycle: x waits for z waits for x;",
		},
		{
			"a cycle of jobs through a group's edge",
			`groups: [{name: x, jobs: [{name: a, IMAGE, dependencies: [{name: b}]}]}, {name: z, jobs: [{name: b, IMAGE}]}]`,
			"spec.groups[0].jobs[0].dependencies: a cycle: x-a waits for z-b waits for x-a;",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, problems := managedjob.Read("nightly", compiletest.JSON(t, withImages(c.spec)))
			if len(problems) != 1 || !strings.HasPrefix(problems.String(), c.want) {
				t.Errorf("got:\n%s\nwant one problem that starts with:\n%s", problems, c.want)
			}
		})
	}
}

func TestWithNoNameAFullNameMayStartWithAnything(t *testing.T) {
	spec := `groups: [{name: g, jobs: [{name: a, IMAGE}, {name: b, IMAGE, dependencies: [{name: any-g-a}, {name: any-g-c}]}]}]`
	_, problems := managedjob.Read("", compiletest.JSON(t, withImages(spec)))
	if len(problems) != 1 || problems[0].Field != "groups[0].jobs[1].dependencies[1].name" {
		t.Errorf("want only the second dependency refused, got:\n%s", problems)
	}
}
