package offline_test

import (
	"path/filepath"
	"strings"
	"testing"

	"weft.dev/weft/internal/cli/offline"
)

const (
	release   = " -f testdata/plan/release.yaml"
	recursion = " -f testdata/plan/recursion.yaml"
)

func TestPlansMatchTheirGoldenFiles(t *testing.T) {
	for golden, args := range map[string]string{
		"release.txt":           release,
		"release-beta.txt":      release + " -p channel=beta -p targets=linux,bsd -p shards=0",
		"release.mmd":           release + " -o mermaid",
		"release.dot":           release + " -o dot",
		"release.json":          release + " -o json --items 1",
		"pipelinerun.txt":       "-f testdata/plan/pipelinerun.yaml -p regions=eu,us,ap",
		"workers.txt":           "-f testdata/plan/workers.yaml",
		"countdown.txt":         "countdown -p from=2" + recursion,
		"countdown-unknown.txt": "graph/countdown" + recursion,
	} {
		t.Run(golden, func(t *testing.T) {
			got, failed := run(offline.Plan(), "", strings.Fields(args)...)
			if failed {
				t.Fatal(got)
			}
			matchGolden(t, golden, got)
		})
	}
}

func TestPlanRefuses(t *testing.T) {
	const bareRun = `{apiVersion: tekton.dev/v1beta1, kind: CustomRun, metadata: {name: r}, spec: {customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: countdown}}}`
	for name, c := range map[string]struct{ args, stdin, want string }{
		"no files":                       {want: "name a file or a folder with -f"},
		"several, and no name":           {args: recursion, want: "name one of: graph/countdown, graph/hydra, graph/as-custom-task"},
		"an unknown param":               {args: "-p chanel=x" + release, want: `did you mean "channel"?`},
		"a param that cannot work":       {args: "-p shards=many" + release, want: `"test" would fail: forEach: to is "many"`},
		"a run that lacks a param":       {args: "-f -" + recursion, stdin: bareRun, want: `param "from" has no value`},
		"a slip in another's kind":       {args: "-f -" + release, stdin: "{apiVersion: weft.dev/v1alpha1, kind: GRAPH}", want: `did you mean "Graph"?`},
		"an invalid graph":               {args: "-f -", stdin: "apiVersion: weft.dev/v1alpha1\nkind: Graph\nmetadata: {name: g}\nspec: {task: []}", want: "stdin:4:"},
		"endless recursion":              {args: "countdown -p from=-1" + recursion, want: "deeper than max-depth (100)"},
		"recursion through custom tasks": {args: "as-custom-task" + recursion, want: "deeper than max-depth (100)"},
		"recursion that multiplies":      {args: "hydra" + recursion, want: "not shown: the plan has over 20000 steps"},
	} {
		t.Run(name, func(t *testing.T) {
			if got, failed := run(offline.Plan(), c.stdin, strings.Fields(c.args)...); !failed || !strings.Contains(got, c.want) {
				t.Errorf("got %.2000q, failed %t; want %q", got, failed, c.want)
			}
		})
	}
}

func TestEveryExampleHasAPlan(t *testing.T) {
	runs, err := filepath.Glob("../../../examples/*/run.yaml")
	if err != nil || len(runs) == 0 {
		t.Fatalf("found %q, %v", runs, err)
	}
	for _, file := range runs {
		if got, failed := run(offline.Plan(), "", "-f", file, "-f", filepath.Join(filepath.Dir(file), "graph.yaml")); failed || !strings.Contains(got, "─ 1 ") {
			t.Errorf("%s:\n%s", file, got)
		}
	}
}
