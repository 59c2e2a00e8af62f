package apiserver

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/run/lock"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func grouped(strategy string) string {
	return "concurrency: {key: deploy, strategy: " + strategy + "}\ntasks: [{name: work, taskRef: {name: work}}]"
}

// onlySemaphore is the namespace's one Semaphore, or an empty one.
func (w *world) onlySemaphore() *v1alpha1.Semaphore {
	w.Helper()
	list, err := weftAPI().Semaphores(w.namespace).List(w.Context(), metav1.ListOptions{})
	w.must(err)
	return &append(list.Items, v1alpha1.Semaphore{})[0]
}

func (w *world) awaitWaiting(count int) {
	w.Helper()
	w.eventually(fmt.Sprint(count, " to wait"), func() bool { return w.onlySemaphore().Status.Waiting == count })
}

// wantTurns lets the runs succeed one by one, and checks their order.
func (w *world) wantTurns(runs ...string) {
	w.Helper()
	for _, want := range runs {
		child := w.awaitChild("work")
		if got := child.Labels[weft.RunLabel]; got != want {
			w.Fatalf("%s has its turn, want %s", got, want)
		}
		w.end(child, success)
	}
}

func TestSkipNewDoesNotGiveWayToAFinishedRun(t *testing.T) {
	w := newWorld(t)
	controller := w.start()
	w.submit(grouped("skipNew"), named("first"))
	child := w.awaitChild("work")
	w.submit(grouped("skipNew"), named("too-soon"))
	w.eventually("a run to give way", func() bool { return conditionOf(w.runNamed("too-soon")).Reason == "Superseded" })

	// The sweeper cannot tell that the pods have stopped, so the finished run keeps its slot.
	controller.inject(failing("GET pods", errConnectionLost))
	w.end(child, success)
	w.eventually("the first run to end", func() bool { return w.runNamed("first").IsDone() })
	w.submit(grouped("skipNew"))
	w.awaitStatus("held by run first")
	w.submit(grouped("skipNew"), named("third"))
	w.awaitWaiting(2)

	controller.inject(nil)
	w.eventually("the third run to give way", func() bool {
		return strings.Contains(conditionOf(w.runNamed("third")).Message, "gave way to run "+runName)
	})
	w.succeedAll()
	w.awaitEnd("Succeeded", "")
}

func TestQueueWaitsForAnOlderRunThatIsSlowToJoin(t *testing.T) {
	w := newWorld(t)
	var slow atomic.Bool
	slow.Store(true)
	w.startWith(replicaOptions{fault: func(c call, _ func() int) error {
		if c.writesJournal() && slow.Load() && (bytes.Contains(c.body, []byte(`"older"`)) || bytes.Contains(c.body, []byte(`"other-key"`))) {
			return errConnectionLost
		}
		return nil
	}})
	w.submit(grouped("queue"), named("older"))
	w.submit(grouped("queue"))
	w.awaitStatus("behind run older, which has yet to join its queue")
	slow.Store(false)
	w.wantTurns("older", runName)

	slow.Store(true)
	w.submit(strings.Replace(grouped("queue"), "deploy", "test-$(params.branch)", 1), named("other-key"), func(run *v1beta1.CustomRun) {
		run.Spec.Params = v1beta1.Params{{Name: "branch", Value: *v1beta1.NewStructuredValues("main")}}
	})
	w.submit(grouped("queue"), named("unhindered"))
	w.eventually("the run to start", func() bool {
		if message := conditionOf(w.runNamed("unhindered")).Message; strings.Contains(message, "other-key") {
			t.Fatalf("it is %s", message)
		}
		return len(w.unfinished()) > 0
	})
}

func TestALockIsKeptForARunThatCannotWriteTheSemaphore(t *testing.T) {
	w := newWorld(t)
	controller := w.start()
	w.createSemaphore(1)
	w.submit(lockedTask)
	child := w.awaitChild("work")
	controller.inject(func(c call, _ func() int) error {
		if c.action == "PUT semaphores/status" && bytes.Contains(c.body, []byte(`"unlucky"`)) {
			return apierrors.NewConflict(schema.GroupResource{Resource: "semaphores"}, "shared", errConnectionLost)
		}
		return nil
	})
	w.submit(lockedTask, named("unlucky"))
	w.awaitWaiting(1)
	w.submit(lockedTask, named("lucky"))
	w.awaitWaiting(2)
	w.end(child, success)
	w.eventually("the slot to be kept", func() bool {
		return strings.Contains(conditionOf(w.runNamed("lucky")).Message, "behind run unlucky")
	})
	controller.inject(nil)
	w.wantTurns("unlucky", "lucky")
}

