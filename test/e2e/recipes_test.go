package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/cli"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/test/harness"
)

// startRecipe applies a recipe, with pairs of old and new text replaced, and returns the name of its run.
func startRecipe(ns *harness.Namespace, name string, edits ...string) string {
	text, err := os.ReadFile(filepath.Join(examples, "recipes", name+".yaml"))
	ns.Check(err)
	return ns.Apply(strings.NewReplacer(edits...).Replace(string(text))).Name("CustomRun")
}

func TestServiceRecipe(t *testing.T) {
	ns := setUp(t)
	pods := ns.FollowPods()
	run := ns.SucceededCustomRun(startRecipe(ns, "service"))
	expectEqual(t, "results", harness.Results(run), map[string]string{"state": "up", "without-login": "401"})
	expectAttempts(t, ns.Children(run.Name), map[string]int{"site": 1, "health": 1, "refused": 1})
	ns.Eventually("the pods to stop", func() (bool, error) {
		for _, pod := range pods.List() {
			if harness.IsLive(pod) {
				return false, nil
			}
		}
		return true, nil
	})
}

func TestAServiceThatDiesFailsItsUser(t *testing.T) {
	t.Parallel()
	// The server ends after one connection.
	const server = `{name: server, image: busybox, script: "nc -l -p 8080; echo last words; exit 7"}`
	for name, c := range map[string]struct{ spec, cause string }{
		"a step":    {"steps: [" + server + "]", "exited with code 7"},
		"a sidecar": {"sidecars: [" + server + "]", `sidecar "server" ended with code 7`},
	} {
		t.Run(name, func(t *testing.T) {
			ns := setUp(t)
			run := ns.FinishedCustomRun(startGraph(ns, `
tasks:
  - {name: db, service: true, taskSpec: {`+c.spec+`}}
  - name: use
    params: [{name: ip, value: $(tasks.db.results.ip)}]
    taskSpec: {steps: [{image: busybox, script: "until echo | nc $(params.ip) 8080; do sleep 1; done; sleep 600"}]}
results: [{name: reason, cel: tasks.use.reason}]`))
			expectFailure(t, &run.Status, "Failed", c.cause)
			expectEqual(t, "results", harness.Results(run), map[string]string{"reason": "ServiceFailed"})
			var logs strings.Builder
			cli.Main(t.Context(), []string{"logs", "-n", ns.Name, run.Name, "db"}, nil, &logs, &logs)
			expectMentions(t, logs.String(), "server] last words")
		})
	}
}

func jobsOf(t *testing.T, ns *harness.Namespace) []batchv1.Job {
	t.Helper()
	jobs, err := ns.Kube.BatchV1().Jobs(ns.Name).List(t.Context(), metav1.ListOptions{})
	ns.Check(err)
	return jobs.Items
}

