package graph_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"weft.dev/weft/internal/core/plan"
)

const withSidecar = `{steps: [{image: busybox, script: x}], sidecars: [{name: db, image: db}]}`

func TestATaskThatAsksForWorkersAndCannotHaveThemIsRefused(t *testing.T) {
	for fields, want := range map[string]string{
		`taskSpec: ` + withSidecar:                                             `it has the sidecar "db"`,
		`taskRef: {name: sidecar}`:                                             `it has the sidecar "db"`,
		`taskRef: {name: "$(params.task)"}`:                                    `it has the sidecar "db"`,
		`taskRef: {name: files}, cluster: {name: edge}`:                        "it runs on another cluster",
		`taskRef: {resolver: hub}`:                                             "a resolver fetches its Task",
		`wait: {duration: 1s}`:                                                 "it runs no Task",
		`taskRef: {name: files}, inputs: [{workspace: data, url: "s3://b/x"}]`: "has a url",
	} {
		w := world{Embedded: "params: [{name: task, default: sidecar}]\ntasks: [{name: a, workers: 2, " + fields + "}]", Library: library{"Task/files": filesTask, "Task/sidecar": withSidecar}}
		if trace := play(t, w); trace.Outcome.Reason != plan.ReasonInvalid || !strings.Contains(trace.Outcome.Message, want) || len(trace.Children) > 0 {
			t.Errorf("%s gave %q; want %s", fields, trace.Lines, want)
		}
	}
}

func TestWhichPoolATaskIsIn(t *testing.T) {
	trace := play(t, world{Library: library{"Task/files": filesTask, "Task/sidecar": withSidecar}, Embedded: `
workers: 4
tasks:
  - {name: inherits, taskRef: {name: files}}
  - {name: own, workers: 2, taskRef: {name: files}, forEach: {items: [a]}}
  - {name: out, workers: 0, taskRef: {name: files}}
  - {name: sidecar, taskRef: {name: sidecar}}
  - {name: nested, forEach: {items: [a]}, graphSpec: {workers: 3, tasks: [{name: in, taskRef: {name: files}}]}}
  - {name: overrides, workers: 0, graphSpec: {workers: 3, tasks: [{name: in, taskRef: {name: files}}]}}
finally: [{name: last, taskRef: {name: files}}]`})
	want := map[string]string{"inherits": "4 of ", "last": "4 of ", "own[a]": "2 of own", "nested[a]/in": "3 of nested"}
	if diff := cmp.Diff(want, trace.Pools); diff != "" || len(trace.Children) != 7 {
		t.Errorf("%s%q", diff, trace.Lines)
	}
}
