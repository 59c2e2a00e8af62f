package strict_test

import (
	"strings"
	"testing"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func TestDecode(t *testing.T) {
	for _, c := range []struct{ name, spec, want string }{
		{"null is unset", `{tasks: null, parallelism: null}`, ""},
		{"every fault is listed, with its task", `{paralelism: 1, tasks: [{name: a}, {name: b, retries: two}]}`,
			`spec.paralelism: unknown field "paralelism"; did you mean "parallelism"?` + "\n" +
				`task "b", spec.tasks[1].retries: got "two"; write a whole number`},
		{"a field like no other", `timeouts: {pipeline: 1h}`, `spec.timeouts.pipeline: unknown field "pipeline"; use one of: finally, tasks`},
		{"a number in quotes", `parallelism: "2"`, `spec.parallelism: got "2"; write a whole number, with no quotes around it`},
		{"a bare no", `params: [{name: no}]`,
			`spec.params[0].name: got the boolean false where text belongs; YAML reads a bare y, n, yes, no, on or off as one, so put it in quotes`},
		{"a number in a map of text", `podTemplate: {nodeSelector: {rack: 7}}`, `spec.podTemplate.nodeSelector.rack: got the number 7 where text belongs; put it in quotes`},
		{"one value for a list", `tasks: [{name: a, runAfter: b}]`, `task "a", spec.tasks[0].runAfter: got "b"; write a list`},
		{"a name for a mapping", `tasks: [{name: a, taskRef: echo}]`, `task "a", spec.tasks[0].taskRef: got "echo"; write a mapping of fields`},
		{"an embedded Task is read in any case, as Tekton reads it", `tasks: [{name: a, taskSpec: {steps: [{workingdir: /src}]}}]`, ""},
		{"the rest is not, since the schema would drop it", `tasks: [{name: a, runafter: [b]}]`,
			`task "a", spec.tasks[0].runafter: unknown field "runafter"; did you mean "runAfter"?`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := strict.Decode(compiletest.JSON(t, c.spec), &v1alpha1.GraphSpec{}).String(); got != c.want {
				t.Errorf("\n got %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestManyProblemsAreCounted(t *testing.T) {
	spec := compiletest.JSON(t, "tasks: ["+strings.Repeat("1,", 13)+"]")
	lines := strings.Split(strict.Decode(spec, &v1alpha1.GraphSpec{}).String(), "\n")
	if len(lines) != 11 || lines[10] != "and 3 more" {
		t.Errorf("got %q; want ten problems and a count", lines)
	}
}

func TestOneDocument(t *testing.T) {
	for _, c := range []struct{ name, text, want, wantErr string }{
		{name: "markers and comments", text: "# plan\n---\na: 1\n---\n", want: `{"a":1}`},
		{name: "only a comment", text: "# nothing changed\n"},
		{name: "aliases and merges", text: "a: &a {x: 1}\nb: {<<: *a, z: 2}", want: `{"a":{"x":1},"b":{"x":1,"z":2}}`},
		{name: "YAML 1.1, as kubectl reads it", text: `[no, "no", 2020-02-19]`, want: `[false,"no","2020-02-19"]`},
		{name: "JSON's numbers", text: `[1.10, 123456789012345678901]`, want: `[1.10,123456789012345678901]`},
		{name: "a bare tag", text: "! 0", want: `"0"`},
		{name: "after an empty document", text: "---\n---\na: 1", want: `{"a":1}`},
		{name: "a key twice", text: "a: 1\na: 2", wantErr: `key "a" already set`},
		{name: "cut short", text: `{"tasks": [{"name": "a"`, wantErr: "write JSON or YAML"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := strict.OneDocument(c.text, 1000)
			if string(got) != c.want || (err != nil) != (c.wantErr != "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
				t.Errorf("got %s, %v; want %s%s", got, err, c.want, c.wantErr)
			}
		})
	}
}
