package keptn_test

import (
	"testing"
	"time"

	"weft.dev/weft/internal/agent/workspacedir"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/keptn"
)

type library = map[string]string

const (
	byName = `customRef: {name: a}`
	a      = "KeptnTaskDefinition/a"
	b      = "KeptnTaskDefinition/b"
	c      = "KeptnTaskDefinition/c"
)

func TestOutcomes(t *testing.T) {
	failure := compiletest.Fails(plan.ReasonFailed)
	deno := func(settings string, attempts ...compiletest.Child) compiletest.World {
		return compiletest.World{Embedded: "deno: {inline: {code: x}}\n" + settings, Script: map[string][]compiletest.Child{"deno": attempts}}
	}
	for _, test := range []struct {
		name  string
		world compiletest.World
		want  string
	}{
		{"retries back off as a Job's do", deno("retries: 2", failure, failure, compiletest.Gives("ok")), "0s deno\n11s deno\n32s deno\n33s Succeeded\nout: ok"},
		{"retries run out", deno("retries: 1", failure), "0s deno\n11s deno\n12s Failed (Failed) 2 attempts failed; the last: a step failed"},
		{"retries: 0 is not the default", deno("retries: 0", failure), "0s deno\n1s Failed (Failed) a step failed"},
		{
			"the default deadline covers all attempts",
			deno("", failure),
			"0s deno\n11s deno\n32s deno\n1m13s deno\n2m34s deno\n5m0s Failed (TimedOut) timed out after 5m0s",
		},
		{
			"the deadline cancels a later attempt",
			deno("timeout: 1m", failure.After(30*time.Second)),
			"0s deno\n40s deno\n1m0s cancel deno\n1m1s Failed (TimedOut) timed out after 1m0s",
		},
		{"timeout: 0 is no limit", deno("timeout: 0", compiletest.Gives("ok").After(9*time.Hour)), "0s deno\n9h0m0s Succeeded\nout: ok"},
		{
			"Tekton hides /workspace",
			compiletest.World{
				Embedded: `{retries: 0, container: {name: c, image: trainer, command: [/workspace/train]}}`,
				Script:   map[string][]compiletest.Child{"container": {{Outcome: plan.Outcome{State: plan.Failed, Reason: plan.ReasonFailed, Message: "a step failed", ExitCode: 1}}}},
			},
			"0s container\n1s Failed (Failed) a step failed" + workspacedir.Hint,
		},
		{"function is deno", compiletest.World{Embedded: `function: {inline: {code: x}}`}, "0s deno\n1s Succeeded"},
		{
			"a parent's retries are not inherited",
			compiletest.World{
				Spec: byName, Library: library{a: `deno: {functionRef: {name: b}}`, b: `{deno: {inline: {code: x}}, retries: 0}`},
				Script: map[string][]compiletest.Child{"deno": {failure, compiletest.Gives("ok")}},
			},
			"0s deno\n11s deno\n12s Succeeded\nout: ok",
		},
		{
			"a cycle",
			compiletest.World{Spec: byName, Library: library{a: `deno: {functionRef: {name: b}}`, b: `deno: {functionRef: {name: c}}`, c: `deno: {functionRef: {name: b}}`}},
			"0s Failed (ValidationFailed) functionRef goes in a circle: b -> c -> b; give one of them code in its place",
		},
		{
			"a container parent",
			compiletest.World{Spec: byName, Library: library{a: `deno: {functionRef: {name: b}}`, b: `container: {name: c, image: i}`}},
			`0s Failed (ValidationFailed) KeptnTaskDefinition "a" inherits from KeptnTaskDefinition "b", which is a container; functionRef must name a deno or python definition`,
		},
		{
			"a chain past max-depth",
			compiletest.World{
				Spec: byName, Library: library{a: `deno: {functionRef: {name: b}}`, b: `deno: {functionRef: {name: c}}`},
				Configure: func(s *config.Settings) { s.MaxDepth = 2 },
			},
			"0s Failed (LimitExceeded) functionRef goes through more than max-depth (2) definitions; shorten the chain",
		},
		{
			"a missing parent",
			compiletest.World{Embedded: `deno: {functionRef: {name: b}}`},
			"0s Failed (DefinitionNotFound) no KeptnTaskDefinition b",
		},
		{
			"a ConfigMap without code",
			compiletest.World{Spec: byName, Library: library{a: `deno: {configMapRef: {name: m}}`, "ConfigMap/m": `{}`}},
			`0s Failed (ValidationFailed) ConfigMap "m", which KeptnTaskDefinition "a" names, has nothing under the key "code"; put the script there`,
		},
		{
			"a list for a field of the context",
			compiletest.World{Spec: `params: [{name: appName, value: [x]}]`},
			`0s Failed (ValidationFailed) param "appName" is ["x"]; write text`,
		},
		{
			"text for metadata",
			compiletest.World{Spec: `params: [{name: metadata, value: x}]`},
			`0s Failed (ValidationFailed) param "metadata" is "x"; write an object`,
		},
		{
			"a workspace",
			compiletest.World{Spec: `workspaces: [{name: w, emptyDir: {}}]`},
			"0s Failed (ValidationFailed) a KeptnTaskDefinition mounts no workspaces; remove them from the task",
		},
		{
			"a resolver",
			compiletest.World{Spec: `customRef: {resolver: git}`},
			"0s Failed (ValidationFailed) customRef names no KeptnTaskDefinition; set name, as resolvers do not serve this kind",
		},
	} {
		t.Run(test.name, func(t *testing.T) { compiletest.Play(t, keptn.Compile, test.world).Expect(t, test.want) })
	}
}

func TestCheckNamesTheField(t *testing.T) {
	const script = "python: {inline: {code: x}}\n"
	for spec, want := range map[string]string{
		script:                                 "",
		`python: {inlineRef: {code: x}}`:       "",
		`{}`:                                   "spec: nothing to run; set one of deno, python and container",
		`deno: {}`:                             "spec.deno: has no code; set inline.code, configMapRef.name, httpRef.url or functionRef.name",
		script + `function: {}`:                "spec.python: cannot be set beside function; keep one of them",
		script + `retries: -1`:                 "spec.retries: is -1; write 0 or more",
		script + `timeout: 30`:                 "spec.timeout: got 30; write a duration such as 90s or 1h30m",
		script + `timeout: -1s`:                "spec.timeout: is -1s; write a duration such as 5m, or 0 for no limit",
		script + `ttlSecondsAfterFinished: -1`: "spec.ttlSecondsAfterFinished: is -1; write 0 or more",
		`deno: {httpref: {url: x}}`:            `spec.deno.httpref: unknown field "httpref"; did you mean "httpRef"?`,
		`container: {name: c}`:                 "spec.container.image: missing; name the image to run",
		`container: {name: My_Task, image: i}`: `spec.container.name: is "My_Task"; write up to 63 lower-case letters, digits and '-'`,
	} {
		t.Run(spec, func(t *testing.T) {
			if got := keptn.Check(compiletest.JSON(t, spec)).String(); got != want {
				t.Errorf("got %q; want %q", got, want)
			}
		})
	}
}