func TestAFailedLoadDoesNotMakeARunYounger(t *testing.T) {
	w := newWorld(t)
	older, younger := "", ""
	// Only runs of the same second are ordered by their versions.
	for i := 0; older == ""; i++ {
		older, younger = fmt.Sprint("older-", i), fmt.Sprint("younger-", i)
		w.submit(grouped("queue"), named(older))
		w.submit(grouped("queue"), named(younger))
		if !w.runNamed(older).CreationTimestamp.Equal(&w.runNamed(younger).CreationTimestamp) {
			w.must(w.runs.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
			older = ""
		}
	}
	uid := string(w.runNamed(older).UID)
	controller := w.startWith(replicaOptions{fault: func(c call, _ func() int) error {
		if c.action == loadJournal && strings.Contains(c.url, uid) {
			return errConnectionLost
		}
		return nil
	}})
	w.eventually("the load to fail", func() bool { return strings.Contains(conditionOf(w.runNamed(older)).Message, "waiting to load") })
	w.awaitWaiting(1)
	controller.inject(nil)
	w.wantTurns(older, younger)
}

func TestAQueueLongerThanItsSemaphoreKeepsItsOrder(t *testing.T) {
	const runs = lock.MaxQueue + 12
	w := newWorld(t)
	// They are there before the controller, which then takes them by name: the youngest first.
	var names []string
	for i := range runs {
		names = append(names, fmt.Sprintf("run-%03d", runs-i))
		w.submit(grouped("queue"), named(names[i]))
	}
	controller := w.start()
	w.awaitWaiting(runs - 1)
	if queue := w.onlySemaphore().Status.Queue; len(queue) > lock.MaxQueue {
		t.Errorf("the Semaphore lists %d", len(queue))
	}
	w.must(w.runs.Delete(t.Context(), names[runs-5], metav1.DeleteOptions{}))
	_, err := w.runs.Patch(t.Context(), names[runs-4], types.MergePatchType, []byte(`{"spec":{"status":"RunCancelled"}}`), metav1.PatchOptions{})
	w.must(err)
	w.awaitWaiting(runs - 3)

	w.wantTurns(names[:3]...)
	controller.crash()
	w.start()
	w.wantTurns(slices.Concat(names[3:runs-5], names[runs-3:])...)
}

func TestCancelOlderReachesBehindAFullQueue(t *testing.T) {
	const runs = lock.MaxQueue + 4
	w := newWorld(t)
	w.start()
	for i := range runs {
		w.submit("concurrency: {key: deploy}\ntasks: [{name: nap, wait: {duration: 1h}}]", named(fmt.Sprint("run-", i)))
	}
	w.awaitWaiting(runs - 1)
	w.submit(grouped("cancelOlder"))
	w.wantTurns(runName)
	w.eventually("all the others to give way", func() bool {
		return !slices.ContainsFunc(w.allRuns(), func(run v1beta1.CustomRun) bool {
			return run.Name != runName && conditionOf(&run).Reason != "Superseded"
		})
	})
}

func TestARunWithMoreTicketsThanItCanList(t *testing.T) {
	const tasks = lock.MaxQueue + 110
	w := newWorld(t)
	w.start()
	w.createSemaphore(0)
	graph := "tasks:\n"
	for i := range tasks {
		graph += fmt.Sprintf("- {name: t%d, wait: {duration: 0s}, locks: [{name: shared}]}\n", i)
	}
	w.submit(graph)
	w.awaitWaiting(lock.MaxQueue + 100)
	_, err := weftAPI().Semaphores(w.namespace).Patch(t.Context(), "shared", types.MergePatchType, []byte(`{"spec":{"limit":20}}`), metav1.PatchOptions{})
	w.must(err)
	w.awaitEnd("Succeeded", fmt.Sprint(tasks, "/", tasks))
	w.awaitTickets(nil, nil)
}

// An earlier release listed every ticket, with no seniority, until etcd would take no more.
func TestASemaphoreAtTheSizeLimitIsReleased(t *testing.T) {
	w := newWorld(t)
	controller := w.start()
	w.createSemaphore(1)
	w.submit(lockedTask)
	child := w.awaitChild("work")
	w.submit(lockedTask, named("waiter"))
	w.awaitTickets([]string{runName}, []string{"waiter"})
	controller.crash()

	shared := w.onlySemaphore()
	shared.Status.Queue[0].Seniority = ""
	filler := shared.Status.Holders[0]
	filler.Path, filler.Seniority = strings.Repeat("x", 1000), ""
	for range 1300 {
		filler.Number++
		shared.Status.Queue = append(shared.Status.Queue, filler)
	}
	_, err := weftAPI().Semaphores(w.namespace).UpdateStatus(t.Context(), shared, metav1.UpdateOptions{})
	w.must(err)
	w.start()
	w.eventually("the queue to be cut", func() bool { return len(w.onlySemaphore().Status.Queue) == lock.MaxQueue })
	w.submit(lockedTask, named("newcomer"))
	w.end(child, success)
	w.wantTurns("waiter", "newcomer")
}
