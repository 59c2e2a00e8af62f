package compat

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
	"weft.dev/weft/test/harness"
)

const oneHeldTask = `
  pipelineSpec:
    params: [{name: item, type: string}]
    tasks: [{name: work, ` + heldRef + `}]`

// breaksAfterWork also has a task that never ends, so that only the break can end an iteration.
const breaksAfterWork = `
  pipelineSpec:
    params: [{name: item, type: string}]
    tasks:
      - {name: work, ` + heldRef + `}
      - {name: endless, ` + heldRef + `}
      - {name: pipelineloop-break-operation, runAfter: [work], ` + breakRef + `}`

func TestLoopExample(t *testing.T) {
	w := newSteeredLoops(t)
	parent := w.SucceededPipelineRun(w.ApplyFiles("../../examples/kfp-tekton/find-mirror.yaml").Name("PipelineRun"))
	w.expectSuccess(parent.Name+"-search", "pass", 2, "south")
	expectSame(t, "iterations", len(w.iterations(parent.Name+"-search")), 2)
	if results := parent.Status.Results; len(results) != 1 || results[0].Value.StringVal != "south" {
		t.Errorf("the PipelineRun's results are %v, want the mirror south", results)
	}
}

func TestLoopBreaksWhileOthersRun(t *testing.T) {
	w := newSteeredLoops(t)
	w.define("search", "\n  parallelism: 3"+breaksAfterWork)
	run := w.start("p", "search", "a,b,c,d,e", 0)
	last := w.awaitTask(w.awaitIteration(run, 3).Name, "work")
	w.succeed(w.awaitIteration(run, 1).Name, "work")

	w.expectSuccess(run, "pass", 3, "c")
	w.expectIterations(run, "1 Cancelled", "2 Cancelled", "3 Cancelled")
	expectSame(t, "the last iteration's task is cancelled", w.CustomRun(last).IsCancelled(), true)
	w.SucceededPipelineRun("p")
}

func TestLoopBreakDoesNotHideAFailure(t *testing.T) {
	w := newSteeredLoops(t)
	w.define("search", "\n  parallelism: 2"+breaksAfterWork)
	run := w.start("p", "search", "a,b,c", 0)
	first, second := w.awaitIteration(run, 1), w.awaitIteration(run, 2)
	w.succeed(first.Name, "endless")
	w.fail(first.Name, "work")
	w.FinishedPipelineRun(first.Name)
	w.succeed(second.Name, "work")

	w.expectEnd(run, "Failed")
	w.expectIterations(run, "1 Failed", "2 Cancelled")
}

func TestLoopBreakEndsOnlyTheInnermostLoop(t *testing.T) {
	w := newSteeredLoops(t)
	w.define("inner", breaksAfterWork)
	w.define("outer", `
  pipelineSpec:
    params: [{name: item, type: string}]
    tasks:
      - name: inner
        taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, name: inner}
        params: [{name: item, value: "$(params.item)1,$(params.item)2"}]
      - {name: after, runAfter: [inner], params: [{name: sum, value: 1 + 1}], `+celRef+`}`)
	run := w.start("p", "outer", "a,b", 0)
	for i, item := range []string{"a", "b"} {
		outer := w.awaitIteration(run, i+1)
		inner := w.awaitTask(outer.Name, "inner")
		first := w.awaitIteration(inner, 1)
		expectEntries(t, "an inner iteration's label", first.Labels, map[string]string{
			"custom.tekton.dev/pipelineLoop":        "inner",
			"custom.tekton.dev/parentPipelineRun":   outer.Name,
			"custom.tekton.dev/originalPipelineRun": "p",
		})
		w.succeed(first.Name, "work")
		w.expectSuccess(inner, "pass", 1, item+"1")
		w.expectIterations(inner, "1 Cancelled")
		expectSame(t, "the task after the inner loop", harness.Results(w.SucceededCustomRun(w.awaitTask(outer.Name, "after")))["sum"], "2")
	}
	w.expectSuccess(run, "succeeded", 2, "b")
	w.expectIterations(run, "1 Succeeded", "2 Succeeded")
	w.SucceededPipelineRun("p")
}

