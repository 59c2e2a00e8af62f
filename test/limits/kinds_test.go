package limits_test

import (
	"fmt"
	"strings"
	"testing"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/keptn"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/internal/kind/kfptekton/anysequencer"
	"weft.dev/weft/internal/kind/kfptekton/celtask"
	"weft.dev/weft/internal/kind/kfptekton/pipelineloop"
	"weft.dev/weft/internal/kind/managedjob"
	"weft.dev/weft/internal/trigger"
)

func ofRun(compiler compile.Compiler, embedded, params string) func(*testing.T) string {
	return func(t *testing.T) string {
		t.Helper()
		return failure(t, compiler, world{Embedded: embedded, Spec: "params: [" + params + "]"})
	}
}

const (
	loopBody = "pipelineSpec: {tasks: [{name: work, taskRef: {name: work}}]}\n"
	listLoop = loopBody + "iterateParam: item\niterateParamStringSeparator: separator\n"
)

// ofPipeline runs IR whose root has the given tasks. The component "work" has the input "in" and the output "out".
func ofPipeline(tasks, components string, result plan.Value) func(*testing.T) string {
	return func(t *testing.T) string {
		t.Helper()
		written := plan.Text(`{"base": "/out", "parameters": {"out": ` + result.JSON() + `}}`)
		return failure(t, kfp.Compile, world{
			Configure: func(s *config.Settings) { s.LauncherImage = "launcher" },
			Script:    map[string][]compiletest.Child{"step": {{Outcome: plan.Succeed(map[string]plan.Value{protocol.ResultName: written})}}},
			Embedded: `
pipelineSpec:
  schemaVersion: 2.1.0
  pipelineInfo: {name: large}
  deploymentSpec: {executors: {work: {container: {image: busybox, command: ["true"]}}}}
  root: {dag: {tasks: {` + tasks + `}}}
  components:
    work:
      executorLabel: work
      inputDefinitions: {parameters: {in: {parameterType: STRING, isOptional: true}}}
      outputDefinitions: {parameters: {out: {parameterType: LIST}}}
` + components,
		})
	}
}

// chainOfDAGs has the components c0 to c<depth>, each with the given tasks of the next.
func chainOfDAGs(depth int, tasks string) string {
	return numbered(depth, "    c%[1]d: {dag: {tasks: {"+tasks+"}}}\n") + fmt.Sprintf("    c%d: {dag: {tasks: {t: {componentRef: {name: work}}}}}\n", depth)
}

const (
	callsChain = "t: {componentRef: {name: c0}}"
	callsNext  = "{componentRef: {name: c%[2]d}}"
	stepTask   = "step: {componentRef: {name: work}},"
)

func repeatedPlaceholder(t *testing.T) string {
	t.Helper()
	return ofPipeline(`t: {componentRef: {name: work}, inputs: {parameters: {
    large: {runtimeValue: {constant: `+strings.Repeat("x", 500_000)+`}},
    in: {runtimeValue: {constant: "`+strings.Repeat("{{$.inputs.parameters['large']}}", 10_000)+`"}}}}}`, "", plan.Value{})(t)
}

func deepOutput(t *testing.T) string {
	t.Helper()
	// JSON's decoder takes this, but not inside a journal's line.
	deep, err := plan.Parse(nested(9997))
	if err != nil {
		t.Fatal(err)
	}
	return ofPipeline(stepTask, "", deep)(t)
}

func chainOfFunctions(t *testing.T) string {
	t.Helper()
	library := map[string]string{}
	for i := range 1000 {
		library[fmt.Sprint("KeptnTaskDefinition/f", i)] = fmt.Sprintf("deno: {functionRef: {name: f%d}}", i+1)
	}
	return failure(t, keptn.Compile, world{Spec: "customRef: {name: f0}", Library: library})
}

func manySchedules(*testing.T) string {
	schedules := strings.Repeat(`{"cron": "* * * * *"},`, 50_000) + "{}"
	return trigger.Check("many", []byte(`{"run": {"ref": {"kind": "Graph", "name": "g"}}, "triggers": {"schedules": [`+schedules+`]}}`)).String()
}

var kindRefusals = []refusal{
	{"PipelineLoop range", "loop-iteration-limit (10000)", ofRun(pipelineloop.Compile, loopBody+"iterateNumeric: item",
		`{name: from, value: "-9223372036854775808"}, {name: to, value: "9223372036854775807"}`)},
	{"PipelineLoop separator", "loop-iteration-limit (10000)", ofRun(pipelineloop.Compile, listLoop,
		`{name: separator, value: x}, {name: item, value: `+strings.Repeat("x", 1500_000)+`}`)},
	{"PipelineLoop JSON", "loop-iteration-limit (10000)", ofRun(pipelineloop.Compile, listLoop, `{name: item, value: "[0`+strings.Repeat(",0", 750_000)+`]"}`)},
	{"CEL task", "max-cel-cost (2000000)", ofRun(celtask.Compile, "", `{name: a, value: "lists.range(9999).map(i, lists.range(9999))"}`)},
	{"AnySequencer tasks", "more than 1000 tasks", ofRun(anysequencer.Compile, "", `{name: taskList, value: "`+numbered(150_000, "t%[1]d,")+`"}`)},
	{"ManagedJob retries", "from 0 to 100", ofRun(managedjob.Compile, "{retries: 2000000000, groups: [{name: g, jobs: [{name: j, image: busybox}]}]}", "")},
	{"Keptn functions", "max-depth (100)", chainOfFunctions},
	{"KFP DAGs that multiply", "max-nodes (110000)", ofPipeline(callsChain, chainOfDAGs(80, "a: "+callsNext+", b: "+callsNext), plan.Value{})},
	{"KFP DAGs that nest", "max-depth (100)", ofPipeline(callsChain, chainOfDAGs(2000, "a: "+callsNext), plan.Value{})},
	{"KFP loop", "max-nodes (110000)", ofPipeline(
		`t: {componentRef: {name: work}, parameterIterator: {itemInput: in, items: {raw: "[0`+strings.Repeat(",0", 500_000)+`]"}}}`, "", plan.Value{})},
	{"KFP placeholders", "max-value-bytes (1048576)", repeatedPlaceholder},
	{"KFP deep output", "deeper than 1000", deepOutput},
	{"RunConfiguration schedules", "at most 100", manySchedules},
}
