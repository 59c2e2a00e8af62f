package apiserver

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/configmap"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/test/harness"
)

// wholeLoopVariable, if set, makes the long loop run to its last item.
const wholeLoopVariable = "WEFT_FULL_SIZE"

// withFolders shows the controller every folder of config/compat as applied.
type withFolders struct{ configmap.Watcher }

func (w withFolders) WatchWithDefault(absent corev1.ConfigMap, observers ...configmap.Observer) {
	if absent.Name == config.MapName {
		w.Watch(absent.Name, observers...)
		return
	}
	absent.UID = "applied"
	for _, observe := range observers {
		observe(&absent)
	}
}

func (w *world) startForLoops() *replica { return w.startWith(replicaOptions{folders: true}) }

func (w *world) submitLoop(parallelism int, items ...string) {
	w.Helper()
	w.submit(fmt.Sprintf(`
iterateParam: item
parallelism: %d
pipelineSpec:
  params: [{name: item, type: string}]
  tasks:
  - {name: work, taskRef: {name: work}}
  - {name: pipelineloop-break-operation, taskRef: {name: work}}
`, parallelism), func(run *v1beta1.CustomRun) {
		run.Spec.CustomSpec.APIVersion, run.Spec.CustomSpec.Kind = "custom.tekton.dev/v1alpha1", "PipelineLoop"
		run.Spec.Params = v1beta1.Params{{Name: "item", Value: v1beta1.ParamValue{Type: v1beta1.ParamTypeArray, ArrayVal: items}}}
	})
}

func (w *world) createdSoFar() []metav1.ObjectMeta {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.Clip(w.created)
}

// awaitIteration gives the name of a loop's PipelineRun, counted from 1.
func (w *world) awaitIteration(number int) string {
	w.Helper()
	w.eventually(fmt.Sprint("iteration ", number), func() bool { return len(w.createdSoFar()) >= number })
	return w.createdSoFar()[number-1].Name
}

func (w *world) endIteration(name, status, reason, message string) {
	w.Helper()
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Succeeded","status":%q,"reason":%q,"message":%q}]}}`, status, reason, message)
	_, err := w.pipelineRuns.Patch(w.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	w.must(err)
}

// endTask gives an iteration a finished TaskRun, with the owner and the labels that Tekton would.
func (w *world) endTask(iteration, task string, how ending) {
	w.Helper()
	owner, err := w.pipelineRuns.Get(w.Context(), iteration, metav1.GetOptions{})
	w.must(err)
	name := iteration + "-" + task
	w.create(fmt.Sprintf(`
apiVersion: tekton.dev/v1
kind: TaskRun
metadata:
  name: %s
  labels: {%s: %s, tekton.dev/pipelineTask: %s}
  ownerReferences: [{apiVersion: tekton.dev/v1, kind: PipelineRun, name: %s, uid: %s, controller: true}]
spec: {taskRef: {name: work}}`, name, weft.RunLabel, owner.Labels[weft.RunLabel], task, owner.Name, owner.UID))
	_, err = w.taskRuns.Patch(w.Context(), name, types.MergePatchType, []byte(how), metav1.PatchOptions{}, "status")
	w.must(err)
}

func (w *world) confirmCancelOf(iteration string) {
	w.Helper()
	w.eventually("the cancel of "+iteration, func() bool {
		run, err := w.pipelineRuns.Get(w.Context(), iteration, metav1.GetOptions{})
		w.must(err)
		return run.IsCancelled()
	})
	w.endIteration(iteration, "False", "Cancelled", "")
}

func TestLoopHeedsABreak(t *testing.T) {
	for name, test := range map[string]struct {
		down bool
		how  ending
	}{
		"that succeeds": {how: success},
		"that fails":    {how: failure},
		"that ended while the controller was down": {down: true, how: success},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			controller := w.startForLoops()
			w.submitLoop(3, "a", "b", "c", "d")
			first, second, third := w.awaitIteration(1), w.awaitIteration(2), w.awaitIteration(3)
			if test.down {
				controller.crash()
				// The slot that this frees must stay empty.
				w.endIteration(first, "True", "Succeeded", "")
			}
			w.endTask(second, "pipelineloop-break-operation", test.how)
			if test.down {
				w.startForLoops()
			} else {
				w.confirmCancelOf(first)
			}
			w.confirmCancelOf(second)
			w.confirmCancelOf(third)

			if results := harness.Results(w.awaitEnd("Succeeded", "")); results["condition"] != "pass" || results["last-elem"] != "c" {
				t.Errorf("the results are %v, want a pass at c", results)
			}
			w.wantCreated("[a]", "[b]", "[c]")
		})
	}
}