func TestLoopRetryRerunsTheFailedItem(t *testing.T) {
	w := newSteeredLoops(t)
	w.define("load", "\n  parallelism: 2"+oneHeldTask)
	run := w.start("p", "load", "a,b,c", 1)
	first, second := w.awaitIteration(run, 1), w.awaitIteration(run, 2)
	w.fail(first.Name, "work")
	w.WaitCustomRun(run, "the failure to be counted", func(run *v1beta1.CustomRun) bool {
		return len(w.Details(run).Failures) > 0
	})
	w.succeed(second.Name, "work")
	w.succeed(w.awaitIteration(run, 1).Name, "work")
	w.succeed(w.awaitIteration(run, 3).Name, "work")

	past := w.expectSuccess(run, "succeeded", 3, "c").Status.RetriesStatus
	w.expectIterations(run, "1 Failed deleted=True", "1 Succeeded", "2 Succeeded", "3 Succeeded")
	if len(past) != 1 || harness.StateOf(&past[0]).Reason != "Failed" {
		t.Errorf("retriesStatus is %+v, want one failure", past)
	}
	w.SucceededPipelineRun("p")
}

func TestLoopRetriesAreOneBudget(t *testing.T) {
	w := newSteeredLoops(t)
	w.define("load", oneHeldTask)
	run := w.start("p", "load", "a,b,c", 1)
	first := w.awaitIteration(run, 1)
	w.fail(first.Name, "work")
	w.FinishedPipelineRun(first.Name)
	w.succeed(w.awaitIteration(run, 1).Name, "work")
	w.fail(w.awaitIteration(run, 2).Name, "work")

	expectSame(t, "retries", len(w.expectEnd(run, "Failed").Status.RetriesStatus), 1)
	w.expectIterations(run, "1 Failed deleted=True", "1 Succeeded", "2 Failed")
	expectSame(t, "the PipelineRun's reason", harness.StateOf(&w.FinishedPipelineRun("p").Status).Reason, "Failed")
}

func TestLoopLabels(t *testing.T) {
	w := newSteeredLoops(t)
	w.Apply(`
apiVersion: custom.tekton.dev/v1alpha1
kind: PipelineLoop
metadata: {name: load, labels: {team: data}, annotations: {contact: data-team}}
spec:
  iterateParam: item` + oneHeldTask + `
---
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: p, labels: {team: web, tier: gold, pipeline/runid: "1234"}}
spec:
  pipelineSpec:
    tasks:
      - name: loop
        taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, name: load}
        params: [{name: item, value: [orders]}]`)
	child := w.awaitIteration("p-loop", 1)
	if !regexp.MustCompile(`^p-loop-00001-[a-z0-9]{5}$`).MatchString(child.Name) {
		t.Errorf("the child is named %s, want the run, the iteration and five characters", child.Name)
	}
	expectEntries(t, "the child's label", child.Labels, map[string]string{
		"team": "data", "tier": "gold", "tekton.dev/run": "p-loop",
		"custom.tekton.dev/pipelineLoop":        "load",
		"custom.tekton.dev/parentPipelineRun":   "p",
		"custom.tekton.dev/originalPipelineRun": "p",
		"pipeline/runid":                        "", "tekton.dev/pipelineRun": "", "tekton.dev/pipelineTask": "",
	})
	expectEntries(t, "the child's annotation", child.Annotations, map[string]string{
		"contact": "data-team", "custom.tekton.dev/pipelineLoopCurrentIterationItem": `"orders"`,
	})
	w.succeed(child.Name, "work")

	run := w.expectSuccess("p-loop", "succeeded", 1, "orders")
	expectEntries(t, "the run's label", run.Labels, map[string]string{"team": "data", "tier": "gold", "custom.tekton.dev/pipelineLoop": "load"})
	expectSame(t, "the run's annotation", run.Annotations["contact"], "data-team")
	type entry struct {
		Iteration int    `json:"iteration"`
		Item      string `json:"iterationItem"`
	}
	var fields struct {
		PipelineRuns map[string]entry `json:"pipelineRuns"`
	}
	w.Check(run.Status.DecodeExtraFields(&fields))
	expectSame(t, "extraFields.pipelineRuns", fields.PipelineRuns, map[string]entry{child.Name: {1, "orders"}})
}

