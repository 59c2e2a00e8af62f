package offline_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"weft.dev/weft/internal/cli/offline"
)

func object(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

// asPowerShell saves text as its redirection does.
func asPowerShell(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestReadGivesEachObjectWithItsLine(t *testing.T) {
	two := "# first\n" + object("a") + "---\n---\n" + object("b") + "---\n# nothing\n"
	for name, c := range map[string]struct{ text, want string }{
		"several documents": {two, "a:2 b:8"},
		"BOM and CRLF":      {"\ufeff" + strings.ReplaceAll(two, "\n", "\r\n"), "a:2 b:8"},
		"UTF-16":            {asPowerShell(two), "a:2 b:8"},
		"a List": {`apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}`, "a:4 b:5"},
		"an empty List":        {"apiVersion: v1\nkind: List\nitems: []", ""},
		"JSON with tabs":       {"\n{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"ConfigMap\",\n\t\"metadata\": {\"name\": \"a\"}\n}", "a:2"},
		"JSON's emoji escapes": {`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "\ud83d\ude80"}}`, "🚀:1"},
	} {
		t.Run(name, func(t *testing.T) {
			documents, err := offline.Read([]string{"-"}, strings.NewReader(c.text))
			var got []string
			for _, d := range documents {
				got = append(got, fmt.Sprintf("%s:%d", d.Object.GetName(), d.Line))
			}
			if err != nil || strings.Join(got, " ") != c.want {
				t.Errorf("got %q, %v; want %s", got, err, c.want)
			}
		})
	}
}

func TestReadKeepsValuesAsKubectlReadsThem(t *testing.T) {
	for name, c := range map[string]struct{ data, want string }{
		"YAML 1.1":                    {` [no, "no", 2020-02-19, 9007199254740993]`, `[false,"no","2020-02-19",9007199254740993]`},
		"a merge with an override":    {"\n  - &a {x: 1, z: 1}\n  - {<<: *a, z: 2}", `[{"x":1,"z":1},{"x":1,"z":2}]`},
		"a folded script":             {" >\n  one\n    indented\n\n  two\n", `"one\n  indented\n\ntwo\n"`},
		"a script after a blank line": {" |\n\n  one\n  \ttwo\n", `"\none\n\ttwo\n"`},
		"no value in braces":          {" {a: , b: 1}", `{"a":null,"b":1}`},
	} {
		t.Run(name, func(t *testing.T) {
			documents, err := offline.Read([]string{"-"}, strings.NewReader(object("a")+"data:"+c.data))
			if err != nil {
				t.Fatal(err)
			}
			if got, err := json.Marshal(documents[0].Object.Object["data"]); err != nil || string(got) != c.want {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
		})
	}
}

func TestReadNamesTheCause(t *testing.T) {
	bomb := object("a") + "l0: &l0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("l%d: &l%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*l%d,", i-1), 10))
	}
	for name, c := range map[string]struct{ text, want string }{
		"a tab":               {"apiVersion: v1\nmetadata:\n\tname: a\n", "indent with spaces, not tabs (line 3)"},
		"a no-break space":    {"apiVersion:\u00a0v1\nkind: ConfigMap\n", "no-break space with a plain one (line 1)"},
		"a fence":             {"```yaml\n" + object("a") + "```\n", "stdin:1: found character that cannot start any token; remove the Markdown fence"},
		"[*] in braces":       {object("a") + "data: {a: $(params.x[*])}\n", "put a reference that has brackets in quotes (line 5)"},
		"? in braces":         {object("a") + "data: {a: Ready?}\n", "put text that has a ? in quotes (line 5)"},
		"no --- between two":  {"---\n" + object("a") + "---\n" + object("b") + object("c"), `stdin:11: mapping key "apiVersion" already defined at line 7`},
		"no kind":             {object("a") + "---\napiVersion: v1\n", "stdin:6: this is not a Kubernetes object"},
		"an alias bomb":       {bomb, "stdin:1: the document, with its aliases expanded, is over 3 MiB"},
		"an alias for itself": {object("a") + "data: &a [*a]\n", "is over 3 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := offline.Read([]string{"-"}, strings.NewReader(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %s", err, c.want)
			}
		})
	}
}

func TestReadWalksFolders(t *testing.T) {
	folder := writeFiles(t, map[string]string{
		".tekton/a.yaml": object("a"), ".tekton/deep/er/b.YML": object("b"), ".tekton/.git/c.yaml": object("c"),
		".tekton/values.yaml": "replicas: 2", ".tekton/list.json": "[1]", ".tekton/README.md": "```",
	})
	documents, err := offline.Read([]string{filepath.Join(folder, ".tekton"), filepath.Join(folder, ".tekton", "a.yaml")}, nil)
	var got []string
	for _, d := range documents {
		got = append(got, d.Object.GetName())
	}
	if want := []string{"a", "b"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
