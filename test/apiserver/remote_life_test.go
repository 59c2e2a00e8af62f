package apiserver

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/run/remote"
	"weft.dev/weft/internal/run/remote/remotetest"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/test/harness"
)

const (
	oneAway   = `tasks: [{name: work, taskRef: {name: work}, cluster: {name: CLUSTER}}]`
	chainAway = `
tasks:
- {name: first, taskRef: {name: work}, cluster: {name: CLUSTER}}
- {name: second, taskRef: {name: work}, cluster: {name: CLUSTER}, params: [{name: input, value: $(tasks.first.results.output)}]}
results: [{name: output, value: $(tasks.second.results.output)}]`
	retriedAway   = `tasks: [{name: work, taskRef: {name: work}, cluster: {name: CLUSTER}, retries: 1}]`
	retriedPlaced = `tasks: [{name: work, taskRef: {name: work}, cluster: {placement: fleet}, retries: 1}]`
	lockedAway    = `tasks: [{name: work, taskRef: {name: work}, cluster: {name: CLUSTER}, retries: 1, locks: [{name: shared}]}]`
)

func reported(work *workv1.ManifestWork) bool { return remote.StatusOf(work).Instance != "" }

func beingDeleted(work *workv1.ManifestWork) bool { return work.DeletionTimestamp != nil }

func TestRemoteRunOutlivesItsAgentAndItsController(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		east := f.join("east")
		controller := f.start()
		f.submit(east.on(chainAway))
		first := east.awaitChild("first")
		east.awaitWork("the agent's report", reported)
		east.disconnect()
		east.end(first, successWith("made offline"))
		controller.crash()
		f.start()
		f.settle()
		f.wantCreated("first")

		east.connect()
		second := east.awaitChild("second")
		if got := second.Spec.Params[0].Value.StringVal; got != "made offline" {
			f.Errorf("the second task got %q", got)
		}
		large := strings.Repeat("0123456789", 10_000)
		east.end(second, successWith(large))
		if got := harness.Results(f.awaitEnd("Succeeded", "2/2 done"))["output"]; got != large {
			f.Errorf("the result has %d bytes, want %d", len(got), len(large))
		}
		east.awaitEmpty()
		f.wantCreated("first", "second")
	})
}

func TestRemoteCancelWaitsForTheClusterThenRunsFinally(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		east := f.join("east")
		f.start()
		f.submit(east.on(retriedAway + "\nfinally: [{name: clean, taskRef: {name: work}, cluster: {name: CLUSTER}}]"))
		east.awaitChild("work")
		f.cancel()
		child := east.awaitCancelOf("work")
		f.awaitStatus("waiting for cluster " + east.name + " to stop")
		f.wantCreated("work")
		east.end(child, cancelled)
		east.finish("clean", success)
		f.awaitEnd("CustomRunCancelled", "")
		f.wantCreated("work", "clean")
		east.awaitEmpty()
	})
}

func TestRemoteRetryPrefersAnotherCluster(t *testing.T) {
	t.Parallel()
	for name, how := range map[string]ending{"after a failure": failure, "after a timeout there": timedOut} {
		t.Run(name, func(t *testing.T) {
			eachAgent(t, func(f *fleet) {
				east, west := f.join("east"), f.join("west")
				f.decide("fleet-1", east, west)
				f.start()
				f.submit(retriedPlaced)
				east.finish("work", how)
				west.finish("work", success)
				f.awaitEnd("Succeeded", "")
				f.wantCreated("work", "work")
			})
		})
	}
}

func TestRemoteTimeoutOfAClusterThatNeverAnsweredMovesOn(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		west := f.join("west")
		east := f.register(west.remote.Clients, "east")
		f.decide("fleet-1", east, west)
		f.settings["remote-grace"] = "1h"
		f.start()
		f.submit(`tasks: [{name: work, taskRef: {name: work}, cluster: {placement: fleet}, retries: 1, timeout: 1s}]`)
		child := west.awaitChild("work")
		if child.Spec.Timeout == nil || child.Spec.Timeout.Duration.String() != "1s" {
			f.Errorf("the TaskRun's timeout is %v, want 1s", child.Spec.Timeout)
		}
		west.end(child, success)
		f.awaitEnd("Succeeded", "")
		f.awaitJournal("TimedOut")
		f.wantCreated("work", "work")
		east.awaitEmpty()
	})
}

func TestRemotePlacementIsAwaitedAndTheChoiceKept(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		east, west := f.join("east"), f.join("west")
		controller := f.startWithFault(failing(createWork, errConnectionLost))
		f.submit(retriedPlaced)
		f.awaitStatus(`waiting for Placement "fleet" to decide`)
		f.decide("fleet-1", west)
		f.awaitJournal(west.name)

		// Neither a restart nor a new decision moves what was journaled, made or not.
		controller.crash()
		f.decide("fleet-1", east)
		f.start()
		west.finish("work", success)
		f.awaitEnd("Succeeded", "")
		f.wantCreated("work")
		west.awaitEmpty()
	})
}

