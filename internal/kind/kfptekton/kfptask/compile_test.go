package kfptask

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/core/plan"
)

type params map[string]string

// world writes the params that contain the IR, which are given as YAML, as JSON.
func (p params) world(t *testing.T) compiletest.World {
	t.Helper()
	var list tektonv1.Params
	for name, text := range p {
		if strings.HasPrefix(text, "{") {
			text = string(compiletest.JSON(t, text))
		}
		list = append(list, tektonv1.Param{Name: name, Value: *tektonv1.NewStructuredValues(text)})
	}
	spec, err := json.Marshal(map[string]tektonv1.Params{"params": list})
	if err != nil {
		t.Fatal(err)
	}
	return compiletest.World{Spec: string(spec)}
}

// answered replies to a task's first look-ups with these answers, and records the scope that it leaves.
func answered(t *testing.T, left *Scope, answers ...string) compile.Compiler {
	t.Helper()
	return func(source *compile.Source) func(plan.Tries) plan.Body {
		return func(before plan.Tries) plan.Body {
			body := Compile(source)(before)
			group, isGroup := body.(plan.Group)
			if !isGroup {
				return body
			}
			start, finish := group.Nodes[0].Start, group.Finish
			group.Nodes[0].Start = func(siblings plan.Scope, before plan.Tries) plan.Body {
				body := start(siblings, before)
				ask, asks := body.(plan.Lookup)
				if asks && agentstep.DefaultStoreLookup.Matches(ask.Requests[0]) {
					return body
				}
				if !asks {
					return body
				}
				var data [][]byte
				for _, answer := range answers {
					data = append(data, compiletest.JSON(t, answer))
				}
				return ask.Then(data)
			}
			group.Finish = func(parts plan.Scope) plan.Outcome {
				*left, _ = ScopeIn(parts.At(0).Outcome)
				return finish(parts)
			}
			return group
		}
	}
}

