package workerstep

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestWhichTasksQualify(t *testing.T) {
	const plain = "{name: a, image: busybox, script: x}"
	for task, want := range map[string]string{
		"steps: [" + plain + ", {image: busybox, command: [x], env: [{name: A, value: b}], workingDir: /tmp}]":                            "",
		"{stepTemplate: {image: busybox, command: [sh]}, steps: [{args: [x]}, {image: busybox}]}":                                         "",
		"steps: [" + plain + ", {name: b, image: alpine, script: x}]":                                                                     `step "b" differs from step "a" in its image`,
		"steps: [" + plain + ", {image: busybox, script: x, envFrom: [{secretRef: {name: s}}]}]":                                          "in its HOME, valueFrom or envFrom",
		"steps: [" + plain + ", {image: busybox, script: x, env: [{name: HOME, value: /tekton/home}]}]":                                   "in its HOME",
		"steps: [{image: busybox, script: x, volumeMounts: [{name: v, mountPath: /v, subPathExpr: $(X)}]}]":                               "has a subPathExpr",
		"steps: [" + plain + ", {image: busybox, script: x, volumeMounts: [{name: v, mountPath: /v}]}]":                                   "in its volumeMounts",
		"steps: [" + plain + ", {image: busybox, script: x, securityContext: {runAsUser: 1}}]":                                            "in its securityContext",
		"{steps: [" + plain + "], sidecars: [{name: db}]}":                                                                                `it has the sidecar "db"`,
		"steps: [{image: busybox, args: [x]}]":                                                                                            `step "unnamed-0" has no script or command`,
		"steps: [{ref: {name: action}}]":                                                                                                  "refers to a StepAction",
		"steps: [{image: busybox, script: cat /tekton/steps/0/exitCode}]":                                                                 "uses /tekton/steps",
		"steps: [{image: busybox, script: echo >$(step.artifacts.path)}]":                                                                 "uses $(step.artifacts.path)",
		`steps: [{image: busybox, script: x, env: [{name: I, valueFrom: {fieldRef: {fieldPath: "metadata.labels['weft.dev/index']"}}}]}]`: "its pod uses metadata.labels['weft.dev/index']",
	} {
		if got := WhyNot(new(parse[tektonv1.TaskSpec](t, task))); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q; want %q", task, got, want)
		}
	}
}

func splitOf(t *testing.T, spec string, attempt plan.Attempt) (*Split, error) {
	t.Helper()
	source := &compile.Source{Name: "run", Namespace: "team", Settings: config.Defaults()}
	run := &tektonv1.TaskRun{ObjectMeta: children.Meta(source, attempt, children.Metadata{}), Spec: parse[tektonv1.TaskRunSpec](t, spec)}
	return Task{Data: &agentstep.Task{}}.split(source, run, attempt)
}

func mustSplit(t *testing.T, spec string, attempt plan.Attempt) *Split {
	t.Helper()
	split, err := splitOf(t, spec, attempt)
	if err != nil {
		t.Fatal(err)
	}
	return split
}

func TestWhichCallsShareAWorker(t *testing.T) {
	const step = `{params: [{name: p, value: VALUE}], taskSpec: {steps: [{image: busybox, script: "echo $(params.p)", %s}]}}`
	for spec, shared := range map[string]bool{
		fmt.Sprintf(step, "workingDir: /$(params.p), env: [{name: P, value: $(params.p)}]"):                                              true,
		fmt.Sprintf(step, "envFrom: [{secretRef: {name: token}}]"):                                                                       true,
		fmt.Sprintf(step, "envFrom: [{secretRef: {name: $(params.p)}}]"):                                                                 false,
		fmt.Sprintf(step, "envFrom: [{configMapRef: {name: settings}}]"):                                                                 false,
		`{params: [{name: p, value: VALUE}], taskSpec: {steps: [{image: '$(params["p"])', script: x}]}}`:                                 false,
		`{params: [{name: p, value: {k: VALUE}}], taskSpec: {steps: [{image: $(params.p.k), script: x}]}}`:                               false,
		`{params: [{name: p, value: VALUE}], podTemplate: {nodeSelector: {a: $(params.p)}}, taskSpec: {steps: [{image: x, script: x}]}}`: false,
		`{workspaces: [{name: w, subPath: out, persistentVolumeClaim: {claimName: a}}], taskSpec: {steps: [{image: x, script: x}]}}`:     false,
	} {
		first := mustSplit(t, strings.ReplaceAll(spec, "VALUE", "one"), plan.Attempt{Name: "first", Path: "a"})
		later := mustSplit(t, strings.ReplaceAll(spec, "VALUE", "two"), plan.Attempt{Name: "later", Path: "b", After: "a"})
		if (first.Shape == later.Shape) != shared {
			t.Errorf("%s: want shared to be %t", spec, shared)
		}
	}
}

