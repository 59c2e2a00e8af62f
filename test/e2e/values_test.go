package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/test/harness"
)

func TestEmptyListSucceeds(t *testing.T) {
	ns := setUp(t)
	run := ns.SucceededCustomRun(startGraph(ns, onKwok+`
params: [{name: items, type: array}]
tasks:
  - {name: each, taskRef: {name: instant}, forEach: {items: $(params.items)}}
  - {name: next, taskRef: {name: instant}, runAfter: [each]}`, "params: [{name: items, value: []}]"))
	expectAttempts(t, ns.Children(run.Name), map[string]int{"next": 1})
}

// Tekton does not read a custom task's [] as an array, so the matrix needs a guard on the count.
func TestListFeedsANativeMatrix(t *testing.T) {
	t.Parallel()
	for _, items := range [][]string{{}, {"a"}, {"a", "b", "c"}} {
		t.Run(fmt.Sprintf("%d items", len(items)), func(t *testing.T) {
			ns := setUp(t)
			list, err := json.Marshal(items)
			ns.Check(err)
			ns.Apply(graph("main", `
tasks:
  - name: each
    forEach: {items: `+string(list)+`}
    params: [{name: value, value: $(item)}]
    graphSpec:
      params: [{name: value}]
      tasks: [{name: pause, wait: {duration: 0s}}]
      results: [{name: value, cel: params.value}]
results:
  - {name: values, value: "$(tasks.each.results.value[*])"}
  - {name: count, cel: size(tasks.each.results.value)}`) + pipelineRun("parent", `
taskRunTemplate: {podTemplate: `+kwok+`}
pipelineSpec:
  tasks:
    - {name: graph, taskRef: `+graphRef("main")+`}
    - name: native
      taskRef: {name: instant}
      when:
        - {input: $(tasks.graph.results.count), operator: notin, values: ["0"]}
      matrix:
        params: [{name: value, value: "$(tasks.graph.results.values[*])"}]`))
			ns.SucceededPipelineRun("parent")

			runs, err := ns.Tekton.TektonV1().TaskRuns(ns.Name).List(t.Context(), metav1.ListOptions{LabelSelector: tekton.PipelineTaskLabelKey + "=native"})
			ns.Check(err)
			var got []string
			for _, run := range runs.Items {
				got = append(got, valueOf(&run))
			}
			slices.Sort(got)
			expectEqual(t, "values in the matrix", got, items)
		})
	}
}

func TestItemsArriveUnchanged(t *testing.T) {
	ns := setUp(t)
	run := ns.SucceededCustomRun(startGraph(ns, onKwok+`
params:
  - {name: x, default: replaced}
  - name: items
tasks:
  - name: written
    taskRef: {name: instant}
    forEach: {items: [20200219]}
    params: [{name: value, value: $(item)}]
  - name: passed
    taskRef: {name: instant}
    forEach: {items: $(params.items), key: $(index)}
    params: [{name: value, value: $(item)}]`, `params: [{name: items, value: ' [20200219, 12345678901234567890, "say $(params.x)"]'}]`))

	expectEqual(t, "params", valuesByPath(ns.Children(run.Name)), map[string]string{
		"written[20200219]": "20200219", "passed[0]": "20200219", "passed[1]": "12345678901234567890", "passed[2]": "say $(params.x)",
	})
}

// No step uses the param, because Tekton refuses a step that holds such text, in any TaskRun.
func TestStepOutputIsNotReadAsAReference(t *testing.T) {
	ns := setUp(t)
	run := ns.SucceededCustomRun(startGraph(ns, `
params: [{name: x, default: replaced}]
tasks:
  - name: list
    taskSpec:
      results: [{name: items, type: array}]
      steps:
        - name: list
          image: busybox
          script: printf '["say $%s"]' '(params.x)' >$(results.items.path)
  - name: echo
    forEach: {items: $(tasks.list.results.items), key: $(index)}
    taskRef: {name: instant}
    params: [{name: value, value: $(item)}]
    podTemplate: `+kwok))
	expectEqual(t, "params", valueOf(ns.WaitChild(run.Name, "echo[0]", 0).TaskRun), "say $(params.x)")
}

// longList writes 18 bytes of termination message for each item, with its quotes escaped.
const longList = `
params: [{name: count}]
tasks:
  - name: list
    taskSpec:
      results: [{name: items, type: array}]
      steps:
        - name: list
          image: busybox
          script: |
            seq $(params.count) | awk '{ printf "%s\"table-%07d\"", (NR > 1 ? "," : "["), $1 } END { printf "]" }' >$(results.items.path)
  - name: each
    forEach: {items: $(tasks.list.results.items)}
    wait: {duration: 0s}
results:
  - {name: count, cel: size(tasks.each.iterations)}
  - {name: last, cel: "tasks.each.iterations.reverse()[0].item"}`

func TestResultListOfNearly4KiB(t *testing.T) {
	ns := setUp(t)
	run := ns.SucceededCustomRun(startGraph(ns, longList, `params: [{name: count, value: "215"}]`))
	expectEqual(t, "results", harness.Results(run), map[string]string{"count": "215", "last": "table-0000215"})
}

func TestResultListPast4KiBNamesTheRemedy(t *testing.T) {
	ns := setUp(t)
	run := ns.FinishedCustomRun(startGraph(ns, longList, `params: [{name: count, value: "240"}]`))
	expectFailure(t, &run.Status, "Failed", `task "list"`, `result "items" is over`, "4096 bytes", "largeResults")
}

// These are the forms that validate suggests in place of those that Tekton gets wrong.
func TestTheFormsOfAResultThatWorkInAPipeline(t *testing.T) {
	ns := setUp(t)
	ns.Apply(graph("main", `
tasks: [{name: pause, wait: {duration: 0s}}]
results:
  - {name: pair, cel: '["a", "b"]'}
  - {name: none, cel: "[]"}
  - {name: wrapped, cel: '{"items": ["a", "b"]}'}`) + graph("counter", `
params: [{name: list, type: array}]
tasks: [{name: pause, wait: {duration: 0s}}]
results: [{name: count, cel: size(params.list)}]`) + pipelineRun("parent", `
pipelineSpec:
  tasks:
    - {name: graph, taskRef: `+graphRef("main")+`}
    - {name: counter, taskRef: `+graphRef("counter")+`, params: [{name: list, value: $(tasks.graph.results.none)}]}
    - name: native
      params:
        - {name: text, value: $(tasks.graph.results.wrapped)}
        - {name: list, value: "$(tasks.graph.results.pair[*])"}
      taskSpec:
        params: [{name: text, type: string}, {name: list, type: array}]
        results: [{name: saw}]
        steps:
          - image: busybox
            env: [{name: TEXT, value: $(params.text)}]
            args: ["$(params.list[*])"]
            script: printf '%s %s' "$*" "$TEXT" >$(results.saw.path)
  results:
    - {name: pair, value: $(tasks.graph.results.pair)}
    - {name: count, value: $(tasks.counter.results.count)}
    - {name: saw, value: $(tasks.native.results.saw)}`))

	expectEqual(t, "results", pipelineResults(ns.SucceededPipelineRun("parent")), map[string]string{
		"pair": `["a","b"]`, "count": "0", "saw": `a b {"items":["a","b"]}`,
	})
}