func TestDAGs(t *testing.T) {
	const (
		takesSize = "inputs: {parameters: {size: {componentInputParameter: size}}}"
		large     = `{` + takesSize + `, triggerPolicy: {condition: "inputs.parameter_values['size'] > 5.0"}}`
		loop      = `{` + takesSize + `, parameterIterator: {itemInput: item, items: {inputParameter: size}}}`
	)
	inner := func(task string) params {
		return params{"type": "DAG", "dag-execution-id": "root/u1", "component": "{dag: {}}", "task": task}
	}
	for name, p := range map[string]struct {
		params
		answers []string
		// results are the condition, the ID and the last index.
		inputs, results string
	}{
		"the root has arguments and defaults": {
			params: params{"type": "ROOT_DAG", "runtime-config": "{parameterValues: {a: 2}}",
				"component": "{dag: {}, inputDefinitions: {parameters: {a: {parameterType: NUMBER_DOUBLE}, b: {parameterType: LIST, defaultValue: [x]}}}}"},
			inputs: `{"a":2.0,"b":["x"]}`, results: " run/run-uid 0",
		},
		"the older schema's arguments": {
			params: params{"type": "ROOT_DAG", "runtime-config": `{parameters: {a: {intValue: "7"}, b: {stringValue: x}, c: {doubleValue: 2}}}`,
				"component": "{dag: {}, inputDefinitions: {parameters: {a: {type: INT}, c: {type: DOUBLE}}}}"},
			inputs: `{"a":7,"b":"x","c":2.0}`, results: " run/run-uid 0",
		},
		"the older schema's constants": {
			params: inner("{inputs: {parameters: {a: {runtimeValue: {constantValue: {intValue: 4}}}}}}"), answers: []string{"{}"},
			inputs: `{"a":4}`, results: " run/run-uid 0",
		},
		"a sibling's output": {
			params:  inner("{dependentTasks: [other], inputs: {parameters: {a: {taskOutputParameter: {producerTask: make, outputParameterKey: out}}}}}"),
			answers: []string{"{}", "{state: Succeeded, results: {out: [1]}}"}, inputs: `{"a":[1]}`, results: " run/run-uid 0",
		},
		"a true condition":            {params: inner(large), answers: []string{"parameters: {size: 6}"}, inputs: `{"size":6}`, results: "true run/run-uid 0"},
		"a false condition":           {params: inner(large), answers: []string{"parameters: {size: 5}"}, inputs: "{}", results: "false run/run-uid 0"},
		"inside a false condition":    {params: inner("{}"), answers: []string{"skipped: true"}, inputs: "{}", results: "false run/run-uid 0"},
		"a loop gives its last index": {params: inner(loop), answers: []string{"parameters: {size: [1, 2]}"}, inputs: `{"size":[1,2]}`, results: " run/run-uid 1"},
		"an empty loop":               {params: inner(loop), answers: []string{"parameters: {size: []}"}, inputs: `{"size":[]}`, results: " run/run-uid/empty 0"},
		"a skipped loop is empty":     {params: inner(loop), answers: []string{"skipped: true"}, inputs: "{}", results: "false run/run-uid/empty 0"},
	} {
		t.Run(name, func(t *testing.T) {
			var left Scope
			outcome := compiletest.Play(t, answered(t, &left, p.answers...), p.world(t)).Outcome
			results := outcome.Results
			got := []string{plan.MapOf(left.Parameters).JSON(), results[resultCondition].Text + " " + results[ResultID].Text + " " + results[resultLastIndex].Text}
			if diff := cmp.Diff([]string{p.inputs, p.results}, got); diff != "" || len(results) != 3 {
				t.Errorf("it ended as %+v (-want +got):\n%s", outcome, diff)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	for name, p := range map[string]struct {
		params
		want string
	}{
		"an unknown type":       {params{"type": "POD", "dag-execution-id": "a/b"}, `param "type" is "POD"`},
		"no component":          {params{"type": "ROOT_DAG"}, `param "component" is missing`},
		"a fragment is no JSON": {params{"type": "ROOT_DAG", "component": "dag"}, `param "component": invalid character`},
		"a root with no DAG":    {params{"type": "ROOT_DAG", "component": "{}"}, "has no dag"},
		"an ID from MLMD":       {params{"type": "DAG_PUB", "dag-execution-id": "17"}, "not an execution ID"},
		"an index":              {params{"type": "DAG_PUB", "dag-execution-id": "a/b", "iteration-index": "2"}, "leave it empty"},
		"a null container":      {params{"type": "CONTAINER", "dag-execution-id": "a/b", "task": "{}", "component": "{}", "container": "null"}, "do not describe a container"},
		"a missing argument":    {params{"type": "ROOT_DAG", "component": "{dag: {}, inputDefinitions: {parameters: {a: {}}}}"}, `input "a" has no value`},
		"no type and no task":   {params{"who": "me"}, "spec.taskSpec: missing"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := compiletest.Play(t, Compile, p.world(t)).Outcome; got.Reason != plan.ReasonInvalid || !strings.Contains(got.Message, p.want) {
				t.Errorf("it ended as %+v, want a refusal with %q", got, p.want)
			}
		})
	}
}

func TestAPlainTaskIsRetriedAndGivesItsResults(t *testing.T) {
	trace := compiletest.Play(t, Compile, compiletest.World{
		Embedded: "taskSpec: {steps: [{name: work, image: busybox}]}",
		Spec:     "{retries: 1, params: [{name: type, value: quick}]}",
		Script:   map[string][]compiletest.Child{"": {compiletest.Fails(plan.ReasonFailed), compiletest.Gives("done")}},
	})
	if attempts := trace.Children[""]; len(attempts) != 2 || trace.Outcome.Results["out"].Text != "done" || !strings.HasSuffix(trace.Lines[0], "type=quick") {
		t.Errorf("want two attempts with the param, and the result; got:\n%s", strings.Join(trace.Lines, "\n"))
	}
}

func TestAwaits(t *testing.T) {
	const takes = `{"inputs":{"parameters":{"in":{"taskOutputParameter":{"producerTask":"PRODUCER"}}}}}`
	task := func(name, kind, parent, producer, after string) string {
		spec := "{}"
		if producer != "" {
			spec = strings.Replace(takes, "PRODUCER", producer, 1)
		}
		return "\n- {name: " + name + ", runAfter: [" + after + "], taskRef: {kind: KFPTask}, params: [{name: type, value: " + kind +
			"}, {name: dag-execution-id, value: '" + Reference(parent) + "'}, {name: task, value: '" + spec + "'}]}"
	}
	var spec tektonv1.PipelineSpec
	text := "tasks:" + task("a", "CONTAINER", "root", "", "") + task("b", "CONTAINER", "root", "a", "") + task("c", "CONTAINER", "root", "", "b") +
		task("group-dag-driver", "DAG", "root", "", "") + task("inner", "CONTAINER", "group-dag-driver", "", "a") + task("d", "CONTAINER", "root", "group", "") +
		task("p", "CONTAINER", "root", "q", "") + task("q", "CONTAINER", "root", "p", "") + "\nfinally:" + task("last", "CONTAINER", "root", "", "")
	if err := yaml.Unmarshal([]byte(text), &spec); err != nil {
		t.Fatal(err)
	}
	for name, p := range map[string]struct {
		task, other string
		want        bool
	}{
		"for data":                    {"b", "a", true},
		"for order, and then data":    {"c", "a", true},
		"for all of a DAG":            {"d", "a", true},
		"finally, for all":            {"last", "c", true},
		"in a circle":                 {"q", "p", true},
		"not the other way":           {"a", "b", false},
		"not for what is beside it":   {"p", "a", false},
		"not a driver, for its tasks": {"group-dag-driver", "inner", false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := LayoutOf(&spec).DependsOn(p.task, p.other); got != p.want {
				t.Errorf("Awaits(%s, %s) = %t", p.task, p.other, got)
			}
		})
	}
}

func TestATaskIsNamedByItsKey(t *testing.T) {
	world := params{
		"type": "DAG", "dag-execution-id": "root/u1", "component": "{dag: {}}",
		"task": `{taskInfo: {name: Train (GPU)}, inputs: {parameters: {name: {runtimeValue: {constant: "{{$.pipeline_task_name}}"}}}}}`,
	}.world(t)
	world.Metadata = "labels: {tekton.dev/pipelineTask: train-dag-driver}"
	var left Scope
	compiletest.Play(t, answered(t, &left, "{}"), world)
	if got := left.Parameters["name"].Text; got != "train" {
		t.Errorf("its name is %q; want train", got)
	}
}

func TestAllBeneathAnExitTaskIsCleanup(t *testing.T) {
	const always = "triggerPolicy: {strategy: ALL_UPSTREAM_TASKS_COMPLETED}"
	for name, p := range map[string]struct {
		task, around string
		want         bool
	}{
		"an exit task": {"{" + always + "}", "{}", true},
		"a DAG in one": {"{}", "job: {cleanup: true}", true},
		"another task": {"{dependentTasks: [exit-handler-1]}", "{}", false},
	} {
		t.Run(name, func(t *testing.T) {
			var left Scope
			world := params{"type": "DAG", "dag-execution-id": "root/u1", "component": "{dag: {}}", "task": p.task}.world(t)
			if outcome := compiletest.Play(t, answered(t, &left, p.around), world).Outcome; outcome.State != plan.Succeeded || left.Job.Cleanup != p.want {
				t.Errorf("got %+v, and clean-up is %v; want %v", outcome, left.Job.Cleanup, p.want)
			}
		})
	}
}

func TestADAGsRetryPolicyReachesItsTasks(t *testing.T) {
	var left Scope
	dag := params{"type": "DAG", "dag-execution-id": "root/u1", "component": "{dag: {}}", "task": "{retryPolicy: {maxRetryCount: 2}}"}
	compiletest.Play(t, answered(t, &left, "{}"), dag.world(t))
	scope, err := json.Marshal(left)
	if err != nil {
		t.Fatal(err)
	}
	for task, want := range map[string]int{"{taskInfo: {name: a}}": 3, "{taskInfo: {name: a}, retryPolicy: {maxRetryCount: 1}}": 2} {
		world := params{
			"type": "CONTAINER", "dag-execution-id": "sub/u2", "component": "{executorLabel: shell}", "task": task, "container": "{image: busybox, command: [sh]}",
		}.world(t)
		world.Script = map[string][]compiletest.Child{Node: {compiletest.Fails(plan.ReasonFailed)}}
		if trace := compiletest.Play(t, answered(t, new(Scope), string(scope)), world); len(trace.Children[Node]) != want {
			t.Errorf("%s made %d attempts; want %d: %v", task, len(trace.Children[Node]), want, trace.Lines)
		}
	}
}
