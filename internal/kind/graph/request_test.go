package graph_test

import (
	"slices"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/agent/argument"
	"weft.dev/weft/internal/agent/data"
)

// asked returns what the agent is told in the step of the task "t". It follows a task "a", whose result is awkward text.
func asked[T any](t *testing.T, command, fields string) T {
	t.Helper()
	trace := play(t, world{
		Embedded: `{params: [{name: count, default: "3"}, {name: list, default: [x, z]}], tasks: [{name: a, taskRef: {name: echo}}, {name: t, ` + fields + `}]}`,
		Script:   script{"a": {gives("a b&c=d?\nkind: \"Secret\" $(params.count)")}},
	})
	if len(trace.Children["t"]) != 1 {
		t.Fatalf("the run went %q", trace.Lines)
	}
	steps := trace.Children["t"][0].(*tektonv1.TaskRun).Spec.TaskSpec.Steps
	request, err := argument.Decode[T](steps[slices.IndexFunc(steps, func(step tektonv1.Step) bool { return step.Name == command })].Args[1:])
	if err != nil {
		t.Fatal(err)
	}
	return request
}

func TestValuesInAManifestStayData(t *testing.T) {
	request := asked[data.ResourceRequest](t, data.CommandResource, `resource: {action: apply, manifest: {
		apiVersion: v1, kind: Thing, metadata: {name: it},
		spec: {text: $(tasks.a.results.out), count: $(params.count), replicas: {$cel: int(params.count)}, args: [first, "$(params.list[*])"]}}}`)
	const want = `{"args":["first","x","z"],"count":"3","replicas":3,"text":"a b&c=d?\nkind: \"Secret\" $(params.count)"}`
	if got := request.Manifest.Fields["spec"].JSON(); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestValuesInAURLAreEncoded(t *testing.T) {
	request := asked[data.HTTPRequest](t, data.CommandHTTP, `http: {url: "http://example.test/$(tasks.a.results.out)?q=$(tasks.a.results.out)&r=1", body: {count: {$cel: int(params.count)}}}`)
	const want = `POST http://example.test/a%20b&c=d%3F%0Akind:%20%22Secret%22%20$%28params.count%29?q=a+b%26c%3Dd%3F%0Akind%3A+%22Secret%22+%24%28params.count%29&r=1 {"count":3}`
	if got := request.Method + " " + request.URL + " " + request.Body; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestAttemptsShareAnObjectAndRoundsDoNot(t *testing.T) {
	trace := play(t, world{
		Embedded: `tasks: [{name: t, retries: 1, repeat: {until: "false", limit: 2}, resource: {action: create, manifest: {apiVersion: v1, kind: Thing, metadata: {generateName: a-}}}}]`,
		Script:   script{"t": {fails, gives("")}},
	})
	var nodes []string
	for _, child := range trace.Children["t"] {
		nodes = append(nodes, child.(*tektonv1.TaskRun).Annotations[data.NodeAnnotation])
	}
	if len(nodes) != 3 || nodes[0] != nodes[1] || nodes[1] == nodes[2] {
		t.Errorf("a failure, its retry and the next round are marked %q", nodes)
	}
}
