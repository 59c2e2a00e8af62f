package e2e

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/test/harness"
)

const (
	ownClaim   = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 16Mi}}}}`
	onOwnClaim = "workspaces: [{name: w, persistentVolumeClaim: {claimName: data}}]"
	// prepareAndCheck fails once, and then needs the file that prepare left.
	prepareAndCheck = `
workspaces: [{name: w}]
tasks:
  - {name: prepare, taskSpec: {steps: [{image: busybox, script: "touch $(workspaces.w.path)/ready"}]}}
  - name: check
    runAfter: [prepare]
    taskSpec: {steps: [{image: busybox, script: "cd $(workspaces.w.path); test -e ready; test -e tried || ! touch tried"}]}`
	removeReady = `{steps: [{image: busybox, script: "rm -f $(workspaces.w.path)/ready"}]}`
)

func TestARollbackShipsTheCommitThatItWasGiven(t *testing.T) {
	ns := setUp(t)
	ns.Apply(ownClaim)
	ns.Apply(graph("main", `
params: [{name: commit}]
workspaces: [{name: w}]
tasks:
  - {name: build, cache: {key: $(params.commit)}, taskSpec: {steps: [{image: busybox, script: "printf $(params.commit) >$(workspaces.w.path)/app"}]}}
  - name: ship
    runAfter: [build]
    taskSpec: {results: [{name: app}], steps: [{image: busybox, script: "cp $(workspaces.w.path)/app $(results.app.path)"}]}
results: [{name: app, value: $(tasks.ship.results.app)}]`))
	for _, run := range []struct {
		name, commit string
		builds       int
	}{{"first", "good", 1}, {"second", "bad", 1}, {"rollback", "good", 1}, {"again", "good", 0}} {
		ended := ns.SucceededCustomRun(startRun(ns, run.name, "", onOwnClaim, "params: [{name: commit, value: "+run.commit+"}]"))
		expectEqual(t, "what "+run.name+" shipped", harness.Results(ended)["app"], run.commit)
		expectEqual(t, "the builds of "+run.name, len(ns.Children(run.name)["build"]), run.builds)
	}
}

func TestARetryRedoesWhatFinallyRemoved(t *testing.T) {
	ns := setUp(t)
	ns.Apply(ownClaim)
	ns.Apply(graph("main", prepareAndCheck+"\nfinally: [{name: tidy, taskSpec: "+removeReady+"}]"))
	ns.SucceededCustomRun(startRun(ns, "run", "", onOwnClaim, "retries: 1"))
	expectAttempts(t, ns.Children("run"), map[string]int{"prepare": 2, "check": 2, "tidy": 2})
}

func TestAResumeRedoesWhatTheParentRemoved(t *testing.T) {
	ns := setUp(t)
	ns.Apply(ownClaim)
	ns.Apply(graph("main", prepareAndCheck))
	spec := onOwnClaim + `
pipelineSpec:
  workspaces: [{name: w}]
  tasks:
    - {name: checkout, workspaces: [{name: w}], taskSpec: ` + removeReady + `}
    - {name: graph, runAfter: [checkout], workspaces: [{name: w}], taskRef: ` + graphRef("main") + `}`
	ns.Apply(pipelineRun("first", spec))
	ns.FinishedPipelineRun("first")
	ns.Apply(pipelineRun("second, annotations: {weft.dev/resume-from: first}", spec))
	ns.SucceededPipelineRun("second")
	if why := recalled(t, ns, "second-graph")["prepare"]; !strings.HasPrefix(why, `task "checkout" of PipelineRun second runs after that success`) {
		t.Errorf("prepare ran again because %q", why)
	}
}

func TestACachedTaskSeesWhatANativePipelineWrote(t *testing.T) {
	ns := setUp(t)
	ns.Apply(ownClaim)
	ns.Apply(graph("main", `
workspaces: [{name: w}]
tasks:
  - name: train
    cache: {}
    taskSpec:
      workspaces: [{name: w, readOnly: true}]
      results: [{name: read}]
      steps: [{image: "busybox:1.36", script: "cp $(workspaces.w.path)/input $(results.read.path)"}]
results: [{name: read, value: $(tasks.train.results.read)}]`))
	for _, day := range []string{"monday", "tuesday"} {
		ns.Apply(pipelineRun(day, onOwnClaim+`
pipelineSpec:
  workspaces: [{name: w}]
  tasks: [{name: fetch, workspaces: [{name: w}], taskSpec: {steps: [{image: busybox, script: "printf `+day+` >$(workspaces.w.path)/input"}]}}]`))
		ns.SucceededPipelineRun(day)
		// As a pruner does.
		ns.Check(ns.Tekton.TektonV1().PipelineRuns(ns.Name).Delete(t.Context(), day, metav1.DeleteOptions{}))
		ns.Eventually("its pod to go", func() (bool, error) {
			_, err := ns.Kube.CoreV1().Pods(ns.Name).Get(t.Context(), day+"-fetch-pod", metav1.GetOptions{})
			return apierrors.IsNotFound(err), nil
		})
		for _, run := range []struct {
			name   string
			trains int
		}{{day + "-first", 1}, {day + "-again", 0}} {
			ended := ns.SucceededCustomRun(startRun(ns, run.name, "", onOwnClaim))
			expectEqual(t, "what "+run.name+" read", harness.Results(ended)["read"], day)
			expectEqual(t, "the pods of "+run.name, len(ns.Children(run.name)["train"]), run.trains)
		}
	}
	if why := recalled(t, ns, "tuesday-first")["train"]; !strings.HasPrefix(why, `pod tuesday-fetch-pod has had claim "data" writable`) {
		t.Errorf("train ran again because %q", why)
	}
}
