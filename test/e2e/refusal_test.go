package e2e

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/test/harness"
)

// Each has a sound task too, which must not start.
var badGraphs = []struct {
	name, tasks string
	mentions    []string
}{{
	name: "cycle",
	tasks: `
- {name: hen, taskRef: {name: instant}, runAfter: [egg]}
- {name: egg, taskRef: {name: instant}, runAfter: [hen]}`,
	mentions: []string{"wait for each other", "hen", "egg", "remove a runAfter"},
}, {
	name:     "unknown task",
	tasks:    `- {name: test, taskRef: {name: instant}, runAfter: [biuld]}`,
	mentions: []string{`task "test"`, "spec.tasks[1].runAfter", `unknown task "biuld"`, `did you mean "build"?`},
}, {
	name:     "unknown param",
	tasks:    `- {name: test, taskRef: {name: instant}, params: [{name: value, value: $(params.revison)}]}`,
	mentions: []string{`task "test"`, "spec.tasks[1].params[0].value", `unknown param "revison"`, `did you mean "revision"?`},
}, {
	name:     "unknown result",
	tasks:    `- {name: test, taskRef: {name: instant}, params: [{name: value, value: $(tasks.build.results.digets)}]}`,
	mentions: []string{`task "test"`, "spec.tasks[1].params[0].value", `no result "digets"`, `did you mean "digest"?`},
}, {
	name:     "misspelt field",
	tasks:    `- {name: test, taskRef: {name: instant}, foreach: {items: [a]}}`,
	mentions: []string{`task "test"`, "spec.tasks[1].foreach", `did you mean "forEach"?`},
}, {
	name:     "bare n as a name",
	tasks:    `- {name: test, taskRef: {name: instant}, params: [{name: n, value: "1"}]}`,
	mentions: []string{`task "test"`, "spec.tasks[1].params[0].name", "quote"},
}}

const soundGraph = onKwok + `
params: [{name: revision, default: main}]
tasks:
- name: build
  taskSpec:
    results: [{name: digest}]
    steps: [{name: work, image: busybox, command: ["true"]}]
`

// refusal gives the webhook's account of what is wrong with a Graph.
func refusal(t *testing.T, ns *harness.Namespace, name, spec string) string {
	t.Helper()
	_, err := ns.TryApply(graph(name, spec))
	if err == nil {
		t.Fatal("the Graph was accepted")
	}
	_, problems, found := strings.Cut(err.Error(), " is invalid: ")
	if !found || !strings.Contains(err.Error(), "webhook.weft.dev") {
		t.Fatalf("want the webhook's refusal, got: %v", err)
	}
	return problems
}

func TestBadGraphIsRefused(t *testing.T) {
	shared := setUp(t)
	sound := shared.Apply(graph("sound", soundGraph))[0]
	for _, tc := range badGraphs {
		t.Run(tc.name, func(t *testing.T) {
			ns, spec := shared.For(t), soundGraph+tc.tasks
			problems := refusal(t, ns, "bad", spec)
			expectMentions(t, problems, tc.mentions...)

			expectEqual(t, "refusal of an update", refusal(t, ns, "sound", spec), problems)
			stored, err := ns.Weft.WeftV1alpha1().Graphs(ns.Name).Get(t.Context(), "sound", metav1.GetOptions{})
			ns.Check(err)
			expectEqual(t, "generation after a refused update", stored.Generation, sound.GetGeneration())

			run := strings.ReplaceAll(tc.name, " ", "-")
			ns.Apply(customRun(run, "customSpec:\n  apiVersion: weft.dev/v1alpha1\n  kind: Graph\n  spec:"+indent(4, spec)))
			expectFailure(t, &ns.FinishedCustomRun(run).Status, "ValidationFailed", problems)
			expectAttempts(t, ns.Children(run), nil)
		})
	}
}

func TestRefusedChildFailsItsTaskWithoutRetries(t *testing.T) {
	ns := setUp(t)
	// A retry would wait out the back-off, and so the test's patience.
	run := ns.FinishedCustomRun(startGraph(ns, onKwok+`
workspaces: [{name: shared}]
tasks:
  - name: build
    taskRef: {name: instant}
    workspaces: [{name: shared}, {name: shared}]
    retries: 3
    retryPolicy: {backoff: 1h}`, "workspaces: [{name: shared, emptyDir: {}}]"))
	expectFailure(t, &run.Status, "ChildRefused", `task "build"`, "workspaces")
	expectAttempts(t, ns.Children(run.Name), nil)
}
