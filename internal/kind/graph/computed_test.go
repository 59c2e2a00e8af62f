package graph_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// computing runs the text that the task "plan" writes.
func computing(text string) world {
	return world{
		Embedded: `
params: [{name: secret, default: hidden}]
workspaces: [{name: source}, {name: keys}]
tasks:
- {name: plan, taskRef: {name: echo}}
- name: run
  graphFrom: {value: $(tasks.plan.results.out), allowTasks: [ech*]}
  params: [{name: commit, value: abc}]
  workspaces: [{name: source}]`,
		Spec:   `workspaces: [{name: source, emptyDir: {}, subPath: app}, {name: keys, secret: {secretName: keys}}]`,
		Script: script{"plan": {gives(text)}},
	}
}

func TestComputedGraphs(t *testing.T) {
	const (
		yaml = `
tasks:
- {name: a, taskRef: {name: echo}, params: [{name: in, value: $(params.commit)}]}
- name: b
  taskRef: {name: echo, kind: Task}
  params: [{name: in, value: $(tasks.a.results.out)}]
`
		json = `{"tasks": [
	{"name": "a", "taskRef": {"name": "echo"}, "params": [{"name": "in", "value": "$(params.commit)"}]},
	{"name": "b", "taskRef": {"name": "echo"}, "params": [{"name": "in", "value": "$(tasks.a.results.out)"}]}
]}`
		ran     = "0s plan\n1s run/a in=abc\n2s run/b in=abc\n3s Succeeded"
		empty   = "0s plan\n1s Succeeded"
		failed  = "0s plan\n1s Failed (ValidationFailed) task \"run\" failed: "
		invalid = failed + "the computed graph is invalid: "
	)
	fromWindows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	playAll(t, []behaviour{
		{"YAML", computing(yaml), ran},
		{"JSON", computing(json), ran},
		{"YAML with a BOM and CRLF", computing(fromWindows(yaml)), ran},
		{"JSON with a BOM and CRLF", computing(fromWindows(json)), ran},
		{
			"YAML that would change an item", computing("tasks: [{name: a, taskRef: {name: echo}, forEach: {items: [3.9, 3.10]}}]"),
			invalid + `task "a", spec.tasks[0].forEach.items[1]: 3.10 is read as 3.1; quote it, or write 3.1 if that is meant`,
		},
		{"no text", computing("\n"), empty},
		{"an empty object", computing("{}"), empty},
		{"an empty list", computing("[]"), empty},
		{"no tasks", computing("tasks: []"), empty},
		{
			"JSON keeps its digits and its escapes",
			computing(`{"tasks": [{"name": "t", "taskRef": {"name": "echo"}, "forEach": {"items": [1.10, "\ud83d\ude00"]}}]}`),
			"0s plan\n1s run/t[1.10]\n1s run/t[😀]\n2s Succeeded",
		},
		{"two documents", computing("tasks: []\n---\ntasks: []"), failed + "graphFrom.value: line 2 starts a second document; write one"},
		{"a log line in place of a graph", computing("no changes"), invalid + `spec: got "no changes"; write a mapping of fields`},
		{
			"a Task that is not allowed stops the allowed one too",
			computing(`tasks: [{name: a, taskRef: {name: echo}}, {name: b, taskRef: {name: deploy}}]`),
			invalid + `task "b", spec.tasks[1].taskRef.name: Task "deploy" is not in allowTasks; use one of ech*, or add it there`,
		},
		{
			"a name that only matches before it is replaced",
			computing(`tasks: [{name: a, taskRef: {name: echo$(params.commit)}}]`),
			invalid + `task "a", spec.tasks[0].taskRef.name: Task "echo$(params.commit)" is not in allowTasks; use one of ech*, or add it there`,
		},
		{
			"a param that was not passed",
			computing(`tasks: [{name: a, taskRef: {name: echo}, params: [{name: in, value: $(params.secret)}]}]`),
			invalid + `task "a", spec.tasks[0].params[0].value: $(params.secret): unknown param "secret"; use one of: commit`,
		},
		{
			"all params, through CEL",
			computing(`tasks: [{name: a, taskRef: {name: echo}, params: [{name: in, cel: params}]}]`),
			"0s plan\n1s run/a in='{\"commit\":\"abc\"}'\n2s Succeeded",
		},
		{
			"a workspace that was not passed",
			computing(`{workspaces: [{name: keys}], tasks: [{name: a, taskRef: {name: echo}, workspaces: [{name: keys}]}]}`),
			failed + `the computed graph: workspace "keys" is not bound; bind it, or declare it optional`,
		},
		{
			"a path above the workspace that was passed",
			computing(`tasks: [{name: a, taskRef: {name: echo}, workspaces: [{name: source, subPath: ../other}]}]`),
			failed + `task "a" failed: workspace "source": subPath "../other" leaves the workspace; write a path inside it`,
		},
		{
			"a forbidden field in another case",
			computing(`tasks: [{name: a, taskRef: {name: echo}, ServiceAccountName: admin}]`),
			invalid + `task "a", spec.tasks[0].ServiceAccountName: unknown field "ServiceAccountName"; did you mean "serviceAccountName"?`,
		},
	})
}

// The fields come from the types, so one that is added later is tested as forbidden until it is listed here.
func TestComputedGraphsAreConfinedFieldByField(t *testing.T) {
	for _, level := range []struct {
		name     string
		of       reflect.Type
		template string
		allowed  []string
	}{
		{"graph", reflect.TypeFor[v1alpha1.GraphSpec](), `{%s}`,
			[]string{"description", "displayName", "params", "results", "tasks", "timeouts", "workspaces"}},
		{"task", reflect.TypeFor[v1alpha1.GraphTask](), `{"tasks": [{"name": "t", "taskRef": {"name": "echo"}, %s}]}`,
			[]string{"description", "displayName", "forEach", "inputs", "join", "largeResults", "name", "outputs", "params", "retries", "runAfter", "taskRef", "timeout", "when", "workspaces"}},
		{"taskRef", reflect.TypeFor[tektonv1.TaskRef](), `{"tasks": [{"name": "t", "taskRef": {"name": "echo", %s}}]}`, []string{"name"}},
	} {
		for _, field := range reflect.VisibleFields(level.of) {
			if field.Anonymous {
				continue
			}
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			t.Run(level.name+"."+name, func(t *testing.T) {
				trace := play(t, computing(fmt.Sprintf(level.template, fmt.Sprintf("%q: %s", name, sample(t, field.Type)))))
				refused := strings.Contains(trace.Outcome.Message, "a computed graph may not set "+name+";")
				if refused == slices.Contains(level.allowed, name) {
					t.Errorf("refused is %t; the run gave %v", refused, trace.Lines)
				}
				if refused && (len(trace.Children) > 1 || trace.Outcome.Reason != plan.ReasonInvalid) {
					t.Errorf("the refusal did not stop the graph: %v", trace.Lines)
				}
			})
		}
	}
}

// sample is JSON that sets a field of the type.
func sample(t *testing.T, of reflect.Type) string {
	t.Helper()
	for _, text := range []string{`{}`, `[{"name": "x", "value": "x"}]`, `[{}]`, `["x"]`, `1`, `"1s"`, `true`} {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.DisallowUnknownFields()
		if decoder.Decode(reflect.New(of).Interface()) == nil {
			return text
		}
	}
	t.Fatalf("no sample fits %s; add one", of)
	return ""
}
