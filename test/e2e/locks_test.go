package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"weft.dev/weft/test/harness"
)

func semaphore(name string, limit int) string {
	return document("weft.dev/v1alpha1", "Semaphore", name, fmt.Sprint("limit: ", limit))
}

func waitMessage(ns *harness.Namespace, run, phrase string) {
	ns.WaitCustomRun(run, "say "+phrase, func(r *v1beta1.CustomRun) bool { return strings.Contains(harness.StateOf(&r.Status).Message, phrase) })
}

// podWatch follows every change to the namespace's pods, in order.
type podWatch struct {
	watch.Interface
	live map[string]bool
}

func watchPods(t *testing.T, ns *harness.Namespace) *podWatch {
	t.Helper()
	pods := ns.Kube.CoreV1().Pods(ns.Name)
	list, err := pods.List(t.Context(), metav1.ListOptions{})
	ns.Check(err)
	watcher, err := watchtools.NewRetryWatcherWithContext(t.Context(), list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: pods.Watch})
	ns.Check(err)
	return &podWatch{watcher, map[string]bool{}}
}

// until takes in changes until done says so, and gives the most pods that were live at once.
func (w *podWatch) until(done func(event watch.EventType, pod *corev1.Pod) bool) (most int) {
	for event := range w.ResultChan() {
		pod, ok := event.Object.(*corev1.Pod)
		if !ok {
			continue
		}
		w.live[pod.Name] = true
		if event.Type == watch.Deleted || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			delete(w.live, pod.Name)
		}
		if most = max(most, len(w.live)); done(event.Type, pod) {
			break
		}
	}
	return most
}

// It is not parallel, since it kills the controller.
func TestSemaphoreHoldsWhileTheControllerIsKilled(t *testing.T) {
	const runs, limit = 20, 3
	tasks := 2
	if os.Getenv("WEFT_FULL_SIZE") != "" {
		tasks = 10
	}
	ns := harness.Cluster(t).NewNamespace(t)
	ns.Timeout *= 3
	ns.ApplyFiles("testdata/tasks.yaml")
	ns.Apply(semaphore("shared", limit) + graph("main",
		fmt.Sprintf("tasks: [{name: each, taskRef: {name: held}, forEach: {range: {to: %d}}, locks: [{name: shared}]}]", tasks)+onKwok))

	pods, created, most := watchPods(t, ns), 0, make(chan int)
	go func() {
		var held []string
		most <- pods.until(func(event watch.EventType, pod *corev1.Pod) bool {
			if event != watch.Added {
				return false
			}
			var err error
			if created++; created == runs*tasks/3 || created == 2*runs*tasks/3 {
				err = ns.KillController(t.Context())
			}
			// A pod ends only once every slot is in use, so that one too many would show.
			for held = append(held, pod.Name); err == nil && (len(held) >= limit || created == runs*tasks && len(held) > 0); held = held[1:] {
				_, err = ns.Kube.CoreV1().Pods(ns.Name).Patch(t.Context(), held[0], types.MergePatchType,
					[]byte(`{"metadata": {"annotations": {"test.weft.dev/hold": "false"}}}`), metav1.PatchOptions{})
			}
			if err != nil {
				t.Error(err)
			}
			return created == runs*tasks
		})
	}()
	for i := range runs {
		startRun(ns, fmt.Sprint("run-", i), "")
	}
	for i := range runs {
		expectEqual(t, "children", len(ns.Children(ns.SucceededCustomRun(fmt.Sprint("run-", i)).Name)), tasks)
	}
	expectEqual(t, "most pods at once", <-most, limit)
	ns.Eventually("the Semaphore to empty", func() (bool, error) {
		shared, err := ns.Weft.WeftV1alpha1().Semaphores(ns.Name).Get(t.Context(), "shared", metav1.GetOptions{})
		return err == nil && shared.Status.Held+shared.Status.Waiting == 0, err
	})
}