// The watch of PipelineRuns can be ahead of that of their tasks.
func TestLoopJudgesAFailedIterationByAllItsTasks(t *testing.T) {
	const breakTask = "pipelineloop-break-operation"
	for name, test := range map[string]struct {
		// late ends the tasks, after the controller has seen the iteration fail.
		late   func(w *world, iteration string)
		reason string
	}{
		"only the break failed": {reason: "Succeeded", late: func(w *world, iteration string) {
			w.endTask(iteration, "work", success)
			w.endTask(iteration, breakTask, failure)
		}},
		"another task failed too": {reason: "Failed", late: func(w *world, iteration string) {
			w.endTask(iteration, breakTask, failure)
			w.endTask(iteration, "work", failure)
		}},
		"its tasks were deleted": {reason: "Failed", late: func(*world, string) {}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.startForLoops()
			w.submitLoop(1, "a", "b")
			iteration := w.awaitIteration(1)
			patch := endingOf("False", "Failed", `,"childReferences":[{"pipelineTaskName":"work"},{"pipelineTaskName":"`+breakTask+`"}]`)
			_, err := w.pipelineRuns.Patch(w.Context(), iteration, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
			w.must(err)
			w.settle()
			test.late(w, iteration)
			w.awaitEnd(test.reason, "")
			w.wantCreated("[a]")
		})
	}
}

func TestLongLoopKeepsItsStatusSmall(t *testing.T) {
	const count, parallelism, sample, limit = 10_000, 20, 100, 16 << 10
	w := newWorld(t)
	controller := w.startForLoops()
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprint("table-", i)
		if i < sample+parallelism {
			items[i] += "?" + strings.Repeat("column=a&", 40) // JSON writes & as six bytes
		}
	}
	w.submitLoop(parallelism, items...)

	succeeding := sample
	if os.Getenv(wholeLoopVariable) != "" {
		succeeding = count
	}
	for i := range succeeding {
		w.endIteration(w.awaitIteration(i+1), "True", "Succeeded", "")
		if (i+1)%500 == 0 {
			t.Logf("%d iterations have ended", i+1)
		}
	}
	if succeeding == count {
		if last := harness.Results(w.awaitEnd("Succeeded", "Iterations completed: 10000"))["last-elem"]; last != items[count-1] {
			t.Errorf("the last item is %q, want %q", last, items[count-1])
		}
	} else {
		// Failures with long messages give the largest status.
		w.awaitIteration(sample + parallelism)
		for _, child := range w.createdSoFar()[sample:] {
			w.endIteration(child.Name, "False", "Failed", strings.Repeat("the warehouse is locked; ", 200))
		}
		w.awaitEnd("Failed", fmt.Sprint("Iterations completed: ", sample+parallelism))
	}

	largest := 0
	for _, write := range controller.sent(func(c call) bool { return c.action == writeStatus }) {
		var run struct {
			Status json.RawMessage `json:"status"`
		}
		w.must(json.Unmarshal(write.body, &run))
		largest = max(largest, len(run.Status))
	}
	if largest == 0 || largest >= limit {
		t.Errorf("the largest status has %d bytes, want some and under %d", largest, limit)
	}
	t.Logf("the largest of %d statuses has %d bytes", controller.count(writeStatus), largest)
}
