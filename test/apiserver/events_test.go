package apiserver

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	weftclient "weft.dev/weft/pkg/client/clientset/versioned"
)

func TestDeletedChildIsLost(t *testing.T) {
	for name, lose := range map[string]func(*world, *tektonv1.TaskRun){
		"deleted": (*world).deleteChild,
		"held by a finalizer": func(w *world, child *tektonv1.TaskRun) {
			_, err := w.taskRuns.Patch(w.Context(), child.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":["chains.tekton.dev/taskrun"]}}`), metav1.PatchOptions{})
			w.must(err)
			w.deleteChild(child)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start()
			w.submit(`tasks: [{name: load, taskRef: {name: work}, retries: 1}]`)
			lose(w, w.awaitChild("load"))
			lose(w, w.awaitChild("load"))
			run := w.awaitEnd("Failed", "was deleted before it finished")
			if failures := status.Details(run).Failures; len(failures) != 1 || failures[0].Reason != "ChildLost" {
				t.Errorf("failures are %+v, want one ChildLost", failures)
			}
			w.wantCreated("load", "load")
		})
	}
}

func exit255(pod string) ending {
	return endingOf("False", "StepFailed", fmt.Sprintf(`,"podName":%q,"steps":[{"name":"work","terminated":{"exitCode":255}}]`, pod))
}

func TestStepKilledWithItsPodCountsAsEvicted(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.submit(`tasks: [{name: load, taskRef: {name: work}, retries: 3, retryPolicy: {when: 'reason == "Evicted"'}}]`)
	w.finish("load", exit255("gone"))
	retry := w.awaitChild("load")
	w.startPod(retry) // which never ends, so the wait for its explanation runs out
	w.end(retry, exit255(retry.Name+"-pod"))
	w.awaitEnd("Failed", `task "load" failed`)
	w.wantCreated("load", "load")
}

// The kubelet shows that the steps have stopped before it shows why.
func TestEvictionThatThePodShowsLateCounts(t *testing.T) {
	w := newWorld(t)
	controller := w.start()
	w.submit(`tasks: [{name: load, taskRef: {name: work}, retries: 1, retryPolicy: {when: 'reason == "Evicted"'}}]`)
	first := w.awaitChild("load")
	pod := first.Name + "-pod"
	w.startPod(first)
	w.end(first, exit255(pod))
	w.eventually("a look at the pod", func() bool { return controller.count("GET pods") > 0 })
	_, err := w.kube.CoreV1().Pods(w.namespace).Patch(t.Context(), pod, types.MergePatchType,
		[]byte(`{"status":{"phase":"Failed","reason":"Evicted"}}`), metav1.PatchOptions{}, "status")
	w.must(err)
	w.succeedAll()
	w.awaitEnd("Succeeded", "1/1 done")
	w.wantCreated("load", "load")
}

