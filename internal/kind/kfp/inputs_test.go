package kfp_test

import (
	"strings"
	"testing"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
)

func TestRootParams(t *testing.T) {
	const root = `
		inputDefinitions: {parameters: {
			count: {parameterType: NUMBER_INTEGER, defaultValue: 3.0}, rate: {parameterType: NUMBER_DOUBLE, defaultValue: 2},
			dry: {parameterType: BOOLEAN, defaultValue: false}, sizes: {parameterType: LIST, isOptional: true},
			opts: {parameterType: STRUCT, isOptional: true}, mode: {parameterType: STRING, literals: [fast, "007"]}}},
		dag: {tasks: {a: {componentRef: {name: work}, inputs: {parameters: {
			count: {componentInputParameter: count}, rate: {componentInputParameter: rate}, dry: {componentInputParameter: dry},
			sizes: {componentInputParameter: sizes}, opts: {componentInputParameter: opts}, mode: {componentInputParameter: mode}}}}}}`
	const artifact = `inputDefinitions: {artifacts: {data: {artifactType: {schemaTitle: system.Dataset}}}},
		dag: {tasks: {a: {componentRef: {name: work}, inputs: {artifacts: {data: {componentInputArtifact: data}}}}}}`
	const fast, refused = `{name: mode, value: fast}, `, "0s Failed (ValidationFailed) the embedded KFPPipeline: "
	playAll(t, []scenario{
		{name: "defaults", root: root, params: fast, want: `
			0s a count=3 dry=false mode="fast" rate=2.0
			1s Succeeded`},
		{name: "text is read as each type", root: root, params: `{name: mode, value: "007"}, {name: count, value: "9007199254740993"},
			{name: rate, value: "1e-3"}, {name: dry, value: "True"}, {name: sizes, value: '[1, "a"]'}, {name: opts, value: '{"k": null}'}`, want: `
			0s a count=9007199254740993 dry=true mode="007" opts={"k":null} rate=1e-3 sizes=[1,"a"]
			1s Succeeded`},
		{name: "Tekton's arrays and objects, and null", root: root, params: fast + `{name: sizes, value: [a, b]}, {name: opts, value: {k: v}}, {name: count, value: "null"}`, want: `
			0s a count=3 dry=false mode="fast" opts={"k":"v"} rate=2.0 sizes=["a","b"]
			1s Succeeded`},
		{name: "missing", root: root, want: refused + `input "mode" has no value; pass one, or give it a default`},
		{name: "misspelt", root: root, params: `{name: cont, value: "1"}`, want: refused + `param "cont" is not an input of the pipeline; did you mean "count"?`},
		{name: "wrong type", root: root, params: fast + `{name: count, value: many}`, want: refused + `input "count": "many" is not a NUMBER_INTEGER; pass one`},
		{name: "not a literal", root: root, params: `{name: mode, value: slow}`, want: refused + `input "mode": "slow" is not allowed; pass one of ["fast","007"]`},
		{name: "an artifact", root: artifact, params: `{name: data, value: /kfp-artifacts/d}`, want: `
			0s a data=[/kfp-artifacts/d]
			1s Succeeded`},
		{name: "an artifact with no URI", root: artifact, params: `{name: data, value: ""}`, want: refused + `input "data" has no value; pass one, or give it a default`},
	})
}

