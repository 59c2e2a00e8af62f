package apiserver

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	knative "knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft"
)

func (w *world) createSemaphores(limit int, names ...string) {
	for _, name := range names {
		w.create(fmt.Sprintf("{apiVersion: weft.dev/v1alpha1, kind: Semaphore, metadata: {name: %s}, spec: {limit: %d}}", name, limit))
	}
}

func (w *world) allRuns() []v1beta1.CustomRun {
	w.Helper()
	list, err := w.runs.List(w.Context(), metav1.ListOptions{})
	w.must(err)
	return list.Items
}

// deadlocked lists the nodes that have failed with the reason Deadlock, as run:path.
func (w *world) deadlocked() (nodes []string) {
	for _, run := range w.allRuns() {
		for _, failure := range status.Details(&run).Failures {
			if failure.Reason == "Deadlock" {
				nodes = append(nodes, run.Name+":"+failure.Path)
			}
		}
	}
	return nodes
}

func (w *world) wantDeadlocked(want ...string) {
	w.Helper()
	if got := w.deadlocked(); !slices.Equal(got, want) {
		w.Fatalf("failed in a deadlock: %q, want %q", got, want)
	}
}

// outlastTheDetector gives Weft the time for two whole searches. Nothing announces a search that finds nothing.
func (w *world) outlastTheDetector() { time.Sleep(13 * time.Second) }

// nested holds one lock around a first task, and then a second that needs another.
func nested(name, outer, inner string) string {
	return fmt.Sprintf(`{name: %s, locks: [{name: %s}], graphSpec: {tasks: [
  {name: first, taskRef: {name: work}}, {name: second, runAfter: [first], locks: [{name: %s}], taskRef: {name: work}}]}}`, name, outer, inner)
}

func customGraph(spec string) string {
	return "taskSpec: {apiVersion: weft.dev/v1alpha1, kind: Graph, spec: {" + spec + "}}"
}

const needsA = "tasks: [{name: inner, locks: [{name: a}], taskRef: {name: work}}]"

func TestADeadlockWithinARunFailsOneParty(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.createSemaphores(1, "a", "b")
	w.submit("onFailure: continue\ntasks: [" + nested("ab", "a", "b") + ", " + nested("ba", "b", "a") + "]")
	w.awaitChild("ab/first")
	w.awaitChild("ba/first")
	w.succeedAll()
	w.awaitEnd("Failed", `deadlock: task "ba/second" of run nightly waits for Semaphore "a", held by task "ab" of run nightly; `+
		`task "ab/second" of run nightly waits for Semaphore "b", held by task "ba" of run nightly`)
	w.wantDeadlocked("nightly:ba/second")
	if got := status.Details(w.run()).Counts.Succeeded; got != 3 {
		t.Errorf("%d tasks succeeded, want all but the victim", got)
	}
}

// only is a bucket of one run, or of all but that one.
type only struct {
	run    string
	others bool
}

func (only) Name() string                        { return "only" }
func (b only) Has(key types.NamespacedName) bool { return (key.Name == b.run) != b.others }

// lead has a replica lead one bucket in place of all.
func (r *replica) lead(bucket only) {
	leader := r.impl.Reconciler.(interface {
		knative.LeaderAware
		IsLeaderFor(types.NamespacedName) bool
	})
	r.world.eventually("the replica to lead", func() bool { return leader.IsLeaderFor(types.NamespacedName{}) })
	leader.Demote(knative.UniversalBucket())
	r.world.must(leader.Promote(bucket, r.impl.MaybeEnqueueBucketKey))
}

func TestADeadlockAcrossReplicasFailsTheYoungerHolderAndNoBystander(t *testing.T) {
	w := newWorld(t)
	w.start().lead(only{run: runName})
	w.start().lead(only{run: runName, others: true})
	w.createSemaphores(1, "a", "b", "c")
	w.submit("tasks: ["+nested("ab", "a", "b")+"]", named("older"))
	w.awaitChild("ab/first")
	w.submit("tasks: [" + nested("ba", "b", "a") + "]")
	w.awaitChild("ba/first")
	w.submit("tasks: ["+nested("ca", "c", "a")+"]", named("bystander"))
	w.succeedUntil("the others to succeed", func() bool { return w.runNamed("older").IsSuccessful() && w.runNamed("bystander").IsSuccessful() })
	w.awaitEnd("Failed", `waits for Semaphore "a", held by task "ab" of run older`)
	w.wantDeadlocked("nightly:ba/second")
}

