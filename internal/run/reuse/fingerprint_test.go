package reuse_test

import (
	"slices"
	"strings"
	"testing"
)

// library has each kind of object that a task can name. Each of them holds the text OLD once, for a test to edit.
var library = map[string]string{
	"settings": `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {level: OLD, other: same}}`,
	"token":    `{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {token: OLD}}`,
	"action":   `{apiVersion: tekton.dev/v1beta1, kind: StepAction, metadata: {name: action}, spec: {params: [{name: map, default: settings}], image: "tool:1", script: OLD, env: [{name: A, valueFrom: {configMapKeyRef: {name: "$(params.map)", key: level}}}]}}`,
	"task":     `{apiVersion: tekton.dev/v1, kind: Task, metadata: {name: task}, spec: {description: OLD, params: [{name: map, default: none}], steps: [{ref: {name: action}, params: [{name: map, value: "$(params.map)"}]}]}}`,
	"pipeline": `{apiVersion: tekton.dev/v1, kind: Pipeline, metadata: {name: pipeline}, spec: {description: OLD, params: [{name: p, default: settings}], tasks: [{name: t, taskRef: {name: task}, params: [{name: map, value: "$(params.p)"}]}]}}`,
	"graph":    `{apiVersion: weft.dev/v1alpha1, kind: Graph, metadata: {name: graph}, spec: {description: OLD, tasks: [{name: p, pipelineRef: {name: pipeline}}, {name: again, graphRef: {name: graph}}]}}`,
}

func step(fields string) string {
	return `taskSpec: {steps: [{image: "tool:1", script: work, ` + fields + `}]}`
}

func TestTheFingerprintSeesThroughNames(t *testing.T) {
	const (
		pipeline, graph = `pipelineRef: {name: pipeline}`, `taskRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: graph}`
		settings        = "the content of ConfigMap settings changed"
	)
	key := func(name string) string {
		return `env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: ` + name + `}}}]`
	}
	for _, c := range []struct{ name, body, edited, why string }{
		{"a StepAction", `taskSpec: {steps: [{ref: {name: action}}]}`, "action", "the definition of StepAction action changed"},
		{"its ConfigMap", `taskSpec: {steps: [{ref: {name: action}}]}`, "settings", settings},
		{"a Pipeline", pipeline, "pipeline", "the definition of Pipeline pipeline changed"},
		{"its Task", pipeline, "task", "the definition of Task task changed"},
		{"a ConfigMap that its params name", pipeline, "settings", settings},
		{"a recursive Graph", graph, "graph", "the definition of Graph graph changed"},
		{"what that names", graph, "action", "the definition of StepAction action changed"},
		{"the cluster resolver", `taskRef: {resolver: cluster, params: [{name: kind, value: task}, {name: name, value: task}, {name: namespace, value: team}]}`, "task", "of Task task changed"},
		{"envFrom", step(`envFrom: [{configMapRef: {name: settings}}]`), "settings", settings},
		{"a key", step(key("level")), "settings", settings},
		{"but not another key", step(key("other")), "settings", ""},
		{"a volume", `taskSpec: {volumes: [{name: v, projected: {sources: [{configMap: {name: settings}}]}}], steps: [{image: "tool:1", script: work}]}`, "settings", settings},
		{"the pod template", `podTemplate: {` + key("level") + `}, ` + plain, "settings", settings},
		{"never a Secret", step(`envFrom: [{secretRef: {name: token}}]`), "token", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, r := newWorld(t), request{graph: tasks(`{name: first, `+c.body+`}`, failing), failing: "last"}
			for _, manifest := range library {
				w.apply(manifest)
			}
			w.expect(r, "first last")
			r.resume = "run1"
			if trusted := w.expect(r, "last").Find("first").Trusted; len(trusted) > 0 {
				t.Errorf("it took %q on trust", trusted)
			}
			if w.apply(strings.Replace(library[c.edited], "OLD", "NEW", 1)); c.why == "" {
				w.expect(r, "last")
				return
			}
			w.expect(r, "first last", "first: "+c.why)
			r.ignore = "first"
			w.expect(r, "last")
		})
	}
}

func TestWhatCannotBeVouchedFor(t *testing.T) {
	git := func(revision string) string {
		return `taskRef: {resolver: git, params: [{name: revision, value: ` + revision + `}]}`
	}
	image := func(fields string) string { return `taskSpec: {steps: [{` + fields + `}]}` }
	for _, c := range []struct{ name, body, unknown string }{
		{"a branch", git("main"), "the definition that the git resolver fetches"},
		{"no tag", image(`image: "registry.example:5000/tool", script: work`), "the digest of image registry.example:5000/tool"},
		{"latest", image(`image: "tool:latest", script: work`), "the digest of image tool:latest"},
		{"unless it is never pulled again", image(`image: "tool:latest", imagePullPolicy: IfNotPresent, script: work`), ""},
		{"a tag that is always pulled", image(`image: "tool:1", imagePullPolicy: Always, script: work`), "the digest of image tool:1"},
		{"an entrypoint, which Tekton looks up", image(`image: "tool:1"`), "the digest of image tool:1"},
		{"a digest", image(`image: "tool@sha256:0a", imagePullPolicy: Always`), ""},
		{"a sidecar", `taskSpec: {sidecars: [{image: db}], steps: [{image: "tool:1", script: work}]}`, "the digest of image db"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, r := newWorld(t), request{graph: tasks(`{name: first, `+c.body+`}`, failing), failing: "last"}
			w.run(r)
			r.resume = "run1"
			if trusted := w.expect(r, "last").Find("first").Trusted; strings.Join(trusted, "") != c.unknown || w.lookUps > 0 {
				t.Errorf("a resume took %q on trust after %d look-ups, want %q and none", trusted, w.lookUps, c.unknown)
			}
			cached := request{graph: tasks(`{name: first, cache: {}, ` + c.body + `}`)}
			w.run(cached)
			if again := w.run(cached); slices.Contains(again.ran, "first") != (c.unknown != "") || !strings.Contains(again.Find("first").NotReused, c.unknown) {
				t.Errorf("the cache gave:\n%s\nwant a miss only for %q", again.whys(), c.unknown)
			}
		})
	}
}