func TestLoopLastTask(t *testing.T) {
	const definition = `
apiVersion: custom.tekton.dev/v1alpha1
kind: PipelineLoop
metadata: {name: until, labels: {last-loop-task: proceed}}
spec:
  iterateParam: item
  pipelineSpec:
    params: [{name: item, type: string}]
    tasks:
      - {name: work, ` + heldRef + `}
      - name: proceed
        runAfter: [work]
        when: [{input: $(params.item), operator: notin, values: [stop]}]
        params: [{name: ok, value: "true"}]
        ` + celRef

	t.Run("skipped by its when", func(t *testing.T) {
		w := newSteeredLoops(t)
		w.Apply(definition)
		run := w.start("p", "until", "a,stop,c", 0)
		w.succeed(w.awaitIteration(run, 1).Name, "work")
		w.succeed(w.awaitIteration(run, 2).Name, "work")
		w.expectSuccess(run, "pass", 2, "stop")
		w.expectIterations(run, "1 Succeeded", "2 Completed")
	})
	t.Run("skipped after a failure", func(t *testing.T) {
		w := newSteeredLoops(t)
		w.Apply(definition)
		run := w.start("p", "until", "a,b", 0)
		w.fail(w.awaitIteration(run, 1).Name, "work")
		w.expectEnd(run, "Failed")
		w.expectIterations(run, "1 Failed")
	})
}

func TestLoopCancelReachesNestedLoops(t *testing.T) {
	w := newSteeredLoops(t)
	w.define("inner", "\n  parallelism: 2"+oneHeldTask)
	w.define("outer", `
  pipelineSpec:
    params: [{name: item, type: string}]
    tasks:
      - name: inner
        taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, name: inner}
        params: [{name: item, value: "x,y,z"}]`)
	run := w.start("p", "outer", "a,b", 1)
	inner := w.awaitTask(w.awaitIteration(run, 1).Name, "inner")
	w.awaitTask(w.awaitIteration(inner, 2).Name, "work")
	w.PatchPipelineRun("p", "spec: {status: Cancelled}")

	w.expectEnd(run, "PipelineLoopRunCancelled")
	w.expectIterations(run, "1 Cancelled")
	w.expectEnd(inner, "PipelineLoopRunCancelled")
	w.expectIterations(inner, "1 Cancelled", "2 Cancelled")
}

func TestLoopDepthBelongsToEachRun(t *testing.T) {
	w := newSteeredLoops(t)
	// Counting down from n takes n nested calls, and a budget of 2 allows two of them.
	stored := w.Apply(`
apiVersion: custom.tekton.dev/v1alpha1
kind: PipelineLoop
metadata: {name: countdown, annotations: {maxNestedStackDepth: "2"}}
spec:
  iterateParam: item
  pipelineSpec:
    params: [{name: item, type: string}]
    tasks:
      - {name: less, params: [{name: left, value: $(params.item) - 1}], ` + celRef + `}
      - name: again
        when: [{input: $(tasks.less.results.left), operator: notin, values: ["0"]}]
        taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, name: countdown}
        params: [{name: item, value: "[$(tasks.less.results.left)]"}]`)[0]

	call := w.start("deep", "countdown", "[3]", 0)
	for range 2 {
		w.expectEnd(call, "Failed")
		call = w.awaitTask(w.iterations(call)[0].Name, "again")
	}
	w.expectEnd(call, "NestedCallStackLimitExceeded")
	w.expectIterations(call)

	later := w.start("later", "countdown", "[2]", 0)
	w.expectSuccess(later, "succeeded", 1, "2")
	w.expectSuccess(w.awaitTask(w.iterations(later)[0].Name, "again"), "succeeded", 1, "1")
	now, err := w.Dynamic.Resource(kfptekton.PipelineLoops).Namespace(w.Name).Get(t.Context(), "countdown", metav1.GetOptions{})
	w.Check(err)
	expectSame(t, "the definition's version", now.GetResourceVersion(), stored.GetResourceVersion())
}

