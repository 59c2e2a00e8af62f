package chaos

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/test/harness"
)

// Each call notes its item and its attempt on a claim, so the last task sees any that ran twice.
const pooledRun = `
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: pooled}
spec:
  workspaces: [{name: notes, volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 16Mi}}}}}]
  customSpec:
    apiVersion: weft.dev/v1alpha1
    kind: Graph
    spec:
      workspaces: [{name: notes}]
      tasks:
        - name: item
          workers: 4
          retries: 3
          forEach: {range: {to: %d}}
          params: [{name: item, value: $(item)}]
          taskSpec: {steps: [{image: busybox, script: "echo $(params.item) $(context.task.retry-count) >>$(workspaces.notes.path)/calls; sleep 0.2"}]}
        - name: count
          runAfter: [item]
          stdout: [{name: out}]
          taskSpec:
            steps:
              - image: busybox
                script: |
                  cd $(workspaces.notes.path)
                  echo $(cut -d' ' -f1 calls | sort -u | wc -l) $(sort calls | uniq -d | wc -l) $(grep -vc ' 0$' calls)
      results: [{name: counts, value: $(tasks.count.results.out)}]`

func TestWorkersInChaos(t *testing.T) {
	const items = 1200
	tr := &trial{cluster: connect(t)}
	tr.runTwoReplicas()
	ns := tr.NewNamespace(t)
	ns.Timeout = patience
	ns.Apply(fmt.Sprintf(pooledRun, items))
	pods, succeeded := tr.Kube.CoreV1().Pods(ns.Name), 0
	awaitProgress := func() {
		run := ns.WaitCustomRun("pooled", "more items", func(run *v1beta1.CustomRun) bool { return ns.Details(run).Counts.Succeeded >= succeeded+50 })
		if succeeded = ns.Details(run).Counts.Succeeded; run.IsDone() {
			t.Fatalf("the run ended before the faults did: %s", harness.StateOf(&run.Status))
		}
	}
	anyWorker := func() string {
		running, err := pods.List(tr.ctx, metav1.ListOptions{LabelSelector: weft.WorkerLabel, FieldSelector: "status.phase=Running"})
		tr.must(err)
		return running.Items[slices.IndexFunc(running.Items, func(p corev1.Pod) bool { return p.DeletionTimestamp == nil })].Name
	}
	for _, f := range []fault{
		{name: "leader killed", inject: func(tr *trial) { tr.kill(weftController, tr.leader()) }},
		{name: "worker evicted", inject: func(tr *trial) {
			tr.must(pods.EvictV1(tr.ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: anyWorker()}}))
		}},
		{name: "API server restarted, and every link broken", inject: (*trial).restartAPIServer},
		{name: "worker's pod deleted at once, for Tekton to make again", inject: func(tr *trial) {
			tr.must(pods.Delete(tr.ctx, anyWorker(), metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
		}},
		{name: "leader frozen past its lease", inject: func(tr *trial) {
			process, err := tr.processes.Find(weftController.program, tr.leader())
			tr.must(err)
			tr.must(process.Signal(syscall.SIGSTOP))
			defer func() { tr.must(process.Signal(syscall.SIGCONT)) }()
			awaitProgress()
		}},
	} {
		awaitProgress()
		t.Logf("%s: after %d items: %s", time.Now().Format(time.TimeOnly), succeeded, f.name)
		f.inject(tr)
	}
	var ran, twice, retried int
	_, err := fmt.Sscan(harness.Results(ns.SucceededCustomRun("pooled"))["counts"], &ran, &twice, &retried)
	tr.must(err)
	t.Logf("%d items ran, %d calls ran twice, and %d were retries", ran, twice, retried)
	// Only the two workers that were taken away may cost an attempt.
	if ran != items || twice > 0 || retried > 2 {
		t.Errorf("want %d items, none twice, and at most 2 retries", items)
	}
}
