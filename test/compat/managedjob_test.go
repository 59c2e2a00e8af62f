package compat

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/jobsmanager"
	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
	"weft.dev/weft/test/harness"
)

// neverStarts is a job whose pod no node has room for.
const neverStarts = `{groups: [{name: g, jobs: [{name: a, image: busybox, command: ["true"], params: {resources: {requests: {cpu: "100000"}}}}]}]}`

func TestManagedJobExample(t *testing.T) {
	t.Parallel()
	w := newManagedJobWorld(t)
	text, err := os.ReadFile("../../examples/managedjob/backup.yaml")
	w.Check(err)
	w.Apply(string(text))
	w.await("backup", v1beta1.Succeeded)

	jobs := w.Children("backup")
	w.expectOrder(jobs, map[string]string{"dump-orders": "", "dump-users": "", "report-send": "dump-orders dump-users"})
	w.expectPrinted(jobs["dump-orders"][0], "orders to archive/databases\n")
	w.expectPrinted(jobs["dump-users"][0], "users to archive/databases\n")
	w.expectPrinted(jobs["report-send"][0], "all is in archive\n")
	pods, err := w.Kube.CoreV1().Pods(w.Name).List(t.Context(), metav1.ListOptions{LabelSelector: jobsmanager.JobNameLabel + "=backup-report-send"})
	if w.Check(err); len(pods.Items) != 1 {
		t.Errorf("%d pods carry the job's full name, want 1", len(pods.Items))
	}

	written, err := harness.Parse(string(text))
	w.Check(err)
	if diff := cmp.Diff(written[0].Object["spec"], w.get("backup").Object["spec"]); diff != "" {
		t.Errorf("the spec was written to or defaulted (-applied +stored):\n%s", diff)
	}

	w.Check(w.Tekton.TektonV1beta1().CustomRuns(w.Name).Delete(t.Context(), "backup", metav1.DeleteOptions{}))
	w.expectPlugin("list", "NAME     STATUS      GROUPS   JOBS\nbackup   succeeded   2        3")
	w.expectPlugin("visualize backup -w", `
backup [succeeded]
├── dump [succeeded]
│   ├── orders [succeeded]
│   └── users [succeeded]
└── report [succeeded]
    ├── depends on group: dump
    └── send [succeeded]`)
	if _, err := w.Tekton.TektonV1beta1().CustomRuns(w.Name).Get(t.Context(), "backup", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("it ran again once its CustomRun was pruned: %v", err)
	}
}

func TestManagedJobFailure(t *testing.T) {
	t.Parallel()
	w := newManagedJobWorld(t)
	w.create("nightly", `
  groups:
    - name: load
      jobs:
        - {name: broken, image: busybox, args: ["false"]}
        - {name: next, image: busybox, args: ["true"]}
    - name: other
      parallel: true
      jobs: [{name: absent, image: registry.test/no/such-image, args: ["true"]}]
    - name: report
      jobs: [{name: send, image: busybox, args: ["true"]}]`)
	w.await("nightly", v1beta1.Failed)

	if diff := cmp.Diff(map[string]int{"load-broken": 2}, w.Children("nightly").Attempts()); diff != "" {
		t.Errorf("the attempts differ (-want +got):\n%s", diff)
	}
	w.awaitEvent("nightly", "Failed", "give the job a command")
	for reason, count := range w.awaitEvent("nightly", "Failure", `job "load-broken" failed`) {
		// Fewer is no fault: a controller that restarts tells nothing twice.
		if most := map[string]int32{"Created": 1, "Running": 1, "Failed": 2, "Failure": 1}[reason]; count > most {
			t.Errorf("%d events with reason %s, want at most %d", count, reason, most)
		}
	}
	w.expectPlugin("visualize nightly", `
nightly [failed]
├── load [failed]
│   ├── broken [failed]
│   └── next [aborted]
│       └── depends on: broken
├── other [failed]
│   └── absent [failed]
└── report [aborted]
    ├── depends on group: load
    ├── depends on group: other
    └── send [aborted]`)
	w.expectPlugin("status nightly", `
Name:       nightly
Namespace:  NAMESPACE
Status:     failed
Groups:     3
Jobs:       4
  pending: 0
  running: 0
  succeeded: 0
  failed: 2
  aborted: 2`)
	w.expectPlugin("status weekly", `Error: there is no ManagedJob "weekly" in namespace "NAMESPACE"`)
}

func TestManagedJobTemplateRunsOnlyWhenReferenced(t *testing.T) {
	t.Parallel()
	w := newManagedJobWorld(t)
	w.ApplyFiles("../../examples/managedjob/in-a-pipeline.yaml")
	w.SucceededPipelineRun("upgrade")
	w.expectPrinted(w.Children("upgrade-migrate")["schema-upgrade"][0], "upgrading to 42")
	if status := w.get("migrate").Object["status"]; status != string(v1beta1.Pending) {
		t.Errorf("the template is %s", status)
	}
}

func TestManagedJobThatIsInvalidFailsAndSaysWhy(t *testing.T) {
	t.Parallel()
	w := newManagedJobWorld(t)
	for name, c := range map[string]struct{ spec, want string }{
		"cycle":     {`{groups: [{name: g, jobs: [{name: a, image: busybox, dependencies: [{name: cycle-g-a}]}]}]}`, "a cycle: g-a waits for g-a"},
		"malformed": {`{params: {volumes: 7}, groups: [{name: g, jobs: [{name: a, image: busybox}]}]}`, "spec.params.volumes: got 7"},
	} {
		w.create(name, c.spec)
		w.await(name, v1beta1.Failed)
		w.awaitEvent(name, "Failure", c.want)
	}
}

func TestManagedJobDeletionRemovesItsChildren(t *testing.T) {
	t.Parallel()
	w := newManagedJobWorld(t)
	name := strings.Repeat("long-", 20) + "name"
	w.create(name, neverStarts)
	children := func() int {
		list, err := w.Tekton.TektonV1().TaskRuns(w.Name).List(t.Context(), metav1.ListOptions{})
		w.Check(err)
		return len(list.Items)
	}
	w.Eventually("a TaskRun", func() (bool, error) { return children() == 1, nil })
	if diff := cmp.Diff([]string{jobsmanager.Finalizer}, w.get(name).GetFinalizers()); diff != "" {
		t.Errorf("the finalizers differ (-want +got):\n%s", diff)
	}
	w.Check(w.objects.Delete(t.Context(), name, metav1.DeleteOptions{}))
	w.Eventually("the ManagedJob to go", func() (bool, error) {
		_, err := w.objects.Get(t.Context(), name, metav1.GetOptions{})
		return apierrors.IsNotFound(err), nil
	})
	if children() > 0 {
		t.Error("its TaskRun outlived it")
	}
}

func TestManagedJobIsAbortedWithItsRun(t *testing.T) {
	t.Parallel()
	w := newManagedJobWorld(t)
	for _, name := range []string{"cancelled", "deleted"} {
		w.create(name, neverStarts)
		w.await(name, v1beta1.Running)
		w.WaitChild(name, "g-a", 0)
	}
	w.PatchCustomRun("cancelled", "spec: {status: RunCancelled}")
	w.Check(w.Tekton.TektonV1beta1().CustomRuns(w.Name).Delete(t.Context(), "deleted", metav1.DeleteOptions{}))
	w.await("cancelled", v1beta1.Aborted)
	w.await("deleted", v1beta1.Aborted)
}
