package apiserver

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/pkg/apis/weft"
)

func TestNoAttemptAfterAStopAndFinallyOnce(t *testing.T) {
	byParent := func(message v1beta1.CustomRunSpecStatusMessage) string {
		return fmt.Sprintf(`{"spec":{"status":"RunCancelled","statusMessage":%q}}`, message)
	}
	for name, test := range map[string]struct{ patch, reason, message string }{
		"cancel":           {byParent(v1beta1.CustomRunCancelledByPipelineMsg), "CustomRunCancelled", string(v1beta1.CustomRunCancelledByPipelineMsg)},
		"parent's timeout": {byParent(v1beta1.CustomRunCancelledByPipelineTimeoutMsg), "CustomRunCancelled", string(v1beta1.CustomRunCancelledByPipelineTimeoutMsg)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			first := w.start()
			w.submit(retriedWithFinally, func(run *v1beta1.CustomRun) { run.Spec.Retries = 2 })
			w.awaitChild("flaky")
			w.patch(test.patch)
			// The child fails of itself as the cancel reaches it, which would earn it a retry.
			w.end(w.awaitCancelOf("flaky"), failure)
			clean := w.awaitChild("clean")
			w.wantCreated("flaky", "clean")
			first.crash()
			w.start()
			w.end(clean, success)
			w.awaitEnd(test.reason, test.message)
			w.wantCreated("flaky", "clean")
		})
	}
}

func TestDeadlineStartsNothingButFinally(t *testing.T) {
	w := newWorld(t)
	// Creates fail until finally's, so the deadline finds an attempt that is launched and not yet made.
	w.startWith(replicaOptions{fault: func(c call, _ func() int) error {
		if c.action == createTaskRun && !strings.Contains(string(c.body), `"weft.dev/path":"clean"`) {
			return errWebhookDown
		}
		return nil
	}})
	w.submit(retriedWithFinally + "timeouts: {tasks: 1s}\n")
	w.finish("clean", success)
	w.awaitEnd("CustomRunTimedOut", "timed out after 1s")
	w.wantCreated("clean")
}

func TestRunTimeoutCancelsItsChild(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.submit(retriedWithFinally, func(run *v1beta1.CustomRun) { run.Spec.Timeout = &metav1.Duration{Duration: 12 * time.Second} })
	w.end(w.awaitCancelOf("flaky"), failure)
	w.finish("clean", success)
	w.awaitEnd("CustomRunTimedOut", "timed out after 12s")
	w.wantCreated("flaky", "clean")
}

func TestFinishedIsFinal(t *testing.T) {
	w := newWorld(t)
	first := w.start()
	w.submit(chain)
	w.succeedAll()
	final := w.awaitEnd("Succeeded", "2/2 done").Status
	w.cancel()
	w.annotate(weft.RetryAnnotation, "1:first")
	w.settle()
	first.crash()
	w.start()
	w.settle()
	if diff := cmp.Diff(final, w.run().Status); diff != "" {
		t.Errorf("the final status changed:\n%s", diff)
	}
	w.wantCreated("first", "second")
}

func TestCancelBeforeAChildPipelineRunHasAStatus(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.submit(`
tasks:
- name: release
  retries: 1
  pipelineSpec:
    tasks: [{name: build, taskRef: {name: work}}]
`)
	var child tektonv1.PipelineRun
	found := func() bool {
		list, err := w.pipelineRuns.List(t.Context(), metav1.ListOptions{})
		w.must(err)
		if len(list.Items) > 0 {
			child = list.Items[0]
		}
		return child.Name != ""
	}
	w.eventually("the PipelineRun", found)
	w.cancel()
	w.eventually("its cancel", func() bool { return found() && child.IsCancelled() })
	w.awaitStatus("Stopping")
	_, err := w.pipelineRuns.Patch(t.Context(), child.Name, types.MergePatchType, []byte(endingOf("False", "Cancelled", "")), metav1.PatchOptions{}, "status")
	w.must(err)
	w.awaitEnd("CustomRunCancelled", "")
	w.wantCreated("release")
}

func TestRetryAndFinallyWaitForThePod(t *testing.T) {
	for name, test := range map[string]struct {
		stop func(*world, *tektonv1.TaskRun)
		next string
	}{
		"a retry after a timeout": {func(w *world, child *tektonv1.TaskRun) { w.end(child, timedOut) }, "flaky"},
		"a retry after a loss":    {(*world).deleteChild, "flaky"},
		"finally after a cancel": {func(w *world, _ *tektonv1.TaskRun) {
			w.cancel()
			w.end(w.awaitCancelOf("flaky"), cancelled)
		}, "clean"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			first := w.start()
			w.submit(retriedWithFinally)
			child := w.awaitChild("flaky")
			stopPod := w.startPod(child)
			test.stop(w, child)
			w.awaitStatus("waiting for pod " + child.Name + "-pod to stop")
			w.eventually("the UID to be journaled", func() bool { return w.journalHas(string(child.UID)) })
			first.crash()
			second := w.start()
			w.eventually("the next leader to look twice", func() bool { return second.count("GET pods") >= 2 })
			w.wantCreated("flaky")
			stopPod()
			w.wantCreated("flaky", test.next)
		})
	}
}

func TestCustomTaskThatIgnoresACancel(t *testing.T) {
	launch := func(t *testing.T) (w *world, child string) {
		t.Helper()
		w = newWorld(t)
		w.start()
		w.submit(`tasks: [{name: scan, taskRef: {apiVersion: example.dev/v1, kind: Scan}}]`)
		w.wantCreated("scan")
		return w, w.created[0].Name
	}
	t.Run("because nothing serves it", func(t *testing.T) {
		w, _ := launch(t)
		w.cancel()
		w.awaitEnd("CustomRunCancelled", "")
	})
	t.Run("is ended by an abort", func(t *testing.T) {
		w, child := launch(t)
		_, err := w.runs.Patch(t.Context(), child, types.MergePatchType, []byte(endingOf("Unknown", "Running", "")), metav1.PatchOptions{}, "status")
		w.must(err)
		w.annotate(weft.AbortAnnotation, "true")
		w.awaitEnd("CustomRunCancelled", "aborted")
	})
}

func TestWholeRunRetryKeepsSuccesses(t *testing.T) {
	w := newWorld(t)
	first := w.start()
	w.submit(chain+"finally: [{name: clean, taskRef: {name: work}}]\n", func(run *v1beta1.CustomRun) { run.Spec.Retries = 1 })
	w.finish("first", success)
	w.finish("second", failure)
	w.finish("clean", success)
	w.wantCreated("first", "second", "clean", "second")
	first.crash()
	w.start()
	w.succeedAll()
	run := w.awaitEnd("Succeeded", "3/3 done")
	w.wantCreated("first", "second", "clean", "second", "clean")
	if past := run.Status.RetriesStatus; len(past) != 1 || !past[0].Conditions[0].IsFalse() || past[0].CompletionTime == nil {
		t.Errorf("retriesStatus is %+v, want one failed attempt", past)
	}
}
