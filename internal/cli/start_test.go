package cli

import (
	"os"
	"testing"
)

func TestStartDrafts(t *testing.T) {
	term := newTerminal(t, &stage{})
	graph, err := os.ReadFile("testdata/graph.yaml")
	check(t, err)
	term.in = string(graph)
	const start = "start --dry-run -f - "
	term.expectGolden("start",
		start+"-p date=a,b=c -p tables=orders,users -p db=host:db,port:5432 -s loader -l team=data --timeout 1h --prefix-name nightly "+
			"-w name=a,claimName=data,subPath=in -w name=b,emptyDir= -w name=c,secret=keys,item=id=ssh/id -w name=d,volumeClaimTemplateFile=testdata/claim.yaml",
		`start --dry-run -f testdata/pipelinerun.yaml -p tables=["a,b","c"] -p date=today -s loader --timeout 5m -o json`,
		start,
		start+"-p dat=today",
		start+"-p date",
		start+"-p date=today -p db=host",
		start+"-p date=today -w name=a",
		start+"-p date=today -w claimName=data",
		start+"-p date=today -w name=a,claim=data",
		start+"other",
		"start -f testdata/etl.yaml -f testdata/release.yaml",
		"start nightly",
		"start nightly --kind Job",
		"start",
	)
}

func TestStartRefusesWhatIsSureToFail(t *testing.T) {
	const head = "apiVersion: weft.dev/v1alpha1\nkind: Graph\nmetadata: {name: g}\nspec:\n"
	for name, c := range map[string]struct{ spec, want string }{
		"an invalid spec":      {"  tasks:\n  - {name: a, runAfter: [b], wait: {duration: 1s}}", `stdin:6: Graph g, task "a", spec.tasks[0].runAfter[0]: unknown task "b"`},
		"an unbound workspace": {"  workspaces: [{name: data}]\n  tasks: [{name: a, wait: {duration: 1s}}]", `workspace "data" is not optional`},
	} {
		t.Run(name, func(t *testing.T) {
			term := newTerminal(t, &stage{})
			term.in = head + c.spec
			term.expectError(c.want, "start", "-f", "-")
		})
	}
	t.Run("but not a param that only the run declares", func(t *testing.T) {
		term := newTerminal(t, &stage{})
		term.in = head + "  tasks: [{name: a, wait: {duration: $(params.pause)}}]"
		if _, errOut, code := term.run("start", "-f", "-", "-p", "pause=1s", "--dry-run"); code != 0 {
			t.Error(errOut)
		}
	})
}
