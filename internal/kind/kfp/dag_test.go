package kfp_test

import (
	"slices"
	"testing"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp"
)

func TestConditions(t *testing.T) {
	guarded := func(condition string) string {
		return `dag: {tasks: {a: {componentRef: {name: give}}, c: {componentRef: {name: work}, dependentTasks: [b]},
			b: {componentRef: {name: work}, inputs: {parameters: {x: {` + from("a") + `}}}, triggerPolicy: {condition: "` + condition + `"}}}}`
	}
	const x = "inputs.parameter_values['x']"
	const failed = "0s a\n1s skip c (UpstreamDidNotSucceed) b did not succeed\n" + `1s Failed (Failed) task "b": condition `
	playAll(t, []scenario{
		{name: "true", root: guarded("int(" + x + ") >= 3 && !(" + x + " == 4)"), script: script{"a": gives("3")}, want: "0s a\n1s b x=3\n2s c\n3s Succeeded"},
		{name: "a number is a double", root: guarded(x + " / 2.0 > 1"), script: script{"a": gives("3")}, want: "0s a\n1s b x=3\n2s c\n3s Succeeded"},
		{name: "false, whatever the text holds", root: guarded(x + " == 'a'"), script: script{"a": gives(`"b' || true || '"`)}, want: `
			0s a
			1s skip b (ConditionFalse) inputs.parameter_values['x'] == 'a' is false
			1s skip c (UpstreamDidNotSucceed) b did not succeed
			1s Succeeded`},
		{name: "not a boolean", root: guarded(x), script: script{"a": gives(`"true"`)}, want: failed + x + `: it gives "true"; make it true or false`},
		{name: "spilled", root: guarded(x + " != ''"), script: script{"a": spills}, want: failed + x + " != '': " + tooLarge},
	})
}

func TestOneOf(t *testing.T) {
	branch := func(name string) string {
		return name + `: {componentRef: {name: branch}, inputs: {parameters: {side: {componentInputParameter: side}}},
			triggerPolicy: {condition: "inputs.parameter_values['side'] == '` + name + `'"}}`
	}
	root := `inputDefinitions: {parameters: {side: {parameterType: STRING}}}, outputDefinitions: {parameters: {out: {parameterType: STRING}}},
		dag: {tasks: {` + branch("heads") + `, ` + branch("tails") + `}, outputs: {parameters: {out: {valueFromOneof: {parameterSelectors: [
			{producerSubtask: heads, outputParameterKey: out}, {producerSubtask: tails, outputParameterKey: out}]}}}}}`
	components := `branch: {` + returning("a", `a: {componentRef: {name: give}}`) + `}`
	const notHeads = "0s skip heads (ConditionFalse) inputs.parameter_values['side'] == 'heads' is false"
	playAll(t, []scenario{
		{name: "the branch that ran", root: root, components: components, params: `{name: side, value: tails}`, script: script{"tails/a": gives(`"t"`)}, want: notHeads + `
			0s tails/a
			1s Succeeded
			out: t`},
		{name: "that branch fails", root: root, components: components, params: `{name: side, value: tails}`, script: script{"tails/a": fails}, want: notHeads + `
			0s tails/a
			1s Failed (Failed) task "tails": task "a": a step failed`},
		{name: "none ran", root: root, components: components, params: `{name: side, value: edge}`, want: notHeads + `
			0s skip tails (ConditionFalse) inputs.parameter_values['side'] == 'tails' is false
			0s Failed (Failed) no branch gave the OneOf output "out"; make sure that one always runs, as with dsl.Else`},
	})
}

