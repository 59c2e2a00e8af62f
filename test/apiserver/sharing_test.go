package apiserver

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	weftclient "weft.dev/weft/pkg/client/clientset/versioned"
	typedweft "weft.dev/weft/pkg/client/clientset/versioned/typed/weft/v1alpha1"
)

const (
	writeSemaphore = "PUT semaphores/status"
	lockedTask     = `tasks: [{name: work, taskRef: {name: work}, locks: [{name: shared}]}]`
)

func weftAPI() typedweft.WeftV1alpha1Interface {
	return weftclient.NewForConfigOrDie(adminConfig).WeftV1alpha1()
}

func (w *world) createSemaphore(limit int) {
	w.create(fmt.Sprintf("{apiVersion: weft.dev/v1alpha1, kind: Semaphore, metadata: {name: shared}, spec: {limit: %d}}", limit))
}

// awaitTickets waits for the runs that hold the Semaphore, and those that wait for it, to be the given ones.
func (w *world) awaitTickets(holders, queue []string) {
	w.Helper()
	are := func(ticket v1alpha1.Ticket, run string) bool { return ticket.Run == run }
	w.eventually(fmt.Sprintf("holders %q and queue %q", holders, queue), func() bool {
		shared, err := weftAPI().Semaphores(w.namespace).Get(w.Context(), "shared", metav1.GetOptions{})
		w.must(err)
		return slices.EqualFunc(shared.Status.Holders, holders, are) && slices.EqualFunc(shared.Status.Queue, queue, are)
	})
}

func TestTwoLeadersAndLostAnswersKeepToASemaphore(t *testing.T) {
	const runs, each, limit = 3, 4, 2
	w := newWorld(t)
	var writes atomic.Int32
	unreliable := func(c call, send func() int) error {
		if c.action != writeSemaphore {
			return nil
		}
		switch writes.Add(1) % 4 {
		case 0:
			send()
			return errConnectionLost
		case 2:
			return errConnectionLost
		default:
			return nil
		}
	}
	w.startWith(replicaOptions{fault: unreliable})
	w.startWith(replicaOptions{fault: unreliable})
	w.createSemaphore(limit)
	for _, name := range [runs]string{runName, "second", "third"} {
		w.submit(fmt.Sprintf(`tasks: [{name: work, taskRef: {name: work}, forEach: {range: {to: %d}}, locks: [{name: shared}]}]`, each), named(name))
	}
	for left := runs * each; left > 0; left-- {
		w.eventually("the slots to fill", func() bool { return len(w.unfinished()) >= min(left, limit) })
		running := w.unfinished()
		if len(running) > limit {
			t.Fatalf("%d children run under a limit of %d", len(running), limit)
		}
		w.end(&running[0], success)
	}
	w.awaitTickets(nil, nil)
}

func TestASlotIsFreedOnlyOnceThePodHasStopped(t *testing.T) {
	for name, end := range map[string]func(*world){
		"cancelled": func(w *world) { w.cancel() },
		"aborted":   func(w *world) { w.annotate(weft.AbortAnnotation, "true") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start()
			w.createSemaphore(1)
			w.submit(lockedTask)
			stopPod := w.startPod(w.awaitChild("work"))
			w.submit(lockedTask, named("waiter"))
			w.awaitTickets([]string{runName}, []string{"waiter"})

			end(w)
			w.end(w.awaitCancelOf("work"), cancelled)
			w.settle()
			w.awaitTickets([]string{runName}, []string{"waiter"})
			stopPod()
			w.awaitTickets([]string{"waiter"}, nil)
		})
	}
}

func TestARunDeletedDuringAnOutageIsSwept(t *testing.T) {
	w := newWorld(t)
	controller := w.start()
	w.createSemaphore(1)
	w.submit(lockedTask)
	child := w.awaitChild("work")
	w.submit(lockedTask, named("waiter"))
	w.awaitTickets([]string{runName}, []string{"waiter"})
	controller.crash()

	w.must(w.runs.Delete(t.Context(), runName, metav1.DeleteOptions{}))
	w.deleteChild(child)
	w.start()
	w.awaitTickets([]string{"waiter"}, nil)
	w.wantCreated("work", "work")
}

func TestADeletedHolderKeepsItsSlotWhileItsCreateMayBeStored(t *testing.T) {
	w := newWorld(t)
	controller := w.startWith(replicaOptions{fault: failing(createTaskRun, errConnectionLost)})
	w.createSemaphore(1)
	w.submit(lockedTask)
	w.awaitStatus("the connection was lost")
	w.submit(lockedTask, named("waiter"))
	w.awaitTickets([]string{runName}, []string{"waiter"})
	w.settle()

	deleted := time.Now()
	w.must(w.runs.Delete(t.Context(), runName, metav1.DeleteOptions{}))
	w.awaitTickets([]string{"waiter"}, nil)
	if kept := time.Since(deleted); kept < child.MaxCreateInFlight {
		t.Errorf("the slot was freed after %s", kept)
	}
	controller.inject(nil)
	w.awaitChild("work")
}

