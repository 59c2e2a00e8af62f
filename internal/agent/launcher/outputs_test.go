package launcher_test

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/launcher"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/plan"
)

func TestOutputParametersHaveTheirTypes(t *testing.T) {
	for name, test := range map[string]struct {
		declared       kfpvalue.Type
		file, returned string
		want, failure  string
	}{
		"a string keeps its newline": {declared: kfpvalue.String, file: " 1\n", want: `" 1\n"`},
		"an integer is trimmed":      {declared: kfpvalue.Integer, file: " 42\n", want: "42"},
		"leading zeros":              {declared: kfpvalue.Integer, file: "007", want: "7"},
		"a long integer is exact":    {declared: kfpvalue.Integer, returned: "9007199254740993", want: "9007199254740993"},
		"a whole double":             {declared: kfpvalue.Integer, returned: "3.0", want: "3"},
		"a double stays a float":     {declared: kfpvalue.Double, file: "3", want: "3.0"},
		"Python's True":              {declared: kfpvalue.Boolean, file: "True\n", want: "true"},
		"a list":                     {declared: kfpvalue.List, file: `[1, "a"]`, want: `[1,"a"]`},
		"a struct":                   {declared: kfpvalue.Struct, returned: `{"a": "NaN \" NaN", "b": NaN}`, want: `{"a":"NaN \" NaN","b":"NaN"}`},
		"a return value wins":        {declared: kfpvalue.String, file: "file", returned: `"returned"`, want: `"returned"`},
		"a fraction":                 {declared: kfpvalue.Integer, file: "1.5", failure: `"out": 1.5 is not a NUMBER_INTEGER`},
		"a word":                     {declared: kfpvalue.Double, file: "many", failure: `"many" is not a NUMBER_DOUBLE`},
		"a list for a struct":        {declared: kfpvalue.Struct, returned: "[]", failure: "[] is not a STRUCT"},
		"binary":                     {declared: kfpvalue.String, file: `\0377`, failure: "not UTF-8"},
		"missing":                    {declared: kfpvalue.String, failure: "neither returned it nor wrote SHARED/outputs/out"},
		"a broken output file":       {declared: kfpvalue.String, returned: "{", failure: "executor output file"},
	} {
		t.Run(name, func(t *testing.T) {
			ended := install(t, protocol.Instruction{
				Command: []string{
					"sh", "-ec", `[ -z "$1" ] || printf %b "$1" >"$2"; [ -z "$3" ] || printf '{"parameterValues": {"out": %s}}' "$3" >"$4"`, "sh",
					test.file, "{{$.outputs.parameters['out'].output_file}}", test.returned, "{{$.outputs.output_file}}",
				},
				Outputs: protocol.Outputs{Parameters: map[string]kfpvalue.Type{"out": test.declared}},
			}).run()
			got := ended.Parameters["out"].JSON()
			if got != cmp.Or(test.want, `""`) || !strings.Contains(ended.failure, test.failure) {
				t.Errorf("got %s and failure %q; want %s and %q", got, ended.failure, test.want, test.failure)
			}
		})
	}
}

func TestTheOutputFileMayUseProtobufsFieldNames(t *testing.T) {
	ended := install(t, protocol.Instruction{
		Command: []string{"sh", "-c", `echo '{"parameter_values": {"out": 1}}' >"$0"`, "{{$.outputs.output_file}}"},
		Outputs: protocol.Outputs{Parameters: map[string]kfpvalue.Type{"out": kfpvalue.Integer}},
	}).succeed()
	expectText(t, "the output", ended.Parameters["out"].Text, "1")
}

