package apiserver

import (
	"testing"

	"weft.dev/weft/pkg/apis/weft"
)

func TestPause(t *testing.T) {
	t.Run("starts nothing until it is lifted", func(t *testing.T) {
		w := newWorld(t)
		w.start()
		w.submit(chain)
		child := w.awaitChild("first")
		w.annotate(weft.PausedAnnotation, "true")
		w.awaitStatus("Paused")
		w.end(child, success)
		w.awaitStatus("Paused: 1/2 done")
		w.wantCreated("first")
		w.annotate(weft.PausedAnnotation, "false")
		second := w.awaitChild("second")
		if value, inherited := second.Annotations[weft.PausedAnnotation]; inherited {
			t.Errorf("the child inherited the control, as %q", value)
		}
		w.end(second, success)
		w.awaitEnd("Succeeded", "2/2 done")
	})
	t.Run("holds back a child that was waiting to be created", func(t *testing.T) {
		w := newWorld(t)
		first := w.startWith(replicaOptions{fault: failing(createTaskRun, errWebhookDown)})
		w.submit(chain)
		w.awaitStatus("waiting to create")
		first.crash()
		w.annotate(weft.PausedAnnotation, "true")
		w.start()
		w.awaitStatus("Paused")
		w.wantCreated()
		w.annotate(weft.PausedAnnotation, "false")
		w.succeedAll()
		w.awaitEnd("Succeeded", "2/2 done")
	})
}

func TestLiveParallelism(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.submit(`tasks: [{name: load, taskRef: {name: work}, forEach: {items: [a, b, c, d]}, parallelism: 1}]`)
	w.awaitStatus("1 running")
	w.annotate(weft.ParallelismAnnotation, "load=many")
	w.awaitStatus(`ignoring weft.dev/parallelism "load=many"`)
	w.annotate(weft.ParallelismAnnotation, "load=3")
	w.wantCreated("load[a]", "load[b]", "load[c]")

	w.annotate(weft.ParallelismAnnotation, "1")
	w.settle()
	w.finish("load[a]", success)
	w.finish("load[b]", success)
	w.awaitStatus("2/4 done, 1 running")
	w.wantCreated("load[a]", "load[b]", "load[c]")
	if w.awaitChild("load[c]").IsCancelled() {
		t.Error("lowering the bound cancelled a child")
	}
	w.succeedAll()
	w.awaitEnd("Succeeded", "4/4 done")
}

func TestRetryRequestIsServedOnce(t *testing.T) {
	w := newWorld(t)
	first := w.start()
	w.submit(chain + "- {name: slow, taskRef: {name: work}}\n")
	w.finish("first", failure)
	w.awaitStatus("1 failed")
	w.annotate(weft.RetryAnnotation, "1:first")
	w.wantCreated("first", "slow", "first")
	first.crash()
	w.finish("first", endingOf("False", "StepFailed", ""))

	w.start()
	w.eventually("the second failure to be journaled", func() bool { return w.journalHas("StepFailed") })
	w.settle()
	w.wantCreated("first", "slow", "first")
	w.annotate(weft.RetryAnnotation, "2:first")
	w.finish("first", success)
	w.succeedAll()
	w.awaitEnd("Succeeded", "3/3 done")
	w.wantCreated("first", "slow", "first", "first", "second")
}

func TestAbort(t *testing.T) {
	t.Run("skips finally, and does not wait for a pod that cannot stop", func(t *testing.T) {
		w := newWorld(t)
		w.start()
		w.submit(retriedWithFinally)
		w.startPod(w.awaitChild("flaky"))
		w.annotate(weft.AbortAnnotation, "true")
		w.end(w.awaitCancelOf("flaky"), cancelled)
		w.awaitEnd("CustomRunCancelled", "aborted")
		w.wantCreated("flaky")
	})
	t.Run("cancels a finally that has begun", func(t *testing.T) {
		w := newWorld(t)
		w.start()
		w.submit(retriedWithFinally)
		w.finish("flaky", success)
		w.finish("next", success)
		w.awaitChild("clean")
		w.annotate(weft.AbortAnnotation, "true")
		w.end(w.awaitCancelOf("clean"), cancelled)
		w.awaitEnd("CustomRunCancelled", "aborted")
	})
}