func TestLoopRunsFromItsSnapshot(t *testing.T) {
	w := newSteeredLoops(t)
	const body = `
apiVersion: tekton.dev/v1
kind: Pipeline
metadata: {name: body}
spec:
  params: [{name: item, type: string}]
  tasks: [{name: %s, ` + heldRef + `}]`
	w.Apply(fmt.Sprintf(body, "work"))
	w.define("load", "\n  pipelineRef: {name: body}")
	run := w.start("p", "load", "a,b,c", 0)
	expectOriginalBody := func(number int) string {
		child := w.awaitIteration(run, number)
		if spec := child.PipelineRun.Spec.PipelineSpec; spec == nil || spec.Tasks[0].Name != "work" {
			t.Fatalf("iteration %d runs %+v, want the body that the loop began with", number, child.PipelineRun.Spec)
		}
		return child.Name
	}

	first := expectOriginalBody(1)
	w.Apply(fmt.Sprintf(body, "edited"))
	w.define("load", "\n  pipelineRef: {name: missing}")
	w.succeed(first, "work")
	second := expectOriginalBody(2)
	w.Check(w.Dynamic.Resource(kfptekton.PipelineLoops).Namespace(w.Name).Delete(t.Context(), "load", metav1.DeleteOptions{}))
	w.succeed(second, "work")
	w.succeed(expectOriginalBody(3), "work")
	w.expectSuccess(run, "succeeded", 3, "c")
}

// startWithExitHandler starts the PipelineRun p, ends its task, and gives the PipelineRun of its handler p-exit.
func (w steeredLoops) startWithExitHandler(end func(pipelineRun, task string)) (child harness.Child) {
	w.t.Helper()
	w.Apply(`
apiVersion: custom.tekton.dev/v1alpha1
kind: ExitHandler
metadata: {name: notify}
spec:
  pipelineSpec:
    params: [{name: outcome, type: string}]
    tasks: [{name: send, ` + heldRef + `}]
---
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: p}
spec:
  pipelineSpec:
    tasks: [{name: work, ` + heldRef + `}]
    finally:
      - name: exit
        taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: ExitHandler, name: notify}
        params: [{name: outcome, value: $(tasks.status)}]`)
	end("p", "work")
	w.WaitCustomRun("p-exit", "the handler's PipelineRun", func(*v1beta1.CustomRun) bool {
		for _, child = range w.iterations("p-exit") {
			return true
		}
		return false
	})
	return child
}

func TestExitHandlerEndings(t *testing.T) {
	t.Run("its success does not hide a failed task", func(t *testing.T) {
		w := newSteeredLoops(t)
		child := w.startWithExitHandler(w.fail)
		expectSame(t, "the handler's param", child.PipelineRun.Spec.Params[0].Value.StringVal, "Failed")
		w.succeed(child.Name, "send")
		var fields struct {
			Child string `json:"childPipelineRun"`
		}
		w.Check(w.expectEnd("p-exit", "Succeeded").Status.DecodeExtraFields(&fields))
		expectSame(t, "extraFields.childPipelineRun", fields.Child, child.Name)
		expectSame(t, "the PipelineRun's reason", harness.StateOf(&w.FinishedPipelineRun("p").Status).Reason, "Failed")
	})
	t.Run("its failure fails the PipelineRun", func(t *testing.T) {
		w := newSteeredLoops(t)
		w.fail(w.startWithExitHandler(w.succeed).Name, "send")
		w.expectEnd("p-exit", "Failed")
		expectSame(t, "the PipelineRun's reason", harness.StateOf(&w.FinishedPipelineRun("p").Status).Reason, "Failed")
	})
	t.Run("a cancel reaches its child", func(t *testing.T) {
		w := newSteeredLoops(t)
		child := w.startWithExitHandler(w.succeed)
		w.awaitTask(child.Name, "send")
		w.PatchPipelineRun("p", "spec: {status: Cancelled}")
		w.expectEnd("p-exit", "CustomRunCancelled")
		expectSame(t, "the child's reason", w.iterations("p-exit")[0].State.Reason, "Cancelled")
	})
}
