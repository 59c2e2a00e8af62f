package limits_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weft.dev/weft/internal/cli"
)

// ofFile runs a command of the CLI that needs no cluster, with FILE for a file that holds the text, and a run on standard input.
func ofFile(command, text string) func(*testing.T) string {
	const run = `{apiVersion: tekton.dev/v1beta1, kind: CustomRun, spec: {customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: g}}}`
	return func(t *testing.T) string {
		t.Helper()
		file := filepath.Join(t.TempDir(), "input.yaml")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		args := strings.Fields(command)
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], "FILE", file)
		}
		var out strings.Builder
		if code := cli.Main(t.Context(), args, strings.NewReader(run), &out, &out); code != 1 {
			t.Errorf("the exit code is %d", code)
		}
		return out.String()
	}
}

// smallBomb is a document of a few hundred bytes that expands to just under the limit.
var smallBomb = "---\napiVersion: v1\nkind: ConfigMap\na0: &a0 " + strings.Repeat("x", 200) + "\n" +
	numbered(4, "a%[2]d: &a%[2]d ["+strings.Repeat("*a%[1]d,", 10)+"]\n")

var fileRefusals = []refusal{
	{"validate list bomb", "3 MiB", ofFile("validate -f FILE", listBomb)},
	{"validate merge bomb", "3 MiB", ofFile("validate -f FILE", mergeBomb)},
	{"validate self merge", "3 MiB", ofFile("validate -f FILE", selfMerge)},
	{"validate many bombs", "3 MiB", ofFile("validate -f FILE", strings.Repeat("---\n"+listBomb, 1000))},
	{"validate many small bombs", "aliases add over 3 MiB", ofFile("validate -f FILE", strings.Repeat(smallBomb, 1000))},
	{"validate deep", "depth", ofFile("validate -f FILE", nested(400_000))},
	{"plan text bomb", "3 MiB", ofFile("plan -f FILE", textBomb)},
	{"convert list bomb", "3 MiB", ofFile("convert -f FILE", listBomb)},
	{"start IR bomb", "3 MiB", ofFile("start --dry-run -f FILE", "pipelineInfo: {name: bomb}\n"+listBomb)},
	{"claim file text bomb", "3 MiB", ofFile("start --dry-run -f - -w name=w,volumeClaimTemplateFile=FILE", textBomb)},
	{"CSI file list bomb", "3 MiB", ofFile("start --dry-run -f - -w name=w,csiFile=FILE", listBomb)},
}
