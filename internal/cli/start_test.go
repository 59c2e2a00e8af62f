package cli

import (
	"os"
	"path/filepath"
	"strings"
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

func TestStartReadsAWorkspaceFileAsAnyOther(t *testing.T) {
	folder := t.TempDir()
	for name, c := range map[string]struct {
		text, want string
		code       int
	}{
		"emoji escapes of JSON":       {`{"driver": "d", "volumeAttributes": {"a": "\ud83d\ude80"}}`, `"a": "🚀"`, 0},
		"a number where text belongs": {"driver: d\nvolumeAttributes: {size: 10}\n---\n", `"size": "10"`, 0},
		"empty":                       {"# nothing\n", "csi.yaml: is empty", 1},
		"two documents":               {"driver: a\n---\ndriver: b\n", "csi.yaml:3: this is a second document", 1},
		"a tab":                       {"driver: d\nvolumeAttributes:\n\ta: b\n", "indent with spaces, not tabs (line 3)", 1},
		"an unknown field":            {"drivr: d\n", `unknown field "drivr"`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(folder, "csi.yaml")
			check(t, os.WriteFile(file, []byte(c.text), 0o600))
			out, errOut, code := newTerminal(t, &stage{}).run("start", "--dry-run", "-o", "json", "-f", "testdata/pipelinerun.yaml", "-w", "name=keys,csiFile="+file)
			if code != c.code || !strings.Contains(out+errOut, c.want) {
				t.Errorf("got %d, want %d and %s:\n%s%s", code, c.code, c.want, out, errOut)
			}
		})
	}
}

func TestASlipInTheKindShows(t *testing.T) {
	for _, command := range []string{"start", "plan"} {
		term := newTerminal(t, &stage{})
		term.in = "{apiVersion: tekton.dev/v1, kind: pipelinerun, metadata: {name: ci}}"
		if _, errOut, code := term.run(command, "-f", "-"); code != 1 || !strings.Contains(errOut, `they hold pipelinerun "ci" (tekton.dev/v1)`) {
			t.Errorf("%s gave %d and %s", command, code, errOut)
		}
	}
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