func TestDeletingAHolderFreesItsLockOnceItsPodIsGone(t *testing.T) {
	ns := setUp(t)
	pods := watchPods(t, ns)
	ns.Apply(graph("main", `
params: [{name: seconds}]
tasks: [{name: work, locks: [{name: only}], params: [{name: seconds, value: $(params.seconds)}], taskRef: `+graphRef("inner")+`}]`) + graph("inner", `
params: [{name: seconds}]
tasks:
  - name: sleep
    taskSpec: {steps: [{image: busybox, script: "trap 'sleep 3; exit 1' TERM; sleep $(params.seconds) & wait"}]}`))
	start := func(name, seconds string) { startRun(ns, name, "", "params: [{name: seconds, value: '"+seconds+"'}]") }
	start("holder", "600")
	waitMessage(ns, "holder", `waiting for Semaphore "only" to be created`)
	ns.Apply(semaphore("only", 1))
	waitPod(t, ns, ns.WaitChild(ns.WaitChild("holder", "work", 0).Name, "sleep", 0), func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })

	for _, waiter := range []string{"cancelled", "waiter"} {
		start(waiter, "0")
		waitMessage(ns, waiter, `waiting for Semaphore "only", held by run holder`)
	}
	ns.PatchCustomRun("cancelled", `{"spec": {"status": "RunCancelled"}}`)
	expectFailure(t, &ns.FinishedCustomRun("cancelled").Status, "CustomRunCancelled")
	expectAttempts(t, ns.Children("cancelled"), nil)

	ns.Check(ns.Tekton.TektonV1beta1().CustomRuns(ns.Name).Delete(t.Context(), "holder", metav1.DeleteOptions{}))
	ns.SucceededCustomRun("waiter")
	expectEqual(t, "most pods at once", pods.until(func(_ watch.EventType, pod *corev1.Pod) bool { return strings.HasPrefix(pod.Name, "waiter") }), 1)
}

func TestLocksInOppositeOrdersDoNotDeadlock(t *testing.T) {
	ns := setUp(t)
	ns.Apply(semaphore("a", 0) + semaphore("b", 0) + graph("main", `
params: [{name: first}, {name: second}]
tasks:
  - {name: each, taskRef: {name: instant}, forEach: {range: {to: 4}}, locks: [{name: $(params.first)}, {name: $(params.second)}]}`+onKwok))
	startRun(ns, "ab", "", "params: [{name: first, value: a}, {name: second, value: b}]")
	startRun(ns, "ba", "", "params: [{name: first, value: b}, {name: second, value: a}]")
	waitMessage(ns, "ab", "waiting for Semaphore")
	waitMessage(ns, "ba", "waiting for Semaphore")
	pods, seen := watchPods(t, ns), 0
	ns.Apply(semaphore("a", 1) + semaphore("b", 1))
	for _, run := range []string{"ab", "ba"} {
		expectEqual(t, "children", len(ns.Children(ns.SucceededCustomRun(run).Name)), 4)
	}
	expectEqual(t, "most pods at once", pods.until(func(event watch.EventType, _ *corev1.Pod) bool {
		if event == watch.Added {
			seen++
		}
		return seen == 8
	}), 1)
}

func TestADeadlockThroughAChildPipelineFailsTheInnerTask(t *testing.T) {
	ns := setUp(t)
	ns.Apply(semaphore("only", 1) + graph("inner", "tasks: [{name: load, locks: [{name: only}], taskRef: {name: instant}}]"+onKwok))
	run := startGraph(ns, `
tasks:
  - name: outer
    locks: [{name: only}]
    pipelineSpec:
      tasks:
        - {name: before, taskRef: {name: instant}}
        - {name: call, runAfter: [before], taskRef: `+graphRef("inner")+`}
        - {name: after, runAfter: [call], taskRef: {name: instant}}
      finally: [{name: tidy, taskRef: {name: instant}}]`+onKwok)
	expectFailure(t, &ns.FinishedCustomRun(run).Status, "Failed")
	inner := ns.CustomRun(ns.WaitChild(run, "outer", 0).Name + "-call")
	expectFailure(t, &inner.Status, "Failed", `waits for Semaphore "only", held by task "outer" of run `+run)
}

