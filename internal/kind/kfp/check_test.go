package kfp_test

import (
	"strings"
	"testing"

	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/internal/kind/kfp/executor"
)

func TestRefusals(t *testing.T) {
	task := func(fields string) scenario {
		return scenario{root: `dag: {tasks: {a: {componentRef: {name: give}}, b: {componentRef: {name: work}, ` + fields + `}}}`}
	}
	executor := func(fields string) scenario {
		return scenario{root: `dag: {}`, components: `c: {executorLabel: e}`, executors: `e: {` + fields + `}`}
	}
	component := func(fields string) scenario { return scenario{root: `dag: {}`, components: `c: {` + fields + `}`} }
	edited := func(old, changed string) string { return strings.Replace(task("").definition(), old, changed, 1) }
	const b, e = "pipelineSpec.root.dag.tasks.b", "pipelineSpec.deploymentSpec.executors.e"
	for _, tc := range []struct{ name, spec, field, want string }{
		{"no IR", `{}`, "pipelineSpec", "missing"},
		{"SDK 1.8", edited("2.1.0", "2.0.0"), "pipelineSpec.schemaVersion", "version 2 of the KFP SDK"},
		{"no name", edited("name: test", ""), "pipelineSpec.pipelineInfo.name", "missing"},
		{"a field of the wrong type", task("dependentTasks: a").definition(), "pipelineSpec", "dependentTasks"},
		{"a root on disk", scenario{root: "dag: {}", spec: "pipelineRoot: /tmp/runs"}.definition(), "pipelineRoot", `"/tmp/runs" is not supported`},
		{"resolver", executor("resolver: {}").definition(), e + ".resolver", "ML Metadata"},
		{"customJob", executor("customJob: {}").definition(), e + ".customJob", "Vertex AI"},
		{"an empty executor", executor("").definition(), e, "exactly one of container and importer"},
		{"an unknown executor", component("executorLabel: shel").definition(), "pipelineSpec.components.c.executorLabel", `did you mean "shell"?`},
		{"TASK_CONFIG", component("executorLabel: shell, inputDefinitions: {parameters: {p: {parameterType: TASK_CONFIG}}}").definition(),
			"pipelineSpec.deploymentSpec.executors.shell", `input "p" is a TASK_CONFIG`},
		{"an unknown type", component("dag: {}, inputDefinitions: {parameters: {p: {parameterType: INT}}}").definition(),
			"pipelineSpec.components.c.inputDefinitions.parameters.p.parameterType", `"INT" is not supported`},
		{"recursion", component("dag: {tasks: {a: {componentRef: {name: c}}}}").definition(), "pipelineSpec.components.c", "c -> c"},
		{"an unknown component", edited("{name: work}", "{name: worl}"), b + ".componentRef.name", `did you mean "work"?`},
		{"an empty task", scenario{root: "dag: {tasks: {b: null}}"}.definition(), b, "it is empty"},
		{"an unknown sibling", task("dependentTasks: [z]").definition(), b, `no task "z"`},
		{"a circle", task("dependentTasks: [b]").definition(), b, "b -> b"},
		{"an unknown output", task("inputs: {artifacts: {in: {" + artifactFrom("a") + "}}}").definition(), b + ".inputs.artifacts.in", `task "a" has no output "out"`},
		{"a selector", task("inputs: {parameters: {in: {parameterExpressionSelector: 'other.k'}}}").definition(), b + ".inputs.parameters.in.parameterExpressionSelector", "other"},
		{"a condition", task("triggerPolicy: {condition: '1 + 1'}").definition(), b + ".triggerPolicy.condition", "bool"},
		{"a strategy", task("triggerPolicy: {strategy: ANY}").definition(), b + ".triggerPolicy.strategy", `"ANY" is not supported`},
		{"a backoff", task("retryPolicy: {backoffDuration: soon}").definition(), b + ".retryPolicy", `"soon"`},
		{"raw items", task("parameterIterator: {itemInput: i, items: {raw: '{}'}}").definition(), b + ".parameterIterator.items", "no list"},
		{"no artifacts", task("artifactIterator: {itemInput: i}").definition(), b + ".artifactIterator.items", "no list"},
		{"two iterators", task("parameterIterator: {}, artifactIterator: {}").definition(), b, "at most one"},
		{"a negative limit", task("iteratorPolicy: {parallelismLimit: -1}").definition(), b + ".iteratorPolicy.parallelismLimit", "negative"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			problems := kfp.Check(compiletest.JSON(t, untabbed(tc.spec)))
			if len(problems) != 1 || problems[0].Field != tc.field || !strings.Contains(problems[0].Message, tc.want) {
				t.Errorf("got %v; want one problem, at %s, that holds %q", problems, tc.field, tc.want)
			}
		})
	}
}

func TestClaimTasksNeedTheirSetting(t *testing.T) {
	off := scenario{
		name: "off, so nothing starts",
		root: `dag: {tasks: {a: {componentRef: {name: work}},
			b: {componentRef: {name: delete}, dependentTasks: [a], inputs: {parameters: {pvc_name: {runtimeValue: {constant: data}}}}}}}`,
		components: `delete: {executorLabel: delete, inputDefinitions: {parameters: {pvc_name: {parameterType: STRING}}}}`,
		executors:  `delete: {container: {image: argostub/deletepvc}}`,
		want: "0s Failed (ValidationFailed) the embedded KFPPipeline is invalid: spec.pipelineSpec.deploymentSpec.executors.delete: argostub/deletepvc is turned off, " +
			"since it acts with the controller's rights; have the operator set kfp-manage-claims to true, or mount a claim that exists",
	}
	on := off
	on.name, on.world, on.want = "on", with(func(s *config.Settings) {
		executor.Config.Change(s, func(own *executor.Settings) { own.ManageClaims = true })
	}), "0s a\n1s b\n2s Succeeded"
	playAll(t, []scenario{off, on})
}