func TestRemotePlacementCountsOtherRuns(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		east, west := f.join("east"), f.join("west")
		f.decide("fleet-1", east, west)
		f.start()
		f.submit(east.on(oneAway), named("earlier"))
		f.submit(`tasks: [{name: nap, wait: {duration: 1s}}, {name: work, taskRef: {name: work}, cluster: {placement: fleet}, runAfter: [nap]}]`,
			func(run *v1beta1.CustomRun) { run.Annotations = map[string]string{weft.PausedAnnotation: "true"} })
		east.awaitWork("the agent's report", reported)
		f.annotate(weft.PausedAnnotation, "false")
		west.finish("work", success)
		f.awaitEnd("Succeeded", "")
	})
}

func TestRemoteForEachPlacementVisitsEachCluster(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		east, west := f.join("east"), f.join("west")
		f.start()
		f.submit(`
tasks: [{name: visit, taskRef: {name: work}, forEach: {placement: fleet}, params: [{name: input, value: $(item)}]}]
results: [{name: visited, value: "$(tasks.visit.results.output[*])"}]`)
		f.awaitStatus(`waiting for Placement "fleet" to decide`)
		f.decide("fleet-1", west, east)
		for _, c := range f.clusters {
			child := c.awaitChild("visit[" + c.name + "]")
			c.end(child, successWith(child.Spec.Params[0].Value.StringVal))
		}
		if got, want := harness.Results(f.awaitEnd("Succeeded", ""))["visited"], fmt.Sprintf("[%q,%q]", east.name, west.name); got != want {
			f.Errorf("visited %s, want %s", got, want)
		}
	})
}

func TestRemoteFinishedWorkIsNotSentAgain(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		east := f.join("east")
		// The controller sees the end, and can neither record it nor delete the work.
		controller := f.startWithFault(failing(deleteWork, errConnectionLost))
		f.submit(east.on(chainAway))
		first := east.awaitChild("first")
		controller.inject(failing(updateJournal, errConnectionLost))
		east.end(first, successWith("once"))
		east.awaitWork("the end's report", remotetest.Complete)
		f.awaitStatus("waiting to write the journal")
		if works := east.sent(); len(works) != 1 || beingDeleted(&works[0]) {
			f.Fatal("the work was deleted before its end was recorded")
		}
		f.must(east.works.Delete(f.Context(), first.Name, metav1.DeleteOptions{}))
		east.eventually("the agent to remove the run", func() bool { return len(east.children()) == 0 })

		controller.inject(nil)
		second := east.awaitChild("second")
		controller.crash()
		f.start()
		east.end(second, successWith(second.Spec.Params[0].Value.StringVal))
		if got := harness.Results(f.awaitEnd("Succeeded", "2/2 done"))["output"]; got != "once" {
			f.Errorf("the result is %q", got)
		}
		f.wantCreated("first", "second")
		f.deleteRun()
	})
}

func TestRemoteRunThatIsPrunedAfterItsEndDoesNotRunAgain(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		east := f.join("east")
		controller := f.start()
		f.submit(east.on(retriedAway))
		child := east.awaitChild("work")
		controller.crash()
		east.end(child, success)
		east.awaitWork("the end's report", remotetest.Complete)
		east.disconnect()
		east.deleteChild(child)
		east.connect()
		east.awaitWork("the agent to miss the run", func(work *workv1.ManifestWork) bool {
			return slices.ContainsFunc(work.Status.ResourceStatus.Manifests[0].Conditions, func(c metav1.Condition) bool {
				return c.Type == workv1.ManifestAvailable && c.Status == metav1.ConditionFalse
			})
		})
		f.start()
		f.awaitEnd("Succeeded", "")
		f.wantCreated("work")
	})
}

func TestRemoteLossIsAFailedAttempt(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(c *cluster, child string){
		"the run is deleted": func(c *cluster, child string) {
			c.must(c.taskRuns.Delete(c.Context(), child, metav1.DeleteOptions{}))
		},
		"the work is deleted": func(c *cluster, child string) {
			c.must(c.works.Delete(c.Context(), child, metav1.DeleteOptions{}))
		},
		"the agent makes the run again": func(c *cluster, child string) {
			c.disconnect()
			c.must(c.taskRuns.Delete(c.Context(), child, metav1.DeleteOptions{}))
			c.connect()
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachAgent(t, func(f *fleet) {
				east := f.join("east")
				f.start()
				f.submit(east.on(retriedAway))
				lost := east.awaitChild("work")
				east.awaitWork("the agent's report", reported)
				lose(east, lost.Name)
				f.wantCreated("work", "work")
				f.eventually("only the second attempt to run", func() bool {
					running := east.unfinished()
					return len(running) == 1 && running[0].Name != lost.Name
				})
				east.finish("work", success)
				f.awaitEnd("Succeeded", "")
				f.awaitJournal("ChildLost")
			})
		})
	}
}