func TestRaisingALimitLetsWaitersIn(t *testing.T) {
	ns := setUp(t)
	ns.Apply(semaphore("gate", 0))
	run := startGraph(ns, "tasks: [{name: each, taskRef: {name: held}, forEach: {items: [a, b, c]}, locks: [{name: gate}]}]"+onKwok)
	waitMessage(ns, run, "with 0 of 0 slots held")
	ns.Apply(semaphore("gate", 2))
	waitMessage(ns, run, "2 running")
	expectEqual(t, "children", ns.Children(run).Paths(), []string{"each[a]", "each[b]"})
}

func concurrent(strategy string) string {
	return graph("main", `
concurrency: {key: deploy, strategy: `+strategy+`}
tasks: [{name: deploy, taskRef: {name: held}}]
finally: [{name: tidy, taskRef: {name: held}}]`+onKwok)
}

func TestFivePushesLeaveOnlyTheNewest(t *testing.T) {
	ns := setUp(t)
	ns.Apply(concurrent("cancelOlder"))
	ns.WaitChild(startRun(ns, "running", ""), "deploy", 0)
	pushes := []string{"e", "d", "c", "b", "a"} // against the order of their names
	for _, push := range pushes {
		startRun(ns, push, "")
	}

	tidy := ns.WaitChild("running", "tidy", 0)
	for _, push := range pushes[:4] {
		expectFailure(t, &ns.FinishedCustomRun(push).Status, "Superseded", "gave way to run")
		expectAttempts(t, ns.Children(push), nil)
	}
	waitMessage(ns, "a", `waiting for concurrency group "deploy", held by run running`)
	expectAttempts(t, ns.Children("a"), nil)
	release(t, ns, tidy)
	expectFailure(t, &ns.FinishedCustomRun("running").Status, "Superseded", "gave way to run")
	ns.WaitChild("a", "deploy", 0)
}

func TestSkipNewGivesWay(t *testing.T) {
	ns := setUp(t)
	ns.Apply(concurrent("skipNew"))
	ns.WaitChild(startRun(ns, "old", ""), "deploy", 0)
	expectFailure(t, &ns.FinishedCustomRun(startRun(ns, "new", "")).Status, "Superseded", "gave way to run old")
	expectAttempts(t, ns.Children("new"), nil)
	expectEqual(t, "the old run is done", ns.CustomRun("old").IsDone(), false)
}

func TestQueueRunsByAgeAndLeavesNoSemaphore(t *testing.T) {
	ns := setUp(t)
	ns.Apply(concurrent("queue"))
	queue := []string{"c", "b", "a"}
	ns.WaitChild(startRun(ns, queue[0], ""), "deploy", 0)
	for _, run := range queue[1:] {
		waitMessage(ns, startRun(ns, run, ""), "held by run c")
	}
	for i, run := range queue {
		release(t, ns, ns.WaitChild(run, "deploy", 0))
		tidy := ns.WaitChild(run, "tidy", 0)
		if slices.ContainsFunc(queue[i+1:], func(later string) bool { return len(ns.Children(later)) > 0 }) {
			t.Fatalf("a later run started before %s ended", run)
		}
		release(t, ns, tidy)
		ns.SucceededCustomRun(run)
	}
	ns.Eventually("the group's Semaphore to be deleted", func() (bool, error) {
		left, err := ns.Weft.WeftV1alpha1().Semaphores(ns.Name).List(t.Context(), metav1.ListOptions{})
		return err == nil && len(left.Items) == 0, err
	})
}