func TestSubDAGs(t *testing.T) {
	components := `inner: {inputDefinitions: {parameters: {rate: {parameterType: NUMBER_DOUBLE, defaultValue: 1}, pipelinechannel--unset: {parameterType: STRING}}, artifacts: {model: {}}}, ` +
		returning("a", `a: {componentRef: {name: give}, inputs: {artifacts: {model: {componentInputArtifact: model}},
			parameters: {rate: {componentInputParameter: rate}, unset: {componentInputParameter: pipelinechannel--unset}}}}`) + `}`
	playAll(t, []scenario{
		{name: "values go in and out", components: components, script: script{"a": makes("/m"), "sub/a": gives(`"inner"`)}, root: `dag: {tasks: {
			a: {componentRef: {name: make}},
			sub: {componentRef: {name: inner}, inputs: {artifacts: {model: {` + artifactFrom("a") + `}}}},
			z: {componentRef: {name: work}, inputs: {parameters: {in: {` + from("sub") + `}}}}}}`, want: `
			0s a
			1s sub/a rate=1.0 model=[/m/out]
			2s z in="inner"
			3s Succeeded`},
		{name: "a required input is absent", components: components, root: `dag: {tasks: {sub: {componentRef: {name: inner}}}}`,
			want: `0s Failed (Failed) task "sub": input "model" has no value; pass one, or give it a default`},
		{name: "a pod's field waits for its producer", script: script{"a": gives(`"token"`)},
			root:       `dag: {tasks: {a: {componentRef: {name: give}}, b: {componentRef: {name: secret}}}}`,
			components: `secret: {executorLabel: secret}`, executors: `secret: {container: {image: busybox, command: [sh]}}`,
			spec: `platformSpec: {platforms: {kubernetes: {deploymentSpec: {executors: {secret: {imagePullSecret: [{secretNameParameter: {` + from("a") + `}}]}}}}}}`,
			want: "0s a\n1s b\n2s Succeeded"},
	})
}

func TestFailuresAndExitTasks(t *testing.T) {
	const always = `triggerPolicy: {strategy: ALL_UPSTREAM_TASKS_COMPLETED}`
	const handled = `dag: {tasks: {handler: {componentRef: {name: inner}},
		exit: {componentRef: {name: work}, ` + always + `, inputs: {parameters: {status: {taskFinalStatus: {producerTask: handler}}}}}}}`
	const inner = `inner: {dag: {tasks: {a: {componentRef: {name: work}}}}}`
	ignoring := `dag: {tasks: {a: {componentRef: {name: give}}, b: {componentRef: {name: lenient}, ` + always + `, inputs: {parameters: {in: {` + from("a") + `}}}}}}`
	const lenient = `lenient: {executorLabel: shell, inputDefinitions: {parameters: {in: {parameterType: STRING, defaultValue: fallback, isOptional: true}}}}`
	playAll(t, []scenario{
		{name: "after a success", root: handled, components: inner, want: `
			0s handler/a
			1s exit status={"error":{},"pipelineJobResourceName":"run","pipelineTaskName":"handler","state":"COMPLETE"}
			2s Succeeded`},
		{name: "after a failure", root: handled, components: inner, script: script{"handler/a": fails}, want: `
			0s handler/a
			1s exit status={"error":{"code":2,"message":"task \"a\": a step failed"},"pipelineJobResourceName":"run","pipelineTaskName":"handler","state":"FAILED"}
			2s Failed (Failed) task "handler": task "a": a step failed`},
		{name: "an ignored failure gives the default, and fails the run", root: ignoring, components: lenient, script: script{"a": fails}, want: `
			0s a
			1s b in="fallback"
			2s Failed (Failed) task "a": a step failed`},
		{name: "no failure to ignore", root: ignoring, components: lenient, script: script{"a": gives(`"real"`)}, want: "0s a\n1s b in=\"real\"\n2s Succeeded"},
		{name: "other branches go on", script: script{"a": fails, "b": {compiletest.Gives("").After(time.Minute)}}, root: `dag: {tasks: {
			a: {componentRef: {name: work}}, b: {componentRef: {name: work}}, c: {componentRef: {name: work}, dependentTasks: [b]}}}`, want: `
			0s a
			0s b
			1m0s c
			1m1s Failed (Failed) task "a": a step failed`},
	})
}

