package offline_test

import (
	"strings"
	"testing"

	"weft.dev/weft/internal/cli/offline"
)

func TestValidateGivesEveryErrorItsLine(t *testing.T) {
	for golden, args := range map[string][]string{
		"validate.txt":  {"-f", "testdata/invalid", "testdata/absent.yaml"},
		"validate.json": {"-f", "testdata/invalid/embedded.yaml", "-o", "json"},
	} {
		t.Run(golden, func(t *testing.T) {
			got, failed := run(offline.Validate(), "", args...)
			if !failed {
				t.Error("it succeeded")
			}
			matchGolden(t, golden, got)
		})
	}
}

func TestValidatePassesTheExamples(t *testing.T) {
	if got, failed := run(offline.Validate(), "", "-f", "../../../examples"); failed || !strings.HasPrefix(got, "ok: ") || strings.HasPrefix(got, "ok: 0 ") {
		t.Error(got)
	}
}

func TestValidate(t *testing.T) {
	const graph = "apiVersion: weft.dev/v1alpha1\nkind: Graph\nmetadata: {name: g}\n"
	for name, c := range map[string]struct {
		stdin, want string
		fails       bool
	}{
		"another kind is passed over": {stdin: object("a"), want: "ok: 0 Weft specs in 1 document\n"},
		"a workflow":                  {stdin: "{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: w}}", want: "warning: Weft does not run Argo's files"},
		"a variable of Argo's": {
			stdin: graph + `spec: {tasks: [{name: a, approval: {message: "{{workflow.name}}"}}]}`, want: "spec.tasks[0].approval.message: warning: {{workflow.name}} is Argo's",
		},
		"a status of Argo's": {
			stdin: graph + `spec: {tasks: [{name: a, approval: {}}, {name: b, approval: {}, when: [{cel: tasks.a.status == "Errored"}]}]}`, want: `warning: no task has the status "Errored"`,
		},
		"an item in a step of a loop's graph": {
			stdin: graph + `spec: {tasks: [{name: a, forEach: {items: [x]}, graphSpec: {tasks: [{name: b, taskSpec: {steps: [{image: busybox, script: echo $(item)}]}}]}}]}`,
			want:  `task "b", spec.tasks[0].graphSpec.tasks[0].taskSpec.steps[0].script: warning: $(item) is not replaced inside a Task`,
		},
		"an index in a step template": {
			stdin: graph + `spec: {tasks: [{name: a, forEach: {items: [x]}, taskSpec: {stepTemplate: {env: [{name: I, value: $(index)}]}, steps: [{image: busybox}]}}]}`,
			want:  `stepTemplate.env[0].value: warning: $(index) is not replaced`,
		},
		"an empty pipe": {want: "holds no Kubernetes object", fails: true},
		"a fault behind a merge is where it is written": {
			stdin: graph + "spec:\n  tasks:\n  - &a\n    name: a\n    wait: {duration: soon}\n  - <<: *a\n    name: b\n",
			want:  `stdin:8: Graph g, task "b", spec.tasks[1].wait:`, fails: true,
		},
		"an escape in a name stays text": {
			stdin: graph + `spec: {"\e[2J": 1}`, want: `spec.\x1b[2J: unknown field`, fails: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got, failed := run(offline.Validate(), c.stdin, "-f", "-"); failed != c.fails || !strings.Contains(got, c.want) {
				t.Errorf("got %q, failed %t; want %q", got, failed, c.want)
			}
		})
	}
}

func TestValidateCatchesASlipInAnotherProjectsKind(t *testing.T) {
	const passedOver = "ok: 0 Weft specs"
	for _, c := range []struct{ apiVersion, kind, want string }{
		{"custom.tekton.dev/v1alpha1", "PIPELINELOOP", `kind: unknown kind "PIPELINELOOP"; did you mean "PipelineLoop"?`},
		{"custom.tekton.dev/v1alpha1", "ExitHandlr", `did you mean "ExitHandler"?`},
		{"custom.tekton.dev/v1", "PipelineLoop", `apiVersion: is "custom.tekton.dev/v1"; write custom.tekton.dev/v1alpha1`},
		{"lifecycle.keptn.sh/v1beta1", "KeptnTaskDefiniton", `did you mean "KeptnTaskDefinition"?`},
		{"lifecycle.keptn.sh", "KeptnTaskDefinition", "write lifecycle.keptn.sh/v1\n"},
		{"cel.tekton.dev/v1alpha1", "Cel", `did you mean "CEL"?`},
		{"tekton.dev/v1", "pipeline", `did you mean "Pipeline"?`},
		{"custom.tekton.dev/v1alpha1", "TaskLoop", passedOver},
		{"lifecycle.keptn.sh/v1", "KeptnTask", passedOver},
		{"tekton.dev/v1", "Task", passedOver},
		{"example.com/v1", "PipelineLoop", passedOver},
	} {
		typed := "apiVersion: " + c.apiVersion + ", kind: " + c.kind
		for place, text := range map[string]string{
			"an object": "{" + typed + ", metadata: {name: a}}",
			"a task":    "{apiVersion: tekton.dev/v1, kind: Pipeline, metadata: {name: p}, spec: {tasks: [{name: a, taskRef: {" + typed + "}}]}}",
		} {
			t.Run(typed+" in "+place, func(t *testing.T) {
				got, failed := run(offline.Validate(), text, "-f", "-")
				if failed == (c.want == passedOver) || !strings.Contains(got, c.want) {
					t.Errorf("got %q, failed %t; want %q", got, failed, c.want)
				}
			})
		}
	}
}

func TestValidateComparesWithTheNearestTask(t *testing.T) {
	task := func(result string) string {
		return "{apiVersion: tekton.dev/v1, kind: Task, metadata: {name: build}, spec: {results: [{name: " + result + "}]}}"
	}
	const graph = `apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: g}
spec:
  tasks: [{name: a, taskRef: {name: build}}]
  results: [{name: r, value: $(tasks.a.results.image)}]`
	for name, c := range map[string]struct {
		files map[string]string
		fails bool
	}{
		"its own folder's fits":     {files: map[string]string{"a/g.yaml": graph, "a/t.yaml": task("image"), "b/t.yaml": task("jar")}},
		"its own folder's does not": {files: map[string]string{"a/g.yaml": graph, "a/t.yaml": task("jar"), "b/t.yaml": task("image")}, fails: true},
		"two others disagree":       {files: map[string]string{"a/g.yaml": graph, "b/t.yaml": task("jar"), "c/t.yaml": task("deb")}},
	} {
		t.Run(name, func(t *testing.T) {
			if got, failed := run(offline.Validate(), "", "-f", writeFiles(t, c.files)); failed != c.fails {
				t.Errorf("failed is %t: %s", failed, got)
			}
		})
	}
}