func TestResourceRecipe(t *testing.T) {
	t.Parallel()
	t.Run("as it is", func(t *testing.T) {
		ns := setUp(t)
		expectEqual(t, "results", harness.Results(ns.SucceededCustomRun(startRecipe(ns, "resource"))), map[string]string{"done": "2"})
		expectEqual(t, "Jobs", len(jobsOf(t, ns)), 0)
	})
	t.Run("a retry replaces the Job that failed", func(t *testing.T) {
		ns := setUp(t)
		run := ns.FinishedCustomRun(startRecipe(ns, "resource", `default: "true"`, `default: "false"`, "- name: train\n", "- name: train\n      retries: 1\n"))
		expectFailure(t, &run.Status, "Failed", "failWhen is true", "backoff limit")
		children, jobs := ns.Children(run.Name), jobsOf(t, ns)
		expectAttempts(t, children, map[string]int{"train": 2})
		if len(jobs) != 1 || len(jobs[0].OwnerReferences) > 0 || jobs[0].CreationTimestamp.Before(&children["train"][1].CreationTimestamp) {
			t.Errorf("want only the second attempt's Job, with no owner; got %v", jobs)
		}
	})
	t.Run("so does a resume, under a fixed name", func(t *testing.T) {
		ns := setUp(t)
		failed := ns.FinishedCustomRun(startRecipe(ns, "resource", `default: "true"`, `default: "false"`, "generateName: train-", "name: train"))
		expectFailure(t, &failed.Status, "Failed", "failWhen is true")
		resume := customRun("again, annotations: {weft.dev/resume-from: resource}", "customRef: "+graphRef("resource")+"\nparams: [{name: command, value: 'true'}]")
		ns.SucceededCustomRun(ns.Apply(resume).Name("CustomRun"))
	})
	t.Run("a cancel deletes the Job", func(t *testing.T) {
		ns := setUp(t)
		name := startRecipe(ns, "resource", `default: "true"`, `default: sleep 600`)
		ns.Eventually("the Job", func() (bool, error) { return len(jobsOf(t, ns)) == 1, nil })
		ns.PatchCustomRun(name, `spec: {status: RunCancelled}`)
		expectFailure(t, &ns.FinishedCustomRun(name).Status, "CustomRunCancelled")
		expectEqual(t, "Jobs", len(jobsOf(t, ns)), 0)
	})
	t.Run("an owner reference lets the Job go with the run", func(t *testing.T) {
		ns := setUp(t)
		const owner = "ownerReferences: [{apiVersion: tekton.dev/v1beta1, kind: CustomRun, name: $(context.pipelineRun.name), uid: $(context.pipelineRun.uid)}]"
		run := ns.SucceededCustomRun(startRecipe(ns, "resource", "generateName: train-", "generateName: train-, "+owner, "action: delete", "action: wait"))
		if jobs := jobsOf(t, ns); len(jobs) != 1 || len(jobs[0].OwnerReferences) != 1 || jobs[0].OwnerReferences[0].UID != run.UID {
			t.Errorf("want one Job that only the run owns; got %v", jobs)
		}
	})
	t.Run("it has only its ServiceAccount's rights", func(t *testing.T) {
		ns := setUp(t)
		run := ns.FinishedCustomRun(startRecipe(ns, "resource", "serviceAccountName: jobs", "serviceAccountName: default"))
		expectFailure(t, &run.Status, "Failed", `:default" cannot create resource "jobs"`, "give that ServiceAccount a Role")
	})
}

func TestHandledRecipe(t *testing.T) {
	ns := setUp(t)
	run := ns.SucceededCustomRun(startRecipe(ns, "handled"))
	expectEqual(t, "results", harness.Results(run), map[string]string{"report": "0 rows; fetch exited with 3"})
	expectAttempts(t, ns.Children(run.Name), map[string]int{"fetch": 1, "keep-yesterday": 1, "report": 1})
}

func TestDeployRecipe(t *testing.T) {
	ns := setUp(t)
	older := startRecipe(ns, "deploy")
	ns.Apply(approval("answer", older, waitRequest(ns, older, "ask"), v1alpha1.DecisionApprove, "params: [{name: size, value: large}]"))
	expectEqual(t, "timeout", ns.WaitChild(older, "deploy", 0).TaskRun.Spec.Timeout.Minutes(), 5)
	semaphore, err := ns.Weft.WeftV1alpha1().Semaphores(ns.Name).Get(t.Context(), "region-north", metav1.GetOptions{})
	ns.Check(err)
	expectEqual(t, "the Semaphore", semaphore.Spec, v1alpha1.SemaphoreSpec{Limit: 1, OnDemand: true})

	newer := ns.Apply(customRun("newer", "customRef: "+graphRef("deploy"))).Name("CustomRun")
	run := ns.FinishedCustomRun(older)
	expectFailure(t, &run.Status, "Superseded")
	expectEqual(t, "results", harness.Results(run), map[string]string{"done": "large in north"})
	waitRequest(ns, newer, "ask")
	ns.Eventually("the Semaphore to be deleted", func() (bool, error) {
		left, err := ns.Weft.WeftV1alpha1().Semaphores(ns.Name).List(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=region-north"})
		return err == nil && len(left.Items) == 0, err
	})
}

func TestCachedGraphRecipe(t *testing.T) {
	ns := setUp(t)
	first := ns.SucceededCustomRun(startRecipe(ns, "cached-graph"))
	expectEqual(t, "results", harness.Results(first), map[string]string{"total": "10"})
	second := ns.SucceededCustomRun(ns.Apply(customRun("second", "customRef: "+graphRef("cached-graph"))).Name("CustomRun"))
	expectEqual(t, "results from the cache", harness.Results(second), map[string]string{"total": "10"})
	expectAttempts(t, ns.Children(second.Name), nil)
}
