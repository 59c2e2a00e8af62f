package kfp_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/internal/kind/kfp/executor"
)

type script = map[string][]compiletest.Child

// scenario is a pipeline, a run of it, and what that does. Beside its own components it has
// work, which declares nothing; give, with the parameter out; and make, with the artifact out.
type scenario struct {
	name string
	// root, components and executors are the entries of YAML maps in flow style.
	root, components, executors string
	// spec is further entries of the KFPPipeline's spec, and params the run's.
	spec, params string
	world        compiletest.World
	script       script
	want         string
}

func (s scenario) definition() string {
	return `{pipelineSpec: {schemaVersion: 2.1.0, pipelineInfo: {name: test}, root: {` + s.root + `},
		components: {
			work: {executorLabel: shell},
			give: {executorLabel: shell, outputDefinitions: {parameters: {out: {parameterType: STRING}}}},
			make: {executorLabel: shell, outputDefinitions: {artifacts: {out: {artifactType: {schemaTitle: system.Model}}}}},
			` + s.components + `},
		deploymentSpec: {executors: {shell: {container: {image: busybox, command: [sh]}}, ` + s.executors + `}}}, ` + s.spec + `}`
}

func untabbed(text string) string { return strings.ReplaceAll(text, "\t", " ") }

func playAll(t *testing.T, scenarios []scenario) {
	t.Helper()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			world := s.world
			world.Embedded, world.Spec, world.Script = untabbed(s.definition()), untabbed("{params: ["+s.params+"]}"), s.script
			trace := compiletest.Play(t, kfp.Compile, world)
			for i, line := range trace.Lines {
				if _, path, _ := strings.Cut(line, " "); len(trace.Children[path]) > 0 {
					trace.Lines[i] += inputsOf(t, trace.Children[path][0])
				}
			}
			trace.Expect(t, s.want)
		})
	}
}

// inputsOf shows what a child's launcher is given: parameters as JSON, and artifacts as their URIs.
func inputsOf(t *testing.T, child plan.Object) (text string) {
	t.Helper()
	run, isTaskRun := child.(*tektonv1.TaskRun)
	if !isTaskRun {
		return ""
	}
	in, err := protocol.Decode(run.Spec.TaskSpec.Steps[0].Command[4:])
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range slices.Sorted(maps.Keys(in.Inputs.Parameters)) {
		text += fmt.Sprintf(" %s=%s", name, in.Inputs.Parameters[name].JSON())
	}
	if len(in.Inputs.Defaulted) > 0 {
		text += fmt.Sprintf(" defaulted=%v", in.Inputs.Defaulted)
	}
	for _, name := range slices.Sorted(maps.Keys(in.Inputs.Artifacts)) {
		var uris []string
		for _, artifact := range in.Inputs.Artifacts[name].Items {
			uris = append(uris, cmp.Or(artifact.Fields["uri"].Text, "spilled"))
		}
		text += fmt.Sprintf(" %s=%v", name, uris)
	}
	return text
}

func reports(result string) []compiletest.Child {
	return []compiletest.Child{{Outcome: plan.Succeed(map[string]plan.Value{protocol.ResultName: plan.Text(result)})}}
}

// gives is a success whose parameter out is this JSON.
func gives(value string) []compiletest.Child {
	return reports(`{"base": "/base", "parameters": {"out": ` + value + `}}`)
}

// makes is a success whose artifact is <base>/out.
func makes(base string) []compiletest.Child {
	return reports(`{"base": "` + base + `", "artifacts": {"out": [{}]}}`)
}

var (
	fails           = []compiletest.Child{compiletest.Fails(plan.ReasonFailed)}
	spills          = reports(`{"base": "/base"}`)
	spillsArtifacts = reports(`{"base": "/base", "artifacts": {"out": null}}`)
)

func with(change func(*config.Settings)) compiletest.World {
	return compiletest.World{Configure: change}
}

// from is an input that takes a sibling's parameter out.
func from(task string) string {
	return "taskOutputParameter: {producerTask: " + task + ", outputParameterKey: out}"
}

// artifactFrom is an input that takes a sibling's artifact out.
func artifactFrom(task string) string {
	return "taskOutputArtifact: {producerTask: " + task + ", outputArtifactKey: out}"
}

// returning is a component whose output out is that of one of its tasks.
func returning(task, tasks string) string {
	return `outputDefinitions: {parameters: {out: {parameterType: STRING}}},
		dag: {tasks: {` + tasks + `}, outputs: {parameters: {out: {valueFromParameter: {producerSubtask: ` + task + `, outputParameterKey: out}}}}}`
}

// returningArtifacts is a component whose output out is the list of artifacts of one of its tasks.
func returningArtifacts(task, tasks string) string {
	return `outputDefinitions: {artifacts: {out: {isArtifactList: true}}},
		dag: {tasks: {` + tasks + `}, outputs: {artifacts: {out: {artifactSelectors: [{producerSubtask: ` + task + `, outputArtifactKey: out}]}}}}`
}

var tooLarge = executor.ErrSpilled.Error()