func TestNobodyFailsWhileAHolderCanGoOn(t *testing.T) {
	t.Run("another holder of the slots", func(t *testing.T) {
		w := newWorld(t)
		w.start()
		w.createSemaphores(2, "a")
		w.submit("tasks: [{name: busy, locks: [{name: a}], taskRef: {name: work}}]", named("busy"))
		w.awaitChild("busy")
		w.submit("tasks: [{name: call, locks: [{name: a}], " + customGraph(needsA) + "}]")
		w.outlastTheDetector()
		w.wantCreated("busy", "call")
		w.succeedAll()
		w.awaitEnd("Succeeded", "")
	})
	t.Run("a task beside the one that waits", func(t *testing.T) {
		w := newWorld(t)
		w.start()
		w.createSemaphores(1, "a")
		w.submit("tasks: [{name: outer, locks: [{name: a}], graphSpec: {tasks: [{name: busy, taskRef: {name: work}}, {name: call, " + customGraph(needsA) + "}]}}]")
		w.outlastTheDetector()
		w.wantDeadlocked()
		w.succeedAll()
		w.awaitEnd("Failed", "deadlock")
	})
	t.Run("a cancel that its leader has not acted on", func(t *testing.T) {
		w := newWorld(t)
		stalled := w.start()
		stalled.lead(only{run: "older"})
		w.start().lead(only{run: "older", others: true})
		w.createSemaphores(1, "a", "b")
		w.submit("tasks: ["+nested("ab", "a", "b")+"]", named("older"))
		first := w.awaitChild("ab/first")
		w.submit("tasks: [" + nested("ba", "b", "a") + "]")
		second := w.awaitChild("ba/first")
		w.end(first, success)
		w.eventually("the older run to wait", func() bool { return strings.Contains(conditionOf(w.runNamed("older")).Message, `Semaphore "b"`) })
		stalled.crash()
		_, err := w.runs.Patch(t.Context(), "older", types.MergePatchType, []byte(`{"spec":{"status":"RunCancelled"}}`), metav1.PatchOptions{})
		w.must(err)
		w.end(second, success)
		w.outlastTheDetector()
		w.start().lead(only{run: "older"})
		w.succeedAll()
		w.awaitEnd("Succeeded", "")
	})
}

func TestADeadlockThroughACustomTask(t *testing.T) {
	for name, test := range map[string]struct {
		limit       int
		graph, want string
	}{
		"its parent's lock": {1, "tasks: [{name: call, locks: [{name: a}], " + customGraph(needsA) + "}]", `waits for Semaphore "a", held by task "call" of run nightly`},
		"its grandparent's key": {
			1, "concurrency: {key: k}\ntasks: [{name: call, " + customGraph("tasks: [{name: call, "+customGraph("concurrency: {key: k}, "+needsA)+"}]") + "}]",
			`waits for concurrency group "k", held by run nightly`,
		},
		"many beneath one holder": {
			1, "tasks: [{name: outer, locks: [{name: a}], graphSpec: {tasks: [{name: call, forEach: {range: {to: 12}}, " + customGraph(needsA) + "}]}}]",
			`held by task "outer" of run nightly`,
		},
		"the slot that the holder needs": {
			1, `parallelism: 1
tasks:
- {name: call, ` + customGraph("tasks: [{name: nap, wait: {duration: 2s}}, {name: inner, runAfter: [nap], locks: [{name: a}], taskRef: {name: work}}]") + `}
- {name: outer, locks: [{name: a}], graphSpec: {tasks: [{name: nap, wait: {duration: 1s}}, {name: work, runAfter: [nap], taskRef: {name: work}}]}}`,
			`held by task "outer" of run nightly`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start()
			w.createSemaphores(test.limit, "a")
			w.submit(test.graph)
			w.succeedAll()
			w.awaitEnd("Failed", test.want)
		})
	}
}

func TestADeadlockOverTwoSlotsFailsOneOfTheirHolders(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.createSemaphores(2, "a")
	w.submit("tasks: [{name: call, forEach: {items: [p, q]}, locks: [{name: a}], " + customGraph(needsA) + "}]")
	w.succeedAll()
	w.awaitEnd("Failed", `held by task "call[q]" of run nightly`)
	w.wantCreated("call[p]", "call[q]", "inner")
}

func TestADeadlockThroughAPipelineRun(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.createSemaphores(1, "a")
	w.submit("tasks: [{name: call, locks: [{name: a}], pipelineSpec: {tasks: [{name: graph, " + customGraph(needsA) + "}, {name: build, taskRef: {name: work}}]}}]")
	var pipeline metav1.ObjectMeta
	w.eventually("the PipelineRun", func() bool {
		list, err := w.pipelineRuns.List(t.Context(), metav1.ListOptions{})
		w.must(err)
		for _, item := range list.Items {
			pipeline = item.ObjectMeta
		}
		return pipeline.Name != ""
	})
	// As Tekton would, if it were slow to start the second task.
	report := func(references string) {
		_, err := w.pipelineRuns.Patch(t.Context(), pipeline.Name, types.MergePatchType, []byte(`{"status": {"pipelineSpec": {"tasks": [{"name": "graph"}, {"name": "build"}]},
"childReferences": [{"kind": "CustomRun", "name": "inner", "pipelineTaskName": "graph"}`+references+`]}}`), metav1.PatchOptions{}, "status")
		w.must(err)
	}
	w.submit(needsA, named("inner"), func(run *v1beta1.CustomRun) {
		run.Labels = map[string]string{weft.BeneathLabelPrefix + string(w.run().UID): ""}
	})
	report("")
	w.outlastTheDetector()
	w.wantDeadlocked()

	w.create("{apiVersion: tekton.dev/v1, kind: TaskRun, metadata: {name: build}, spec: {taskRef: {name: work}}}")
	report(`, {"kind": "TaskRun", "name": "build", "pipelineTaskName": "build"}`)
	w.outlastTheDetector()
	w.wantDeadlocked()

	_, err := w.taskRuns.Patch(t.Context(), "build", types.MergePatchType, []byte(success), metav1.PatchOptions{}, "status")
	w.must(err)
	w.eventually("the inner run to fail", func() bool { return w.runNamed("inner").IsDone() })
	w.wantDeadlocked("inner:inner")
}