func TestAResumeOfAnInterruptedResumeSurvivesARestart(t *testing.T) {
	const graph = `
onFailure: continue
tasks: [{name: load, taskRef: {name: work}, forEach: {items: [a, b, c]}, parallelism: 1}]
results: [{name: loaded, value: "$(tasks.load.results.output[*])"}]`
	w := newWorld(t)
	controller := w.start()
	w.submit(graph)
	w.finish("load[a]", failure)
	w.succeedAll()

	w.submit(graph, resuming("second", runName))
	child := w.awaitChild("load[a]")
	_, err := w.runs.Patch(t.Context(), "second", types.MergePatchType, []byte(`{"spec":{"status":"RunCancelled"}}`), metav1.PatchOptions{})
	w.must(err)
	w.awaitCancelOf("load[a]")
	w.submit(graph, resuming("third", "second"))
	w.eventually("the third run to wait", func() bool {
		return strings.Contains(conditionOf(w.runNamed("third")).Message, "second has not finished")
	})
	w.end(child, cancelled)

	w.awaitChild("load[a]")
	controller.crash()
	w.start()
	w.succeedUntil("the third run to end", func() bool { return w.runNamed("third").IsDone() })
	if results := w.runNamed("third").Status.Results; len(results) != 1 || results[0].Value != `["load[a]","load[b]","load[c]"]` {
		t.Errorf("results are %+v", results)
	}
	w.wantCreated("load[a]", "load[b]", "load[c]", "load[a]", "load[a]")
}

func resuming(name, earlier string) func(*v1beta1.CustomRun) {
	return func(run *v1beta1.CustomRun) {
		run.Name, run.Annotations = name, map[string]string{weft.ResumeFromAnnotation: earlier}
	}
}

func TestWhatMustRunAgainDoes(t *testing.T) {
	for name, test := range map[string]struct {
		graph  string
		labels map[string]string
		want   []string
	}{
		"a pipeline's finally task": {chain, map[string]string{"tekton.dev/memberOf": "finally"}, []string{"first", "second", "first", "second"}},
		"a poll": {
			`tasks: [{name: poll, repeat: {until: "true"}, graphSpec: {tasks: [{name: look, taskRef: {name: work}, cache: {}}]}}]`,
			nil, []string{"poll/look", "poll/look"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start()
			w.submit(test.graph)
			w.succeedAll()
			w.submit(test.graph, resuming("second", runName), func(run *v1beta1.CustomRun) { run.Labels = test.labels })
			w.succeedUntil("the second run to end", func() bool { return w.runNamed("second").IsDone() })
			w.wantCreated(test.want...)
		})
	}
}

func TestAHeldSemaphoreOutlastsItsDeletion(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.createSemaphore(1)
	w.submit(lockedTask)
	child, semaphores := w.awaitChild("work"), weftAPI().Semaphores(w.namespace)
	w.submit(lockedTask, named("waiter"))
	w.eventually("the finalizer", func() bool {
		shared, err := semaphores.Get(t.Context(), "shared", metav1.GetOptions{})
		return err == nil && len(shared.Finalizers) > 0
	})
	w.must(semaphores.Delete(t.Context(), "shared", metav1.DeleteOptions{}))
	w.awaitTickets([]string{runName}, []string{"waiter"})

	w.end(child, success)
	w.eventually("the waiter to miss it", func() bool { return strings.Contains(conditionOf(w.runNamed("waiter")).Message, "to be created") })
	w.wantCreated("work")
	w.createSemaphore(1)
	w.wantCreated("work", "work")
}

func TestAnOlderRunThatArrivesLateGivesWay(t *testing.T) {
	const deploy = "concurrency: {key: deploy, strategy: cancelOlder}\ntasks: [{name: deploy, taskRef: {name: work}}]"
	w := newWorld(t)
	w.settings["definition-grace"] = "1h"
	w.start()
	w.submit(deploy+"\nfinally: [{name: tidy, taskRef: {name: late}}]", named("older"))
	w.submit(deploy)
	w.succeedAll()

	w.create(strings.Replace(workTask, "name: work}", "name: late}", 1))
	w.eventually("the older run to give way", func() bool { return conditionOf(w.runNamed("older")).Reason == "Superseded" })
	w.wantCreated("deploy")
}

func TestTheCacheKeepsItsNewestEntries(t *testing.T) {
	w := newWorld(t)
	w.settings["max-cache-entries"] = "2"
	w.start()
	w.submit(`tasks: [{name: load, taskRef: {name: work}, forEach: {items: [a, b, c, d]}, parallelism: 1, cache: {}}]`)
	w.succeedAll()
	w.eventually("only the entries of c and d", func() bool {
		entries, err := weftAPI().CacheEntries(w.namespace).List(t.Context(), metav1.ListOptions{})
		w.must(err)
		var subjects []string
		for _, entry := range entries.Items {
			subjects = append(subjects, entry.Spec.Subject)
		}
		slices.Sort(subjects)
		return slices.Equal(subjects, []string{runName + "/load[c]", runName + "/load[d]"})
	})
}
