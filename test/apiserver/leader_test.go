package apiserver

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"knative.dev/pkg/leaderelection"
	"knative.dev/pkg/reconciler"

	"weft.dev/weft/internal/run/journal"
)

func TestCrashAtEveryWrite(t *testing.T) {
	for name, test := range map[string]struct {
		// fatalWrite is the write of each life, status and Events aside, at which the controller dies.
		fatalWrite int32
		commits    bool
	}{
		"just after it commits":  {fatalWrite: 1, commits: true},
		"just before it is sent": {fatalWrite: 2},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.submit(`
tasks:
- {name: list, taskRef: {name: work}}
- {name: load, taskRef: {name: work}, runAfter: [list], forEach: {items: [a, b]}}
finally:
- {name: clean, taskRef: {name: work}}
results:
- {name: loaded, type: array, value: "$(tasks.load.results.output[*])"}
`)
			lives, spare := 0, int32(0)
			for ; !w.run().IsDone(); lives++ {
				before, fatalWrite := w.progress(), test.fatalWrite+spare
				var writes atomic.Int32
				var died atomic.Bool
				controller := w.startWith(replicaOptions{fault: func(c call, send func() int) error {
					if died.Load() && c.writes() {
						return errConnectionLost
					}
					if !c.writes() || c.action == writeStatus || strings.HasSuffix(c.action, " events") || writes.Add(1) < fatalWrite {
						return nil
					}
					if test.commits {
						send()
					}
					died.Store(true)
					return errConnectionLost
				}})
				w.succeedUntil("a crash or the end", func() bool { return died.Load() || w.run().IsDone() })
				controller.crash()
				// A new leader fences before it creates. A life that ended there leaves the next one write more.
				switch {
				case w.progress() > before || w.run().IsDone():
					spare = 0
				case spare == 0:
					spare++
				default:
					t.Fatalf("life %d made no progress, even with a write to spare", lives)
				}
			}
			run := w.awaitEnd("Succeeded", "4/4 done")
			w.wantCreated("list", "load[a]", "load[b]", "clean")
			if results := run.Status.Results; len(results) != 1 || results[0].Value != `["load[a]","load[b]"]` {
				t.Errorf("results are %+v", results)
			}
			if lives < 8 {
				t.Errorf("only %d lives, fewer than the run has writes", lives)
			}
		})
	}
}

// progress counts the run's records and children.
func (w *world) progress() int {
	w.Helper()
	_, past, err := journal.Load(w.Context(), w.journals, w.run(), 0)
	w.must(err)
	return len(past.Records) + len(w.children())
}

func TestStaleLeaderIsFenced(t *testing.T) {
	w := newWorld(t)
	stale := w.start()
	w.submit(retriedWithFinally)
	child := w.awaitChild("flaky")
	w.eventually("the UID to be journaled", func() bool { return w.journalHas(string(child.UID)) })

	// The stale leader freezes as it is about to record the launch of next.
	var frozen atomic.Bool
	thawed := make(chan struct{})
	thaw := sync.OnceFunc(func() { close(thawed) })
	defer thaw()
	stale.inject(func(c call, _ func() int) error {
		if c.writesJournal() {
			frozen.Store(true)
			<-thawed
		}
		return nil
	})
	w.end(child, success)
	w.eventually("the stale leader's write", frozen.Load)

	w.cancel()
	w.start()
	clean := w.awaitChild("clean")
	thaw()
	w.eventually("the stale write to conflict", func() bool {
		return len(stale.sent(func(c call) bool { return c.writesJournal() && c.code == http.StatusConflict })) > 0
	})
	w.end(clean, success)
	w.awaitEnd("CustomRunCancelled", "")
	w.wantCreated("flaky", "clean")
}

func TestTwoLeadersAtOnceRunEachNodeOnce(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.start()
	w.submit(`tasks: [{name: load, taskRef: {name: work}, forEach: {range: {to: 12}}, parallelism: 3}]`)
	w.succeedAll()
	w.awaitEnd("Succeeded", "12/12 done")
	if children := w.children(); len(children) != 12 {
		t.Errorf("%d children, want 12", len(children))
	}
}

func TestDemotionDropsStateAndPromotionRebuildsIt(t *testing.T) {
	w := newWorld(t)
	controller := w.start()
	leader := controller.impl.Reconciler.(reconciler.LeaderAware)
	w.submit(retriedWithFinally)
	child := w.awaitChild("flaky")
	w.awaitStatus("1 running")
	w.eventually("the UID to be journaled", func() bool { return w.journalHas(string(child.UID)) })
	leader.Demote(reconciler.UniversalBucket())
	loads := controller.count(loadJournal)

	other := w.start()
	w.end(child, success)
	next := w.awaitChild("next")
	w.wantCreated("flaky", "next")
	other.crash()
	w.end(next, success)
	if creates, reloads := controller.count(createTaskRun), controller.count(loadJournal)-loads; creates != 1 || reloads != 0 {
		t.Fatalf("the demoted replica went on: %d creates and %d loads", creates, reloads)
	}

	w.must(leader.Promote(reconciler.UniversalBucket(), controller.impl.MaybeEnqueueBucketKey))
	w.finish("clean", success)
	w.awaitEnd("Succeeded", "3/3 done")
	w.wantCreated("flaky", "next", "clean")
	if conflicts := controller.sent(func(c call) bool { return c.writesJournal() && c.code == http.StatusConflict }); len(conflicts) > 0 {
		t.Error("the promoted replica wrote from the state that it had before")
	}
}

func TestStandbyTakesOverTheLease(t *testing.T) {
	w := newWorld(t)
	elected := replicaOptions{lease: &leaderelection.ComponentConfig{
		Component: w.namespace, Buckets: 1, LeaseDuration: time.Minute, RenewDeadline: 40 * time.Second, RetryPeriod: 200 * time.Millisecond,
	}}
	leader := w.startWith(elected)
	w.submit(chain)
	child := w.awaitChild("first")
	standby := w.startWith(elected)
	w.settle()
	if loads := standby.count(loadJournal); loads > 0 {
		t.Fatalf("the standby loaded %d journals", loads)
	}
	leader.stop()
	w.end(child, success)
	w.finish("second", success)
	w.awaitEnd("Succeeded", "2/2 done")
	w.wantCreated("first", "second")
}