func TestReportedArtifacts(t *testing.T) {
	a := install(t, instruction(t, `
command:
  - sh
  - -ec
  - |
    umask 077
    mkdir -p private/sub && echo weights >private/real && ln -s ../real private/sub/link
    echo secret >"$1"
    echo '{"artifacts": {
      "model": {"artifacts": [{"uri": "", "custom_path": "private", "metadata": {"loss": -Infinity}}]},
      "moved": {"artifacts": [{"uri": "https://models.example/1"}]},
      "shards": {"artifacts": [{"name": "a", "uri": "/a"}, {"name": "b", "uri": "/b"}]},
      "undeclared": {"artifacts": [{"uri": "/c"}]}}}' >"$0"
  - "{{$.outputs.output_file}}"
  - "{{$.outputs.artifacts['plain'].path}}"
outputs:
  artifacts: {model: {}, moved: {}, plain: {}, shards: {isList: true}}`))
	got := strings.NewReplacer(a.Base(), "BASE", `"type":{"schemaTitle":""},`, "").Replace(plan.MapOf(a.succeed().Artifacts).JSON())
	want := `{"model":[{"metadata":{"loss":"-Infinity"},"name":"model","uri":"BASE/model"}],` +
		`"moved":[{"metadata":{},"name":"moved","uri":"https://models.example/1"}],` +
		`"plain":[{"metadata":{},"name":"plain","uri":"BASE/plain"}],` +
		`"shards":[{"metadata":{},"name":"a","uri":"/a"},{"metadata":{},"name":"b","uri":"/b"}]}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if content, err := os.ReadFile(a.Base() + "/model/sub/link"); string(content) != "weights\n" {
		t.Errorf("the custom_path's copy holds %q: %v", content, err)
	}
	for path, want := range map[string]os.FileMode{a.Base() + "/plain": 0o644, a.Directory: 0o777} {
		info, err := os.Stat(path)
		check(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v; a task of another user needs %v", path, info.Mode(), want)
		}
	}
}

func TestSpilledOutputsReachAConsumer(t *testing.T) {
	producer := install(t, instruction(t, `
command:
  - sh
  - -ec
  - |
    echo "[$(seq -s, 2000)]" >"$0"
    echo '{"parameterValues": {"small": 1}, "artifacts": {
      "metrics": {"artifacts": [{"metadata": {"curve": '"$(cat "$0")"'}}]},
      "shards": {"artifacts": ['"$(seq -s, -f '{"uri": "/shard-%g"}' 200)"']}}}' >"$1"
  - "{{$.outputs.parameters['large'].output_file}}"
  - "{{$.outputs.output_file}}"
