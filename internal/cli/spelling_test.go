package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var fileCommands = []string{"validate -f -", "plan -f -", "start --dry-run -o json -f -"}

func expectOfEachReader(t *testing.T, file, refusal string) {
	t.Helper()
	for _, command := range fileCommands {
		term := newTerminal(t, &stage{})
		term.in = file
		out, errOut, code := term.run(strings.Fields(command)...)
		if (code != 0) != (refusal != "") || !strings.Contains(out+errOut, refusal) {
			t.Errorf("%s gave %d, want %q:\n%s%s", command, code, refusal, out, errOut)
		}
	}
}

func graphWithItems(items string) string {
	return "apiVersion: weft.dev/v1alpha1\nkind: Graph\nmetadata: {name: g}\nspec:\n  tasks:\n  - name: t\n    wait: {duration: 1s}\n    forEach: {items: [" + items + "]}\n"
}

func TestAnItemThatYAMLWouldChangeIsRefused(t *testing.T) {
	for written, read := range map[string]string{
		"3.10": "3.1", "1.0": "1", "010": "8", "0x1F": "31", "1e3": "1000", "1_000": "1000", "+49": "49",
		"no": "false", "On": "true", "y": "true", "True": "true", "~": "null", "NULL": "null",
		"12345678901234567890": "12345678901234567000",
	} {
		t.Run(written, func(t *testing.T) {
			expectOfEachReader(t, graphWithItems("a, "+written), `stdin:8: Graph g, task "t", spec.tasks[0].forEach.items[1]: `+written+" is read as "+read+"; quote it")

			term := newTerminal(t, &stage{})
			term.in = graphWithItems(`"` + written + `"`)
			if out, errOut, _ := term.run("start", "--dry-run", "-o", "json", "-f", "-"); !strings.Contains(out, `"`+written+`"`) {
				t.Errorf("in quotes, it is not sent as written:\n%s%s", out, errOut)
			}
		})
	}
}

func TestSpellingIsJudgedWhereverItMatters(t *testing.T) {
	const (
		graph = "apiVersion: weft.dev/v1alpha1\nkind: Graph\nmetadata: {name: g}\nspec:\n"
		tasks = "  tasks: [{name: t, wait: {duration: 1s}}]\n"
		json  = `{"apiVersion": "weft.dev/v1alpha1", "kind": "Graph", "metadata": {"name": "g"}, "spec": {"description": "TEXT",
			"tasks": [{"name": "t", "wait": {"duration": "1s"}, "forEach": {"items": [3.10]}}]}}`
	)
	for name, c := range map[string]struct{ file, refusal string }{
		"what keeps its text": {graphWithItems("3.9, 10, -1, true, se, 2030-01-31, 1:30, 9007199254740993, null"), ""},
		"a default":           {graph + "  params: [{name: python, default: 3.10}]\n" + tasks, "spec.params[0].default: 3.10 is read as 3.1"},
		"no default":          {graph + "  description: ~\n" + tasks, ""},
		"a field of an item":  {graphWithItems("{country: no}"), "items[0].country: no is read as false"},
		"a key of an item":    {graphWithItems("{x: 1, y: 2}"), "the key y is read as a boolean or a number, and loses its name; quote it"},
		"behind an alias":     {graphWithItems("&v 3.10, *v"), "items[0]: 3.10 is read as 3.1"},
		"behind a merge":      {graphWithItems("{<<: {v: 3.10}}"), "items[0].v: 3.10 is read as 3.1"},
		"overridden":          {graphWithItems("{<<: {v: 3.10}, v: 4}"), ""},
		"a count in octal":    {graph + "  parallelism: 010\n" + tasks, "spec.parallelism: 010 is read as 8; quote it if it is text, or leave out the leading zero"},
		"a boolean":           {graph + "  workspaces: [{name: w, optional: yes}]\n" + tasks, ""},
		"a file's mode":       {graph + "  podTemplate: {volumes: [{name: v, secret: {secretName: s, defaultMode: 0400}}]}\n" + tasks, ""},
		"a quantity":          {graph + "  tasks: [{name: t, taskRef: {name: a}, computeResources: {requests: {cpu: 0.50}}}]\n", ""},
		"JSON":                {json, "3.10 is read as 3.1"},
		"JSON with an emoji":  {strings.Replace(json, "TEXT", `\ud83d\ude80`, 1), "3.10 is read as 3.1"},

		"the SDK's own numbers":  {edited(t, sdkJob, "[64.0,", "[1e-5, 1.5e-07, 100000000000000000000, 64.0,"), ""},
		"a default for the SDK":  {edited(t, sdkJob, "1e-05", "3.10"), "pipelineSpec.root.inputDefinitions.parameters.rate.defaultValue: 3.10 is read as 3.1"},
		"within a job's list":    {edited(t, sdkJob, "64.0", "12345678901234567890"), "runtimeConfig.parameterValues.layers[0]: 12345678901234567890 is read as"},
		"a job's double":         {edited(t, sdkJob, `"epochs": 3.0`, `"epochs": 3, "rate": 0.10`), ""},
		"a job's count in octal": {edited(t, sdkJob, "3.0", "010"), "runtimeConfig.parameterValues.epochs: 010 is read as 8"},
	} {
		t.Run(name, func(t *testing.T) { expectOfEachReader(t, c.file, c.refusal) })
	}
}

func TestAJobsTextInputKeepsItsSpelling(t *testing.T) {
	for _, written := range []string{"3.10", "010", "no", "12345678901234567890"} {
		term := newTerminal(t, &stage{})
		term.in = strings.Replace(edited(t, sdkJob, "NUMBER_INTEGER", "STRING"), "3.0", written, 1)
		if out, errOut, _ := term.run("start", "--dry-run", "-o", "json", "-f", "-"); !strings.Contains(out, `"value": "`+written+`"`) {
			t.Errorf("%s is not sent as written:\n%s%s", written, out, errOut)
		}
	}
}

func TestStartsFlagsNeitherHideNorMakeAMisreading(t *testing.T) {
	const run = `apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: r}
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: g}
  workspaces: [{name: w, emptyDir: {}}]
  params: [{name: python, value: VALUE}]`
	flags := strings.Fields("start --dry-run -f - -p more=1 --prefix-name other -w name=w,claimName=data")
	term := newTerminal(t, &stage{})
	term.in = strings.Replace(run, "VALUE", "3.10", 1)
	term.expectError("stdin:7: CustomRun other-, spec.params[0].value: 3.10 is read as 3.1", flags...)
	term.in = strings.Replace(run, "VALUE", "3.9", 1)
	if _, errOut, code := term.run(flags...); code != 0 {
		t.Error(errOut)
	}
}

func TestAWorkspaceFileIsNotMisread(t *testing.T) {
	file := filepath.Join(t.TempDir(), "csi.yaml")
	check(t, os.WriteFile(file, []byte("driver: d\nreadOnly: yes\nvolumeAttributes: {version: 4.10}\n"), 0o600))
	_, errOut, code := newTerminal(t, &stage{}).run("start", "--dry-run", "-f", "testdata/pipelinerun.yaml", "-w", "name=keys,csiFile="+file)
	if want := "csi.yaml:3: volumeAttributes.version: 4.10 is read as 4.1; quote it"; code != 1 || !strings.Contains(errOut, want) {
		t.Errorf("got %d and %s; want %s", code, errOut, want)
	}
}
