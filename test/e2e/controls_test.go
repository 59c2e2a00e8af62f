package e2e

import (
	"strings"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/test/harness"
)

func messageHas(phrase string) func(*v1beta1.CustomRun) bool {
	return func(run *v1beta1.CustomRun) bool {
		return strings.Contains(harness.StateOf(&run.Status).Message, phrase)
	}
}

// waitCounts waits until the status has these counts. It is written after the children that it reports are created.
func waitCounts(ns *harness.Namespace, run string, succeeded, running int) {
	ns.WaitCustomRun(run, "the counts to change", func(run *v1beta1.CustomRun) bool {
		counts := ns.Details(run).Counts
		return counts.Succeeded == succeeded && counts.Running == running
	})
}

func TestPause(t *testing.T) {
	ns := setUp(t)
	run := startGraph(ns, onKwok+`
tasks:
  - {name: first, taskRef: {name: held}}
  - {name: second, taskRef: {name: instant}, runAfter: [first]}`)
	first := ns.WaitChild(run, "first", 0)
	ns.Annotate(run, weft.PausedAnnotation, "true")
	ns.WaitCustomRun(run, "the pause", func(run *v1beta1.CustomRun) bool { return harness.StateOf(&run.Status).Reason == "Paused" })

	release(t, ns, first)
	waitCounts(ns, run, 1, 0)
	expectAttempts(t, ns.Children(run), map[string]int{"first": 1})

	ns.Annotate(run, weft.PausedAnnotation, "false")
	ns.SucceededCustomRun(run)
	expectAttempts(t, ns.Children(run), map[string]int{"first": 1, "second": 1})
}

func TestLiveParallelism(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ name, onGraph, onTask, prefix string }{
		{name: "of the run", onGraph: "parallelism: 1"},
		{name: "of a task", onTask: "parallelism: 1", prefix: "load="},
	} {
		t.Run(tc.name, func(t *testing.T) {
			ns := setUp(t)
			run := startGraph(ns, tc.onGraph+onKwok+`
tasks:
  - name: load
    taskRef: {name: held}
    forEach: {items: [a, b, c, d]}
    `+tc.onTask)
			waitCounts(ns, run, 0, 1)
			ns.Annotate(run, weft.ParallelismAnnotation, tc.prefix+"3")
			waitCounts(ns, run, 0, 3)

			// Lowering it cancels nothing, and holds d back until all three have ended.
			ns.Annotate(run, weft.ParallelismAnnotation, tc.prefix+"1")
			ns.Annotate(run, weft.PausedAnnotation, "noticed")
			ns.WaitCustomRun(run, "the annotations to be seen", messageHas("noticed"))
			release(t, ns, ns.WaitChild(run, "load[a]", 0))
			release(t, ns, ns.WaitChild(run, "load[b]", 0))
			waitCounts(ns, run, 2, 1)
			expectAttempts(t, ns.Children(run), map[string]int{"load[a]": 1, "load[b]": 1, "load[c]": 1})

			release(t, ns, ns.WaitChild(run, "load[c]", 0))
			release(t, ns, ns.WaitChild(run, "load[d]", 0))
			ns.SucceededCustomRun(run)
		})
	}
}

func TestRetryOfOneItem(t *testing.T) {
	ns := setUp(t)
	run := startGraph(ns, onKwok+`
onFailure: continue
tasks:
  - {name: load, taskRef: {name: held}, forEach: {items: [orders, users]}}
  - {name: report, taskRef: {name: instant}, runAfter: [load]}
  - {name: keep-open, taskRef: {name: held}}`)
	release(t, ns, ns.WaitChild(run, "load[users]", 0))
	kill(t, ns, ns.WaitChild(run, "load[orders]", 0), "Error", 1)
	ns.WaitCustomRun(run, "the report to be skipped", messageHas("1 skipped"))

	ns.Annotate(run, weft.RetryAnnotation, "1:load[orders]")
	release(t, ns, ns.WaitChild(run, "load[orders]", 1))
	ns.WaitChild(run, "report", 0)
	release(t, ns, ns.WaitChild(run, "keep-open", 0))

	ns.SucceededCustomRun(run)
	expectAttempts(t, ns.Children(run), map[string]int{"load[orders]": 2, "load[users]": 1, "report": 1, "keep-open": 1})
}

func TestAbortSkipsFinally(t *testing.T) {
	ns := setUp(t)
	run := startGraph(ns, stuck)
	ns.WaitChild(run, "work[first]", 0)
	ns.Annotate(run, weft.AbortAnnotation, "true")

	expectFailure(t, &ns.FinishedCustomRun(run).Status, "CustomRunCancelled", "aborted")
	expectAttempts(t, ns.Children(run), map[string]int{"work[first]": 1})
}

func TestAbortEndsFinally(t *testing.T) {
	ns := setUp(t)
	run := startGraph(ns, onKwok+`
tasks: [{name: work, wait: {duration: 0s}}]
finally: [{name: clean, taskRef: {name: held}}]`)
	ns.WaitChild(run, "clean", 0)
	ns.Annotate(run, weft.AbortAnnotation, "true")

	expectFailure(t, &ns.FinishedCustomRun(run).Status, "CustomRunCancelled", "aborted")
	ns.Eventually("clean to be cancelled", func() (bool, error) {
		return ns.Children(run)["clean"][0].State.Reason == "TaskRunCancelled", nil
	})
}