func TestOnlyATaskWithRetriesHasTheRetryIndex(t *testing.T) {
	s := scenario{root: `dag: {tasks: {a: {componentRef: {name: give}, retryPolicy: {maxRetryCount: 2}}, b: {componentRef: {name: give}}}}`}
	trace := compiletest.Play(t, kfp.Compile, compiletest.World{Embedded: untabbed(s.definition()), Script: script{"a": fails, "b": fails}})
	for path, want := range map[string][]string{"a": {"0", "1", "2"}, "b": nil} {
		var got []string
		for _, child := range trace.Children[path] {
			for _, variable := range child.(*tektonv1.TaskRun).Spec.TaskSpec.Steps[1].Env {
				if variable.Name == "KFP_RETRY_INDEX" {
					got = append(got, variable.Value)
				}
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("the attempts of %s got %q, want %q", path, got, want)
		}
	}
}

func TestTheSchedulePlaceholderIsTheRunsScheduledTime(t *testing.T) {
	s := scenario{root: `dag: {tasks: {a: {componentRef: {name: work}}}}`}
	trace := compiletest.Play(t, kfp.Compile, compiletest.World{Embedded: untabbed(s.definition()), Metadata: `annotations: {weft.dev/scheduled-time: "2020-01-02T08:30:00+09:00"}`})
	in, err := protocol.Decode(trace.Children["a"][0].(*tektonv1.TaskRun).Spec.TaskSpec.Steps[0].Command[4:])
	if got, _ := in.Context.Lookup(protocol.Placeholder{"pipeline_job_schedule_time_utc"}); err != nil || got != "2020-01-01T23:30:00Z" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRetries(t *testing.T) {
	retried := func(policy string) string {
		return `dag: {tasks: {a: {componentRef: {name: give}, retryPolicy: {` + policy + `}}}}`
	}
	const failed = ` Failed (Failed) task "a": a step failed`
	playAll(t, []scenario{
		{name: "the count is extra attempts", root: retried("maxRetryCount: 2"), script: script{"a": fails}, want: "0s a\n1s a\n2s a\n3s" + failed},
		{name: "until one succeeds", root: retried("maxRetryCount: 5"), script: script{"a": slices.Concat(fails, gives("1"))}, want: "0s a\n1s a\n2s Succeeded"},
		{name: "a missing output is retried", root: retried("maxRetryCount: 1"), script: script{"a": slices.Concat(reports("{}"), gives("1"))}, want: "0s a\n1s a\n2s Succeeded"},
		{name: "the wait doubles", root: retried("maxRetryCount: 3, backoffDuration: 10s"), script: script{"a": fails}, want: "0s a\n11s a\n32s a\n1m13s a\n1m14s" + failed},
		{name: "another factor", root: retried("maxRetryCount: 2, backoffDuration: 10s, backoffFactor: 1.5"), script: script{"a": fails}, want: "0s a\n11s a\n27s a\n28s" + failed},
		{name: "an attempt may begin as the window ends", root: retried("maxRetryCount: 9, backoffDuration: 10s, backoffMaxDuration: 32s"), script: script{"a": fails},
			want: "0s a\n11s a\n32s a\n33s" + failed},
		{name: "and no later", root: retried("maxRetryCount: 9, backoffDuration: 10s, backoffMaxDuration: 31s"), script: script{"a": fails}, want: "0s a\n11s a\n12s" + failed},
		{name: "the window is an hour, and counts running time", root: retried("maxRetryCount: 9"), script: script{"a": {fails[0].After(40 * time.Minute)}},
			want: "0s a\n40m0s a\n1h20m0s" + failed},
		{name: "the window opens at the task's own launch", script: script{"a": {compiletest.Gives("").After(2 * time.Hour)}, "b": fails}, root: `dag: {tasks: {
			a: {componentRef: {name: work}}, b: {componentRef: {name: work}, dependentTasks: [a], retryPolicy: {maxRetryCount: 1}}}}`,
			want: "0s a\n2h0m0s b\n2h0m1s b\n" + `2h0m2s Failed (Failed) task "b": a step failed`},
		{name: "a refused child is not retried", root: retried("maxRetryCount: 2"), script: script{"a": {compiletest.Fails(plan.ReasonChildRefused)}}, want: "0s a\n1s" + failed},
		{name: "a DAG's policy reaches its tasks at any depth", script: script{"sub/each[1]/a": fails},
			components: `outer: {dag: {tasks: {` + looping("inner", "[1]", "") + `}}}, inner: {dag: {tasks: {a: {componentRef: {name: work}}, b: {componentRef: {name: work}}}}}`,
			root:       `dag: {tasks: {sub: {componentRef: {name: outer}, retryPolicy: {maxRetryCount: 2, backoffDuration: 10s}}}}`, want: `
			0s sub/each[1]/a
			0s sub/each[1]/b
			11s sub/each[1]/a
			32s sub/each[1]/a
			33s Failed (Failed) task "sub": task "each": iteration 0: task "a": a step failed`},
		{name: "but not one with its own, even of no retries", script: script{"sub/a": fails},
			components: `inner: {dag: {tasks: {a: {componentRef: {name: work}, retryPolicy: {}}}}}`,
			root:       `dag: {tasks: {sub: {componentRef: {name: inner}, retryPolicy: {maxRetryCount: 2}}}}`,
			want:       "0s sub/a\n" + `1s Failed (Failed) task "sub": task "a": a step failed`},
	})
}
