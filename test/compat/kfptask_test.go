package compat

import (
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/test/harness"
)

// No task here has a runAfter, so each waits for its data by itself.
func TestKFPTaskPassesDataThroughDAGsAndConditions(t *testing.T) {
	t.Parallel()
	w := newKFPTasks(t)
	w.start("flow", `{"parameterValues":{"count":3.0}}`, `
component:
  inputDefinitions: {parameters: {count: {parameterType: NUMBER_INTEGER}, unit: {parameterType: STRING, defaultValue: rows}}}
  outputDefinitions: {parameters: {verdict: {parameterType: STRING}}}
outputs: {parameters: {verdict: {valueFromParameter: {producerSubtask: branches, outputParameterKey: word}}}}
tasks:
  make:
    task: {inputs: {parameters: {count: {componentInputParameter: count}}}}
    component:
      inputDefinitions: {parameters: {count: {parameterType: NUMBER_INTEGER}}}
      outputDefinitions: {parameters: {size: {parameterType: NUMBER_INTEGER}}, artifacts: {data: {artifactType: {schemaTitle: system.Dataset}}}}
    script: 'expr "$1" \* 2 > "$2"; echo "made from $1" > "$3"'
    args: ["{{$.inputs.parameters['count']}}", "{{$.outputs.parameters['size'].output_file}}", "{{$.outputs.artifacts['data'].path}}"]
  branches:
    task: {inputs: {parameters: {size: {taskOutputParameter: {producerTask: make, outputParameterKey: size}}}}}
    component: {outputDefinitions: {parameters: {word: {parameterType: STRING}}}}
    outputs:
      parameters:
        word: {valueFromOneof: {parameterSelectors: [{producerSubtask: small, outputParameterKey: word}, {producerSubtask: large, outputParameterKey: word}]}}
    tasks:
      small:
        task:
          inputs: {parameters: {size: {componentInputParameter: size}}}
          triggerPolicy: {condition: "int(inputs.parameter_values['size']) <= 5"}
        outputs: {parameters: {word: {valueFromParameter: {producerSubtask: say-small, outputParameterKey: word}}}}
        tasks:
          say-small: {script: 'exit 1', component: {outputDefinitions: {parameters: {word: {parameterType: STRING}}}}}
      large:
        task:
          inputs: {parameters: {size: {componentInputParameter: size}}}
          triggerPolicy: {condition: "int(inputs.parameter_values['size']) > 5"}
        outputs: {parameters: {word: {valueFromParameter: {producerSubtask: say-large, outputParameterKey: word}}}}
        tasks:
          say-large:
            task: {inputs: {parameters: {size: {componentInputParameter: size}}}}
            component: {outputDefinitions: {parameters: {word: {parameterType: STRING}}}}
            script: 'printf "large, at $1" > "$2"'
            args: ["{{$.inputs.parameters['size']}}", "{{$.outputs.parameters['word'].output_file}}"]
  report:
    task:
      inputs:
        parameters:
          word: {taskOutputParameter: {producerTask: branches, outputParameterKey: word}}
          unit: {componentInputParameter: unit}
          text: {runtimeValue: {constant: "{{$.inputs.parameters['word']}} {{$.inputs.parameters['unit']}}"}}
        artifacts: {data: {taskOutputArtifact: {producerTask: make, outputArtifactKey: data}}}
    component: {inputDefinitions: {parameters: {text: {parameterType: STRING}}, artifacts: {data: {artifactType: {schemaTitle: system.Dataset}}}}}
    script: 'echo "$1"; cat "$2"'
    args: ["{{$.inputs.parameters['text']}}", "{{$.inputs.artifacts['data'].path}}"]`)
	w.SucceededPipelineRun("flow")

	expectSame(t, "output", w.printed(), map[string][]string{"make": {""}, "say-large": {""}, "report": {"large, at 6 rows\nmade from 3"}})
	for task, want := range map[string]string{"branches-dag-driver": "", "small-dag-driver": "false", "large-dag-driver": "true", "say-small": "false"} {
		expectSame(t, "condition of "+task, w.results(task, "condition"), []string{want})
	}
	expectSame(t, "the pipeline's output", w.results("root-dag-pub-driver", "verdict"), []string{"large, at 6"})
	expectSame(t, "results of make", slices.Sorted(maps.Keys(harness.Results(w.CustomRun("flow-make")))), []string{"condition", "execution-id"})
}

