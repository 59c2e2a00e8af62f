package launcher_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"weft.dev/weft/internal/core/plan"
)

const everyInput = `
inputs:
  parameters:
    text: 'say "hi" {{$.pipeline_root}}'
    count: 3
    list: [1, a<b]
    construct: '{"Concat": ["a", "b"]}'
    depth: 6
  defaulted: [depth]
  types: {absent: STRING}
  artifacts:
    data: [{name: data, uri: "s3://b/d", type: {schemaTitle: system.Dataset}, metadata: {rows: 2}}]
    kept: [{name: kept, uri: "gs://b/k", type: {schemaTitle: system.Model}, metadata: {_kfp_workspace: true}}]
    empty: []
outputs:
  parameters: {total: STRING}
  artifacts: {model: {type: {schemaTitle: system.Model}}}
context: {jobName: Nightly, jobResourceName: nightly-x, jobUUID: run-uid, taskName: train, root: /root, created: "2026-03-01T09:00:00Z"}
`

func TestArguments(t *testing.T) {
	const data = `{"metadata":{"rows":2},"name":"data","type":{"schemaTitle":"system.Dataset"},"uri":"s3://b/d"}`
	const model = `{"metadata":{},"name":"model","type":{"schemaTitle":"system.Model"},"uri":"BASE/model"}`
	for name, test := range map[string]struct{ written, want []string }{
		"parameters": {
			[]string{"{{$.inputs.parameters['text']}}", "-n={{$.inputs.parameters['count']}}", "{{$.inputs.parameters['list']}}", "{{$.inputs.parameters['rate']}}"},
			[]string{`say "hi" {{$.pipeline_root}}`, "-n=3", `[1,"a<b"]`, "0.0000001"},
		},
		"absent artifacts are empty": {
			[]string{"{{$.inputs.artifacts['empty'].path}}", "{{$.inputs.artifacts['empty']}}"},
			[]string{"", "[]"},
		},
		"input artifacts": {
			[]string{
				"{{$.inputs.artifacts['data']}}", "{{$.inputs.artifacts['data'].uri}}", "{{$.inputs.artifacts['data'].path}}",
				"{{$.inputs.artifacts['data'].metadata}}", "{{$.inputs.artifacts['data'].metadata['rows']}}", "{{$.inputs.artifacts['kept'].path}}",
			},
			[]string{"[" + data + "]", "s3://b/d", "/s3/b/d", `{"rows":2}`, "2", "/kfp-workspace/.artifacts/gcs/b/k"},
		},
		"outputs": {
			[]string{
				"{{$.outputs.artifacts['model']}}", "{{$.outputs.artifacts['model'].path}}", "{{$.outputs.artifacts['model'].metadata}}",
				"{{$.outputs.parameters['total'].output_file}}", "{{$.outputs.output_file}}",
			},
			[]string{"[" + model + "]", "BASE/model", "{}", "SHARED/outputs/total", "BASE/output_metadata.json"},
		},
		"the run and the task": {
			[]string{
				"{{$.pipeline_job_name}} {{$.pipeline_job_resource_name}} {{$.pipeline_job_uuid}} {{$.pipeline_job_create_time_utc}}",
				"{{$.pipeline_task_name}} {{$.pipeline_task_uuid}} {{$.pipeline_root}} {{$.workspace_path}}",
			},
			[]string{"Nightly nightly-x run-uid 2026-03-01T09:00:00Z", "train uid-1 /root /kfp-workspace"},
		},
		"other text stays": {
			[]string{"{{$.pipeline_google_cloud_project_id}}", "{{$.inputs.parameters['undeclared']}}", `{"Concat": [], "other": 1}`, "$(HOME) $1"},
			[]string{"{{$.pipeline_google_cloud_project_id}}", "{{$.inputs.parameters['undeclared']}}", `{"Concat": [], "other": 1}`, "$(HOME) $1"},
		},
		"Concat": {
			[]string{`{"Concat": ["-t=", "{{$.inputs.parameters['text']}}", {"IfPresent": {"InputName": "count", "Then": [",", "n"]}}]}`},
			[]string{`-t=say "hi" {{$.pipeline_root}},n`},
		},
		"IfPresent": {
			[]string{
				`{"IfPresent": {"InputName": "data", "Then": ["--data", {"Concat": ["@", "{{$.inputs.artifacts['data'].uri}}"]}]}}`,
				`{"IfPresent": {"InputName": "absent", "Then": ["--absent"]}}`,
				`{"IfPresent": {"InputName": "empty", "Then": "some", "Else": "none"}}`,
			},
			[]string{"--data", "@s3://b/d", "none"},
		},
		"a default is not present, and is the value all the same": {
			[]string{`{"IfPresent": {"InputName": "depth", "Then": "passed", "Else": "not passed"}}`, "{{$.inputs.parameters['depth']}}"},
			[]string{"not passed", "6"},
		},
		"a value is never a construct": {[]string{"{{$.inputs.parameters['construct']}}"}, []string{`{"Concat": ["a", "b"]}`}},
	} {
		t.Run(name, func(t *testing.T) {
			in := instruction(t, everyInput)
			in.Inputs.Parameters["rate"] = plan.Value{Kind: plan.Literal, Text: "1e-07"}
			in.Command = append([]string{"sh", "-c", `: >"$0"; printf '%s\n' "$@"`, "{{$.outputs.parameters['total'].output_file}}"}, test.written...)
			got := strings.Split(strings.TrimSuffix(install(t, in).succeed().stdout, "\n"), "\n")
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestExecutorInput(t *testing.T) {
	in := instruction(t, `
command: [sh, -c, 'printf %s "$0"; echo 1 >"$1"', "{{$}}", "{{$.outputs.parameters['Output'].output_file}}"]
inputs:
  parameters: {count: 3, text: 'a "b"'}
  artifacts: {d: [{name: d, uri: /data/d, type: {schemaTitle: system.Dataset}}]}
outputs:
  parameters: {Output: NUMBER_INTEGER}
  artifacts: {m: {type: {schemaTitle: system.Metrics}}}`)
	in.Inputs.Parameters["rate"] = plan.Value{Kind: plan.Literal, Text: "3.0"}
	want, err := plan.Parse(`{
	  "inputs": {"parameterValues": {"count": 3, "rate": 3.0, "text": "a \"b\""},
	    "artifacts": {"d": {"artifacts": [{"name": "d", "uri": "/data/d", "type": {"schemaTitle": "system.Dataset"}, "metadata": {}}]}}},
	  "outputs": {"parameters": {"Output": {"outputFile": "SHARED/outputs/Output"}},
	    "artifacts": {"m": {"artifacts": [{"name": "m", "uri": "BASE/m", "type": {"schemaTitle": "system.Metrics"}, "metadata": {}}]}},
	    "outputFile": "BASE/output_metadata.json"}}`)
	check(t, err)
	if diff := cmp.Diff(want.JSON(), install(t, in).succeed().stdout); diff != "" {
		t.Error(diff)
	}
}

func TestIfPresentMayBeTheWholeCommand(t *testing.T) {
	got := install(t, instruction(t, `
command: ['{"IfPresent": {"InputName": "x", "Then": ["false"], "Else": ["printenv", "PRICE"]}}']
env: [{name: PRICE, value: "$$5 $(HOME) {{$.pipeline_task_uuid}}"}]`)).succeed().stdout
	if want := "$5 $(HOME) uid-1\n"; got != want {
		t.Errorf("the program printed %q; want %q", got, want)
	}
}
