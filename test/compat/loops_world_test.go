package compat

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/test/harness"
)

const (
	// heldRef makes a task that no controller serves. It needs no pod, and ends when the test says.
	heldRef  = `taskRef: {apiVersion: test.weft.dev/v1, kind: Held}`
	breakRef = `taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: BreakTask, name: pipelineloop-break-operation}`
	celRef   = `taskRef: {apiVersion: cel.tekton.dev/v1alpha1, kind: CEL, name: cel_condition}`
)

// steeredLoops is a namespace in which a test ends the tasks of loops by hand.
type steeredLoops struct {
	*harness.Namespace
	t *testing.T
}

func newSteeredLoops(t *testing.T) steeredLoops {
	t.Helper()
	t.Parallel()
	return steeredLoops{harness.Cluster(t).NewNamespace(t), t}
}

// define applies a PipelineLoop over the param item. The rest of its spec is indented by two.
func (w steeredLoops) define(name, spec string) {
	w.t.Helper()
	w.Apply(`
apiVersion: custom.tekton.dev/v1alpha1
kind: PipelineLoop
metadata: {name: ` + name + `}
spec:
  iterateParam: item` + spec)
}

// start creates a PipelineRun whose one task is a loop, and gives the name of that task's CustomRun.
func (w steeredLoops) start(name, loop, items string, retries int) string {
	w.t.Helper()
	w.Apply(fmt.Sprintf(`
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: %s}
spec:
  pipelineSpec:
    tasks:
      - name: loop
        retries: %d
        taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, name: %s}
        params: [{name: item, value: %q}]`, name, retries, loop, items))
	return name + "-loop"
}

// iterations lists a loop's PipelineRuns, those that were replaced too.
func (w steeredLoops) iterations(run string) []harness.Child {
	w.t.Helper()
	var all []harness.Child
	for _, attempts := range w.Children(run) {
		all = append(all, attempts...)
	}
	return all
}

// awaitIteration gives the unfinished PipelineRun of an iteration, counted from 1.
func (w steeredLoops) awaitIteration(run string, number int) (found harness.Child) {
	w.t.Helper()
	w.WaitCustomRun(run, fmt.Sprint("iteration ", number), func(*v1beta1.CustomRun) bool {
		for _, child := range w.iterations(run) {
			if child.Labels[iterationLabel] == strconv.Itoa(number) && !child.State.Done() && child.Labels["deleted"] == "" {
				found = child
			}
		}
		return found.Name != ""
	})
	return found
}

// awaitTask gives the name of the CustomRun of a PipelineRun's task, once the status has it. Tekton cancels no other.
func (w steeredLoops) awaitTask(pipelineRun, task string) (name string) {
	w.t.Helper()
	w.Eventually("task "+task+" of "+pipelineRun, func() (bool, error) {
		run, err := w.Tekton.TektonV1().PipelineRuns(w.Name).Get(w.t.Context(), pipelineRun, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		for _, child := range run.Status.ChildReferences {
			if child.PipelineTaskName == task {
				name = child.Name
			}
		}
		return name != "", nil
	})
	return name
}

func (w steeredLoops) succeed(pipelineRun, task string) {
	w.t.Helper()
	w.end(pipelineRun, task, `"status":"True","reason":"Succeeded"`)
}

func (w steeredLoops) fail(pipelineRun, task string) {
	w.t.Helper()
	w.end(pipelineRun, task, `"status":"False","reason":"Failed"`)
}

func (w steeredLoops) end(pipelineRun, task, condition string) {
	w.t.Helper()
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Succeeded",%s,"lastTransitionTime":%q}]}}`, condition, time.Now().Format(time.RFC3339))
	_, err := w.Tekton.TektonV1beta1().CustomRuns(w.Name).Patch(w.t.Context(), w.awaitTask(pipelineRun, task), types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	w.Check(err)
}

// expectEnd waits for a CustomRun to end, and checks its reason.
func (w steeredLoops) expectEnd(name, reason string) *v1beta1.CustomRun {
	w.t.Helper()
	run := w.FinishedCustomRun(name)
	if state := harness.StateOf(&run.Status); state.Reason != reason || state.Succeeded() != (reason == "Succeeded") {
		w.t.Fatalf("%s ended as %s, want %s", name, state, reason)
	}
	return run
}

// expectSuccess waits for a loop to succeed, and checks its results.
func (w steeredLoops) expectSuccess(name, condition string, lastIndex int, lastItem string) *v1beta1.CustomRun {
	w.t.Helper()
	run := w.expectEnd(name, "Succeeded")
	expectSame(w.t, "results of "+name, harness.Results(run), map[string]string{"condition": condition, "last-idx": strconv.Itoa(lastIndex), "last-elem": lastItem})
	return run
}

// expectIterations checks all of a loop's PipelineRuns, each as its number, its reason and any label deleted.
func (w steeredLoops) expectIterations(run string, want ...string) {
	w.t.Helper()
	var got []string
	for _, child := range w.iterations(run) {
		line := child.Labels[iterationLabel] + " " + child.State.Reason
		if deleted, labelled := child.Labels["deleted"]; labelled {
			line += " deleted=" + deleted
		}
		got = append(got, line)
	}
	slices.Sort(got)
	expectSame(w.t, "iterations of "+run, got, want)
}

func expectSame[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// expectEntries checks some labels or annotations. An empty value stands for an absent key.
func expectEntries(t *testing.T, what string, got, want map[string]string) {
	t.Helper()
	for key, value := range want {
		expectSame(t, what+" "+key, got[key], value)
	}
}