func TestTaskInputs(t *testing.T) {
	const components = `typed: {executorLabel: shell, inputDefinitions: {parameters: {
		text: {parameterType: STRING, isOptional: true}, count: {parameterType: NUMBER_INTEGER, defaultValue: 7, isOptional: true}}}}`
	taking := func(component, inputs string) string {
		return `dag: {tasks: {a: {componentRef: {name: give}}, b: {taskInfo: {name: Step B}, componentRef: {name: ` + component + `}, inputs: {parameters: {` + inputs + `}}}}}`
	}
	selecting := taking("work", `in: {`+from("a")+`, parameterExpressionSelector: 'parseJson(string_value)["k"]'}`)
	formatting := taking("work", `x: {`+from("a")+`}, in: {runtimeValue: {constant: {deep: ["{{$.inputs.parameters['x']}}+{{$.inputs.parameters['x']}}"]}}}`)
	const failed, selector = "0s a\n" + `1s Failed (Failed) task "b": `, `input "in": selector parseJson(string_value)["k"]: `
	playAll(t, []scenario{
		{name: "a string takes anything", components: components, root: taking("typed", `text: {`+from("a")+`}`), script: script{"a": gives(`[1.0, true]`)}, want: `
			0s a
			1s b count=7 text="[1,true]"
			2s Succeeded`},
		{name: "a number does not take text", components: components, root: taking("typed", `count: {`+from("a")+`}`), script: script{"a": gives(`"3"`)},
			want: failed + `input "count": "3" is not a NUMBER_INTEGER; pass one`},
		{name: "a step cannot give a preview's stand-in", components: components, root: taking("typed", `count: {`+from("a")+`}`), script: script{"a": gives(`"\ufffc"`)},
			want: failed + "input \"count\": \"\ufffc\" is not a NUMBER_INTEGER; pass one"},
		{name: "a spilled value is left to the launcher", components: components, root: taking("typed", `count: {`+from("a")+`}`), script: script{"a": spills}, want: `
			0s a
			1s b count={"weft.dev/spilled":"/base/.spilled/parameter-out.json"}
			2s Succeeded`},
		{name: "a missing output", root: taking("work", `in: {`+from("a")+`}`), want: `
			0s a
			1s skip b (UpstreamDidNotSucceed) a did not succeed
			1s Failed (Failed) task "a": it ended without its output "out"`},
		{name: "selector on a struct", root: selecting, script: script{"a": gives(`{"k": [1, 2.5]}`)}, want: "0s a\n1s b in=[1,2.5]\n2s Succeeded"},
		{name: "selector on JSON text", root: selecting, script: script{"a": gives(`"{\"k\": \"v\"}"`)}, want: "0s a\n1s b in=\"v\"\n2s Succeeded"},
		{name: "selector gives null", root: selecting, script: script{"a": gives(`{"k": null}`)}, want: "0s a\n1s b\n2s Succeeded"},
		{name: "selector misses", root: selecting, script: script{"a": gives(`{}`)}, want: failed + selector + "no such key: k"},
		{name: "selector on a spilled value", root: selecting, script: script{"a": spills}, want: failed + selector + tooLarge},
		{name: "selector cannot make a marker", root: selecting, script: script{"a": gives(`"{\"k\": {\"weft.dev/spilled\": \"/f\"}}"`)},
			want: failed + selector + "its JSON holds the key that marks a spilled value; rename that key"},
		{name: "f-string at any depth", root: formatting, script: script{"a": gives(`3.0`)}, want: `
			0s a
			1s b in={"deep":["3+3"]} x=3.0
			2s Succeeded`},
		{name: "an output is not expanded", root: formatting, script: script{"a": gives(`"{{$.pipeline_job_name}}"`)}, want: `
			0s a
			1s b in={"deep":["{{$.pipeline_job_name}}+{{$.pipeline_job_name}}"]} x="{{$.pipeline_job_name}}"
			2s Succeeded`},
		{name: "f-string over the limit", root: formatting, script: script{"a": gives(`"` + strings.Repeat("x", 160) + `"`)}, world: with(func(s *config.Settings) { s.MaxValueBytes = 300 }),
			want: "0s a\n" + `1s Failed (LimitExceeded) task "b": input "in": its placeholders give more bytes than max-value-bytes (300); pass large data as an artifact`},
		{name: "an absent input in an f-string", root: `inputDefinitions: {parameters: {suffix: {parameterType: STRING, isOptional: true}}},
			dag: {tasks: {b: {componentRef: {name: work}, inputs: {parameters: {pipelinechannel--suffix: {componentInputParameter: suffix},
				in: {runtimeValue: {constant: "models/{{$.inputs.parameters['pipelinechannel--suffix']}}"}}}}}}}`,
			want: `0s Failed (Failed) task "b": input "in": its text needs "suffix", which has no value; pass one, or give it a default`},
		{name: "an IfPresent learns what was not passed", executors: `testing: {container: {image: busybox, command: ['{"IfPresent": {"InputName": "x", "Then": "y"}}']}}`,
			components: `testing: {executorLabel: testing, inputDefinitions: {parameters: {
				first: {parameterType: STRING, defaultValue: a, isOptional: true}, second: {parameterType: STRING, defaultValue: a, isOptional: true}}}}`,
			root: `dag: {tasks: {b: {componentRef: {name: testing}, inputs: {parameters: {first: {runtimeValue: {constant: a}}}}}}}`,
			want: `0s b first="a" second="a" defaulted=[second]` + "\n1s Succeeded"},
		{name: "a null output in an f-string", root: formatting, script: script{"a": {{Outcome: plan.Succeed(map[string]plan.Value{"out": {Kind: plan.Literal, Text: "null"}})}}},
			want: failed + `input "in": its text needs "x", which has no value; pass one, or give it a default`},
		{name: "a placeholder for no input of the task is text", root: `dag: {tasks: {b: {componentRef: {name: work},
			inputs: {parameters: {in: {runtimeValue: {constant: "{{$.inputs.parameters['other']}}"}}}}}}}`,
			want: "0s b in=\"{{$.inputs.parameters['other']}}\"\n1s Succeeded"},
		{name: "the run's placeholders", root: `dag: {tasks: {b: {taskInfo: {name: Step B}, componentRef: {name: work}, inputs: {parameters: {in: {runtimeValue: {constant:
			"{{$.pipeline_job_name}} {{$.pipeline_job_uuid}} {{$.pipeline_task_name}} {{$.pipeline_job_create_time_utc}} {{$.pipeline_google_cloud_location}}"}}}}}}}`, want: `
			0s b in="run run-uid b 2030-01-01T00:00:00Z {{$.pipeline_google_cloud_location}}"
			1s Succeeded`},
	})
}

func TestRootResults(t *testing.T) {
	parameter, artifacts := returning("a", `a: {componentRef: {name: give}}`), returningArtifacts("a", `a: {componentRef: {name: make}}`)
	const ran = "0s a\n1s Succeeded\nout: "
	playAll(t, []scenario{
		{name: "a string is bare", root: parameter, script: script{"a": gives(`"a \"b\""`)}, want: ran + `a "b"`},
		{name: "a struct is JSON", root: parameter, script: script{"a": gives(`{"b": 1e3, "a": true}`)}, want: ran + `{"a":true,"b":1000}`},
		{name: "a spilled parameter", root: parameter, script: script{"a": spills}, want: "0s a\n1s Succeeded"},
		{name: "an artifact", script: script{"a": makes("/m")}, want: ran + "/m/out", root: `outputDefinitions: {artifacts: {out: {}}},
			dag: {tasks: {a: {componentRef: {name: make}}}, outputs: {artifacts: {out: {artifactSelectors: [{producerSubtask: a, outputArtifactKey: out}]}}}}`},
		{name: "a list of one artifact", root: artifacts, script: script{"a": makes("/m")}, want: ran + `["/m/out"]`},
		{name: "a spilled list of artifacts", root: artifacts, script: script{"a": spillsArtifacts}, want: "0s a\n1s Succeeded"},
	})
}