func TestAnotherAttemptReadsASecretAgain(t *testing.T) {
	for fields, shared := range map[string]bool{"": true, "envFrom: [{secretRef: {name: token}}]": false} {
		spec := "taskSpec: {steps: [{image: x, script: x, " + fields + "}]}"
		if (mustSplit(t, spec, plan.Attempt{}).Shape == mustSplit(t, spec, plan.Attempt{Number: 1}).Shape) != shared {
			t.Errorf("%s: want shared to be %t", spec, shared)
		}
	}
}

func TestOnlyThePodsOwnVolumesAreEmptied(t *testing.T) {
	split := mustSplit(t, `
params: [{name: volume, value: claim}]
workspaces: [{name: scratch, emptyDir: {}}, {name: top, persistentVolumeClaim: {claimName: a}}, {name: fixed, emptyDir: {}}]
taskSpec:
  workspaces: [{name: top, mountPath: /workspace/}, {name: fixed, readOnly: true}]
  volumes: [{name: empty, emptyDir: {}}, {name: claim, persistentVolumeClaim: {claimName: b}}]
  steps: [{image: x, script: x, volumeMounts: [{name: empty, mountPath: /cache}, {name: $(params.volume), mountPath: /tekton/home}]}]`, plan.Attempt{})
	if diff := cmp.Diff([]string{"/cache", "/workspace/scratch"}, split.Call.EmptyDirs); diff != "" {
		t.Error(diff)
	}
}

func TestWhatTektonWouldRefuse(t *testing.T) {
	for spec, want := range map[string]string{
		"taskSpec: {params: [{name: p}], steps: [{image: x, script: x}]}":                                                 `its Task needs param "p"`,
		"{params: [{name: p, value: [a]}], taskSpec: {params: [{name: p}], steps: [{image: x, script: x}]}}":              `param "p" is of the type array`,
		`{params: [{name: p, value: [a]}], taskSpec: {steps: [{image: x, script: "$(params.p[1])"}]}}`:                    "uses $(params.p[1]), which has no value",
		"taskSpec: {steps: [{image: x, script: echo $(params.typo)}]}":                                                    "uses $(params.typo), which has no value",
		"{params: [{name: p, value: {a: b}}], taskSpec: {params: [{name: p, properties: {c: {}}}], steps: [{image: x}]}}": `param "p" lacks the key "c"`,
	} {
		if _, err := splitOf(t, spec, plan.Attempt{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %s", spec, err, want)
		}
	}
}

func TestAParamIsReadOnceAndStepsMayBeSkipped(t *testing.T) {
	split := mustSplit(t, `
params: [{name: a, value: "$(params.b) $(results.out.path)"}, {name: b, value: two}]
podTemplate: {env: [{name: OF_POD, value: pod}]}
taskSpec:
  results: [{name: out}]
  steps:
    - {name: a, image: x, script: "echo $(basename $(params.a))", env: [{name: OF_POD, value: step}], when: [{input: $(params.b), operator: in, values: [two]}]}
    - {name: b, image: x, command: [x], workingDir: src, when: [{input: $(params.b), operator: notin, values: [two]}]}`, plan.Attempt{})
	want := []data.CallStep{{Name: "a", Script: "echo $(basename $(params.b) /tekton/results/out)"}, {Name: "b", Command: []string{"x"}, WorkingDir: "/workspace/src", Skip: true}}
	if diff := cmp.Diff(want, split.Call.Steps); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyDeclaredResultsOfTheirTypeAreTaken(t *testing.T) {
	split := mustSplit(t, "taskSpec: {results: [{name: text}, {name: list, type: array}], steps: [{image: x, script: x}]}", plan.Attempt{})
	got := split.Outcome(&data.CallResult{Results: map[string]string{"text": `["a"]`, "list": `["a"]`, "other": "x"}, Large: map[string]plan.Value{"text": {}}})
	if want := `{"list":["a"],"text":"[\"a\"]"}`; got.State != plan.Succeeded || plan.MapOf(got.Results).JSON() != want {
		t.Errorf("got %+v; want %s", got, want)
	}
	if got := split.Outcome(&data.CallResult{Results: map[string]string{"list": "a b"}}); got.State != plan.Failed || !strings.Contains(got.Message, "write a JSON array") {
		t.Errorf("text for an array gave %+v", got)
	}
}