func TestRecreatedChildIsNotTheOneThatWasLaunched(t *testing.T) {
	w := newWorld(t)
	first := w.start()
	w.submit(chain)
	child := w.awaitChild("first")
	w.eventually("the UID to be journaled", func() bool { return w.journalHas(string(child.UID)) })
	first.crash()

	_, err := w.taskRuns.Patch(t.Context(), child.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	w.must(err)
	w.deleteChild(child)
	child.UID, child.ResourceVersion = "", ""
	_, err = w.taskRuns.Create(t.Context(), child, metav1.CreateOptions{})
	w.must(err)
	w.end(child, success)
	w.start()
	w.awaitEnd("Failed", "was deleted before it finished")
	w.wantCreated("first")
}

func TestChildThatLeavesTheCacheIsNotLost(t *testing.T) {
	w := newWorld(t)
	controller := w.start()
	w.submit(`tasks: [{name: load, taskRef: {name: work}}]`)
	child := w.awaitChild("load")
	_, err := w.taskRuns.Patch(t.Context(), child.Name, types.MergePatchType, []byte(`{"metadata":{"labels":null,"finalizers":null}}`), metav1.PatchOptions{})
	w.must(err)
	w.eventually("a live read", func() bool {
		return len(controller.sent(func(c call) bool { return !c.writes() && strings.HasSuffix(c.url, child.Name) })) > 0
	})
	w.end(child, success)
	w.awaitEnd("Succeeded", "1/1 done")
}

func TestChildFirstSeenFinished(t *testing.T) {
	w := newWorld(t)
	first := w.start()
	w.submit(chain)
	child := w.awaitChild("first")
	w.wantCreated("first")
	first.crash()
	w.end(child, success)
	w.start()
	w.finish("second", success)
	w.awaitEnd("Succeeded", "2/2 done")
	w.wantCreated("first", "second")
}

func TestChildDeletedAsItFinishesKeepsItsOutcome(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.submit(chain)
	child := w.awaitChild("first")
	w.end(child, success)
	w.deleteChild(child)
	w.finish("second", success)
	w.awaitEnd("Succeeded", "2/2 done")
	w.wantCreated("first", "second")
}

func TestDeletedRunStartsNothingMore(t *testing.T) {
	t.Run("and a new run of its name starts afresh", func(t *testing.T) {
		w := newWorld(t)
		w.start()
		w.submit(retriedWithFinally)
		old := w.awaitChild("flaky")
		if finalizers := w.run().Finalizers; len(finalizers) > 0 {
			t.Errorf("finalizers %q would hold up a deletion", finalizers)
		}
		w.must(w.runs.Delete(t.Context(), runName, metav1.DeleteOptions{}))
		w.settle()
		w.end(old, failure)
		w.submit(chain)
		w.succeedAll()
		w.awaitEnd("Succeeded", "2/2 done")
		w.wantCreated("flaky", "first", "second")
		w.awaitNoFinalizer()
	})
	t.Run("and stops its children while another's finalizer holds it", func(t *testing.T) {
		w := newWorld(t)
		w.start()
		w.submit(retriedWithFinally, func(run *v1beta1.CustomRun) { run.Finalizers = []string{"results.tekton.dev/customrun"} })
		w.awaitChild("flaky")
		w.must(w.runs.Delete(t.Context(), runName, metav1.DeleteOptions{}))
		w.end(w.awaitCancelOf("flaky"), failure)
		w.settle()
		w.wantCreated("flaky")
	})
}

func TestTimersSurviveARestart(t *testing.T) {
	w := newWorld(t)
	first := w.start()
	w.submit(`
tasks:
- {name: flaky, taskRef: {name: work}, retries: 1, retryPolicy: {backoff: 1s}}
- {name: soak, wait: {duration: 1s}, runAfter: [flaky]}
`)
	w.finish("flaky", failure)
	w.eventually("the back-off to be journaled", func() bool { return w.journalHas(`"type":"rest"`) })
	first.crash()
	w.start()
	w.finish("flaky", success)
	w.awaitEnd("Succeeded", "2/2 done")
}

const storedGraph = `
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: etl}
spec:
  tasks:
  - {name: first, taskRef: {name: work}}
  - {name: second, taskRef: {name: work}, runAfter: [first]}
`

const runOfStoredGraph = `
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: nightly}
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: etl}
`

func TestMissingDefinition(t *testing.T) {
	t.Run("is created late", func(t *testing.T) {
		w := newWorld(t)
		w.settings["definition-grace"] = "1h"
		w.start()
		w.create(runOfStoredGraph)
		w.awaitStatus(`waiting for Graph "etl" to be created`)
		w.create(storedGraph)
		w.succeedAll()
		w.awaitEnd("Succeeded", "2/2 done")
	})
	t.Run("is never created", func(t *testing.T) {
		w := newWorld(t)
		w.settings["definition-grace"] = "500ms"
		w.start()
		w.create(runOfStoredGraph)
		w.awaitEnd("DefinitionNotFound", `Graph "etl" does not exist`)
	})
	t.Run("does not hold up a cancel", func(t *testing.T) {
		w := newWorld(t)
		w.settings["definition-grace"] = "1h"
		w.start()
		w.create(runOfStoredGraph)
		w.awaitStatus("to be created")
		w.cancel()
		w.awaitEnd("CustomRunCancelled", "")
	})
}

func TestApprovalWakesItsRun(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.submit(`tasks: [{name: gate, approval: {users: [release-manager]}}]`)
	w.awaitStatus(`waiting for approval of "gate"`)
	w.create(fmt.Sprintf(`
apiVersion: weft.dev/v1alpha1
kind: Approval
metadata: {name: go-ahead}
spec: {run: nightly, request: %s, decision: %s, approver: {name: release-manager}}
`, status.Details(w.run()).Approvals[0].Request, v1alpha1.DecisionApprove))
	run := w.awaitEnd("Succeeded", "1/1 done")
	approval, err := weftclient.NewForConfigOrDie(adminConfig).WeftV1alpha1().Approvals(w.namespace).Get(t.Context(), "go-ahead", metav1.GetOptions{})
	w.must(err)
	if !metav1.IsControlledBy(approval, run) {
		t.Errorf("the Approval's owners are %+v, so it would outlive its run", approval.OwnerReferences)
	}
}

func TestOthersRunsAreUntouched(t *testing.T) {
	w := newWorld(t)
	elsewhere := newNamespace(t)
	elsewhere.submit(chain)
	w.create(`
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: nightly}
spec:
  customRef: {apiVersion: example.dev/v1, kind: Graph, name: etl}
`)
	controller := w.start()
	w.cancel()
	versions := map[*world]string{w: w.run().ResourceVersion, elsewhere: elsewhere.run().ResourceVersion}
	w.settle()

	for in, version := range versions {
		if run := in.run(); run.ResourceVersion != version || len(run.Status.Conditions) > 0 {
			t.Errorf("the run in %s was changed: %+v", in.namespace, run)
		}
	}
	for _, c := range controller.sent(func(c call) bool { return !strings.HasSuffix(c.url, "/apis/security.openshift.io") }) {
		if !strings.Contains(c.url, "/namespaces/"+w.namespace+"/") || strings.Contains(c.url+string(c.body), runName) {
			t.Errorf("the controller sent %s to %s", c.action, c.url)
		}
	}
}

func TestProgressIsThrottled(t *testing.T) {
	const items = 30
	w := newWorld(t)
	controller := w.start()
	began := time.Now()
	w.submit(fmt.Sprintf(`tasks: [{name: load, taskRef: {name: work}, forEach: {range: {to: %d}}, parallelism: 2}]`, items))
	w.succeedAll()
	w.awaitEnd("Succeeded", "30/30 done")
	// A slow machine only raises the bound: the first report, one a second, and the end.
	allowed := 2 + int(time.Since(began).Seconds())
	if writes := controller.sent(func(c call) bool { return c.action == writeStatus && c.code == 200 }); len(writes) > allowed {
		t.Errorf("%d status writes, want at most %d", len(writes), allowed)
	}
}

// The CLI and the mirrors read a journal again only when its run has changed.
func TestStatusChangesWhenTheCountsDoNot(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.submit(retriedOnce)
	first := w.awaitChild("load")
	w.awaitStatus("1 running")
	before := w.run().ResourceVersion
	w.end(first, failure)
	w.wantCreated("load", "load")
	w.eventually("the run to change", func() bool { return w.run().ResourceVersion != before })
}