outputs:
  parameters: {large: LIST, small: NUMBER_INTEGER}
  artifacts: {metrics: {}, shards: {isList: true}}`))
	produced := producer.succeed()
	large, metrics, shards := produced.Parameters["large"], produced.Artifacts["metrics"], produced.Artifacts["shards"]
	if !protocol.IsSpilled(large) || !protocol.IsSpilled(metrics.Items[0].Fields["metadata"]) || !protocol.IsSpilled(shards.Items[0]) ||
		produced.Parameters["small"].Text != "1" {
		t.Fatalf("want all but the small parameter and one URI spilled, got %+v", produced.Result)
	}

	consumer := protocol.Instruction{Command: []string{"printf", "%s", "{{$}}"}, Inputs: protocol.Inputs{
		Parameters: map[string]plan.Value{"text": large, "collected": plan.ListOf([]plan.Value{large, plan.Int(0)})},
		Types:      map[string]kfpvalue.Type{"text": kfpvalue.String, "collected": kfpvalue.List},
		Artifacts:  map[string]plan.Value{"all": plan.ListOf([]plan.Value{shards.Items[0], metrics.Items[0]})},
	}}
	given, err := plan.Parse(install(t, consumer).succeed().stdout)
	check(t, err)
	parameters := given.Fields["inputs"].Fields["parameterValues"].Fields
	if text := parameters["text"].Text; !strings.HasSuffix(text, ",1999,2000]") || parameters["collected"].JSON() != "["+text+",0]" {
		t.Errorf("the parameters are %.200s", plan.MapOf(parameters))
	}
	all := given.Fields["inputs"].Fields["artifacts"].Fields["all"].Fields["artifacts"].Items
	if len(all) != 201 || all[199].Fields["uri"].Text != "/shard-200" || len(all[200].Fields["metadata"].Fields["curve"].Items) != 2000 {
		t.Errorf("the %d artifacts are %.200s", len(all), plan.ListOf(all))
	}

	consumer.Inputs.Types["text"] = kfpvalue.Struct
	if failure := install(t, consumer).run().failure; !strings.Contains(failure, "is not a STRUCT") {
		t.Errorf("a spilled value of another type gave %q", failure)
	}
	check(t, os.RemoveAll(producer.Base()))
	if failure := install(t, consumer).run().failure; !strings.Contains(failure, "cannot be read from artifact storage") {
		t.Errorf("a spilled value that is gone gave %q", failure)
	}
}

func TestDataThatLooksSpilledStaysData(t *testing.T) {
	const data = `{"weft.dev/spilled":"/other.json"}`
	produced := install(t, protocol.Instruction{
		Command: []string{
			"sh", "-c", `echo "$0" >"$1"`,
			`{"parameterValues": {"p": ` + data + `}, "artifacts": {"a": {"artifacts": [{"metadata": ` + data + `}]}}}`, "{{$.outputs.output_file}}",
		},
		Outputs: protocol.Outputs{Parameters: map[string]kfpvalue.Type{"p": kfpvalue.Struct}, Artifacts: map[string]protocol.Channel{"a": {}}},
	}).succeed()
	got := install(t, protocol.Instruction{
		Command: []string{"printf", "%s", "{{$.inputs.parameters['p']}}{{$.inputs.artifacts['a'].metadata}}"},
		Inputs:  protocol.Inputs{Parameters: produced.Parameters, Artifacts: produced.Artifacts},
	}).succeed().stdout
	if got != data+data {
		t.Errorf("the consumer got %s", got)
	}
}

func TestImportCopiesToTheWorkspace(t *testing.T) {
	source := filepath.Join(t.TempDir(), "data.csv")
	check(t, os.WriteFile(source, []byte("a,b"), 0o600))
	a := install(t, instruction(t, "{import: {name: artifact, uri: "+source+"}, outputs: {artifacts: {artifact: {}}}}"))
	pod := launcher.Pod{SharedDir: a.shared, ResultFile: filepath.Join(a.shared, "result"), Root: t.TempDir()}
	check(t, pod.Run())
	text, err := os.ReadFile(pod.ResultFile)
	check(t, err)
	result, err := protocol.ParseResult(string(text), a.Outputs)
	check(t, err)
	imported, err := protocol.ArtifactsOf(result.Artifacts["artifact"])
	check(t, err)
	path := imported[0].Path()
	if content, err := os.ReadFile(pod.Root + path); string(content) != "a,b" || path != "/kfp-workspace/.artifacts"+source {
		t.Errorf("%s holds %q: %v", path, content, err)
	}
}

func TestASecondImportDropsWhatItsSourceLost(t *testing.T) {
	source, root := t.TempDir(), t.TempDir()
	for _, name := range []string{"bad", "good"} {
		check(t, os.WriteFile(filepath.Join(source, name), nil, 0o600))
		a := install(t, instruction(t, "{import: {name: artifact, uri: "+source+"}, outputs: {artifacts: {artifact: {}}}}"))
		check(t, launcher.Pod{SharedDir: a.shared, ResultFile: filepath.Join(a.shared, "result"), Root: root}.Run())
		check(t, os.Remove(filepath.Join(source, name)))
	}
	if left, err := os.ReadDir(root + "/kfp-workspace/.artifacts" + source); err != nil || len(left) != 1 || left[0].Name() != "good" {
		t.Errorf("the workspace has %v: %v", left, err)
	}
}

func TestFilesThatNoStepWouldUploadAreRefused(t *testing.T) {
	a := install(t, instruction(t, `
command: [sh, -c, 'echo ''{"artifacts": {"m": {"artifacts": [{"uri": "s3://b/m", "custom_path": "''"$0"''"}]}}}'' >"$0"', "{{$.outputs.output_file}}"]
outputs: {artifacts: {m: {}}}`))
	err := launcher.Pod{SharedDir: a.shared, ResultFile: filepath.Join(a.shared, "result"), Root: t.TempDir()}.Run()
	if err == nil || !strings.Contains(err.Error(), "wrote files for s3://b/m") {
		t.Errorf("got %v", err)
	}
}