func TestRemoteOfflineClusterHangsNothingAndKeepsItsLock(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*fleet){
		"a cancel": func(f *fleet) {
			f.cancel()
			f.awaitEnd("CustomRunCancelled", "")
			f.awaitJournal("Abandoned")
		},
		"a deletion": func(f *fleet) { f.deleteRun() },
	} {
		t.Run(name, func(t *testing.T) {
			eachAgent(t, func(f *fleet) {
				east := f.join("east")
				f.settings["remote-grace"] = "1s"
				f.createSemaphore(1)
				f.start()
				f.submit(east.on(lockedAway))
				east.awaitChild("work")
				east.awaitWork("the agent's report", reported)
				f.submit(lockedTask, named("waiter"))
				f.awaitTickets([]string{runName}, []string{"waiter"})

				east.disconnect()
				end(f)
				east.awaitWork("the work's deletion", beingDeleted)
				f.settle()
				f.awaitTickets([]string{runName}, []string{"waiter"})
				f.wantCreated("work")

				east.connect()
				f.awaitTickets([]string{"waiter"}, nil)
				if left := east.children(); len(left) > 0 {
					f.Errorf("the lock was freed while %s exists", left[0].Name)
				}
			})
		})
	}
}

func TestRemoteAbandonedTaskKeepsItsLockWhileTheRunGoesOn(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		east := f.join("east")
		f.settings["remote-grace"] = "1s"
		f.createSemaphore(1)
		controller := f.start()
		f.submit(east.on(lockedAway + "\nfinally: [{name: clean, taskRef: {name: work}}]"))
		east.awaitWork("the agent's report", reported)
		east.disconnect()
		f.cancel()
		clean := f.awaitChild("clean")
		controller.crash()
		f.start()
		f.submit(lockedTask, named("waiter"))
		f.settle()
		f.awaitTickets([]string{runName}, []string{"waiter"})

		east.connect()
		f.awaitTickets([]string{"waiter"}, nil)
		f.end(clean, success)
		f.awaitEnd("CustomRunCancelled", "")
	})
}

func TestRemoteSuccessIsCachedAndResumed(t *testing.T) {
	const graph = `
tasks:
- {name: cached, taskRef: {name: work}, cluster: {name: CLUSTER}, cache: {}}
- {name: plain, taskRef: {name: work}, cluster: {name: CLUSTER}, runAfter: [cached]}
- {name: last, taskRef: {name: work}, cluster: {name: CLUSTER}, params: [{name: input, value: $(tasks.cached.results.output) $(tasks.plain.results.output)}]}`
	eachAgent(t, func(f *fleet) {
		east, west := f.join("east"), f.join("west")
		f.start()
		f.submit(east.on(graph))
		east.finish("cached", successWith("a"))
		east.finish("plain", successWith("b"))
		east.finish("last", failure)
		f.awaitEnd("Failed", "last")

		f.submit(east.on(graph), resuming("resumed", runName))
		last := east.awaitChild("last")
		if got := last.Spec.Params[0].Value.StringVal; got != "a b" {
			f.Errorf("the resumed task got %q", got)
		}
		f.submit(east.on(graph), named("fresh"))
		east.awaitChild("plain")
		// What ran on one cluster says nothing of another.
		f.submit(west.on(graph), named("elsewhere"))
		west.awaitChild("cached")
		f.wantCreated("cached", "plain", "last", "last", "plain", "cached")
	})
}

func TestRemoteKeepRuns(t *testing.T) {
	t.Parallel()
	for keep, want := range map[config.Keep][]string{config.KeepFailed: {"bad"}, config.KeepAll: {"bad", "good"}} {
		t.Run(string(keep), func(t *testing.T) {
			eachAgent(t, func(f *fleet) {
				east := f.join("east")
				east.target.KeepRuns = keep
				f.createSemaphore(1)
				f.start()
				f.submit(east.on(`
tasks:
- {name: good, taskRef: {name: work}, cluster: {name: CLUSTER}}
- {name: bad, taskRef: {name: work}, cluster: {name: CLUSTER}, runAfter: [good], locks: [{name: shared}]}`))
				east.finish("good", success)
				east.finish("bad", failure)
				f.awaitEnd("Failed", "bad")
				f.awaitTickets(nil, nil)
				f.settle()
				f.eventually(fmt.Sprintf("only %q to be kept", want), func() bool {
					var kept []string
					for _, child := range east.children() {
						kept = append(kept, pathOf(&child))
					}
					works := east.sent()
					return slices.Equal(kept, want) && len(works) == len(want) && !beingDeleted(&works[0])
				})
				f.deleteRun()
				east.awaitEmpty()
			})
		})
	}
}

func TestRemoteWorkOfAVanishedRunIsSwept(t *testing.T) {
	eachAgent(t, func(f *fleet) {
		east := f.join("east")
		controller := f.start()
		f.submit(east.on(oneAway))
		east.awaitWork("the agent's report", reported)
		controller.crash()
		_, err := f.runs.Patch(f.Context(), runName, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		f.must(err)
		f.deleteRun()
		f.start()
		east.awaitEmpty()
	})
}