func TestKFPTaskCollectsFromLoops(t *testing.T) {
	t.Parallel()
	w := newKFPTasks(t)
	loop := func(name, items, inner string) string {
		return strings.NewReplacer("NAME", name, "ITEMS", items, "INNER", inner).Replace(`
  NAME:
    task:
      inputs: {parameters: {items: {componentInputParameter: ITEMS}}}
      parameterIterator: {itemInput: item, items: {inputParameter: items}}
    component: {outputDefinitions: {parameters: {all: {parameterType: LIST}}}}
    outputs: {parameters: {all: {valueFromParameter: {producerSubtask: INNER, outputParameterKey: out}}}}
    tasks:
      INNER:
        task:
          inputs: {parameters: {size: {componentInputParameter: item, parameterExpressionSelector: 'parseJson(string_value)["size"]'}}}
          triggerPolicy: {condition: "int(inputs.parameter_values['size']) != 2"}
        component: {outputDefinitions: {parameters: {out: {parameterType: NUMBER_INTEGER}}}}
        script: 'echo "$1"; expr "$1" \* 10 > "$2"'
        args: ["{{$.inputs.parameters['size']}}", "{{$.outputs.parameters['out'].output_file}}"]`)
	}
	w.start("loops", `{"parameterValues":{"some":[{"size":3},{"size":2},{"size":1}],"none":[]}}`, `
tasks:`+loop("full", "some", "scale")+loop("empty", "none", "never")+`
  show:
    task:
      inputs:
        parameters:
          full: {taskOutputParameter: {producerTask: full, outputParameterKey: all}}
          empty: {taskOutputParameter: {producerTask: empty, outputParameterKey: all}}
    script: 'echo "$@"'
    args: ["{{$.inputs.parameters['full']}}", "{{$.inputs.parameters['empty']}}"]`)
	w.SucceededPipelineRun("loops")

	expectSame(t, "output", w.printed(), map[string][]string{"scale": {"1", "3"}, "show": {"[30,10] []"}})
	expectSame(t, "last index of three items", w.results("full-dag-driver", "iteration-count"), []string{"2"})
	expectSame(t, "last index of none", w.results("empty-dag-driver", "iteration-count"), []string{"0"})
	expectSame(t, "iterations over none", len(w.Children("loops-empty-pipelineloop")), 0)
}

// second waits for a task that the stopping pipeline will never start.
func TestKFPTaskTellsAnExitTaskOfAFailure(t *testing.T) {
	t.Parallel()
	w := newKFPTasks(t)
	w.start("exit", "", `
tasks:
  guarded:
    tasks:
      crash: {script: 'exit 3'}
      first: {script: 'true', runAfter: [crash]}
      second: {script: 'true', task: {inputs: {parameters: {in: {taskOutputParameter: {producerTask: first, outputParameterKey: out}}}}}}
  notify:
    exit: true
    task:
      inputs: {parameters: {state: {taskFinalStatus: {producerTask: guarded}, parameterExpressionSelector: 'parseJson(string_value)["state"]'}}}
      triggerPolicy: {strategy: ALL_UPSTREAM_TASKS_COMPLETED}
    script: 'echo "$1"'
    args: ["{{$.inputs.parameters['state']}}"]`)
	if run := w.FinishedPipelineRun("exit"); !run.IsFailure() {
		t.Errorf("the pipeline ended as %s, want a failure", harness.StateOf(&run.Status))
	}
	w.expectRefusal("exit-second", `pipeline task "first" was skipped`)
	expectSame(t, "output", w.printed(), map[string][]string{"crash": {""}, "notify": {"FAILED"}})
}

func TestKFPTaskDoesNotWaitForWhatCannotCome(t *testing.T) {
	t.Parallel()
	w := newKFPTasks(t)
	const taker = `
tasks:
  taker: {task: {inputs: {parameters: {in: {taskOutputParameter: {producerTask: giver, outputParameterKey: out}}}}}}`
	w.start("absent", "", taker)
	w.start("later", "", taker+`
  giver: {script: 'true', runAfter: [taker-dag-driver]}`)
	w.expectRefusal("absent-taker-dag-driver", "the PipelineRun has no KFPTask for it")
	w.expectRefusal("later-taker-dag-driver", `pipeline task "giver" waits for "taker-dag-driver" in turn`)
}

func TestKFPTaskRefusesAnIDThatIsNotItsToUse(t *testing.T) {
	t.Parallel()
	w, elsewhere := newKFPTasks(t), newKFPTasks(t)
	openRoot := func() string {
		w.startAlone("root", map[string]string{"type": "ROOT_DAG", "component": `{"dag":{}}`})
		return harness.Results(w.SucceededCustomRun("root"))["execution-id"]
	}
	use := func(in kfpTasks, name, id string) {
		in.startAlone(name, map[string]string{"type": "DAG", "component": `{"dag":{}}`, "task": "{}", "dag-execution-id": id})
	}
	old := openRoot()
	w.Check(w.Tekton.TektonV1beta1().CustomRuns(w.Name).Delete(t.Context(), "root", metav1.DeleteOptions{}))
	current := openRoot()

	use(w, "current", current)
	use(w, "stale", old)
	use(w, "no-loop", current+"/0")
	use(elsewhere, "foreign", current)
	use(elsewhere, "qualified", w.Name+"/"+current)
	w.SucceededCustomRun("current")
	w.expectRefusal("stale", "the ID is stale")
	w.expectRefusal("no-loop", "it has no iteration 0")
	elsewhere.expectRefusal("foreign", "has no CustomRun root")
	elsewhere.expectRefusal("qualified", "not an execution ID")
}

func TestPlainKFPTaskPassesOnItsResults(t *testing.T) {
	t.Parallel()
	w := newKFPTasks(t)
	w.Apply(`
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: plain}
spec:
  pipelineSpec:
    results: [{name: greeting, value: $(tasks.greet.results.greeting)}]
    tasks:
      - name: greet
        params: [{name: who, value: world}]
        taskSpec:
          apiVersion: custom.tekton.dev/v1alpha1
          kind: KFPTask
          spec:
            taskSpec:
              params: [{name: who}]
              results: [{name: greeting}]
              steps:
                - {name: greet, image: busybox, command: [sh, -c, 'printf "hello, $(params.who)" > $(results.greeting.path)']}`)
	results := w.SucceededPipelineRun("plain").Status.Results
	if len(results) != 1 || results[0].Value.StringVal != "hello, world" {
		t.Errorf("the pipeline's results are %v, want the greeting", results)
	}
	expectSame(t, "pods", len(w.pods()), 1)
}
