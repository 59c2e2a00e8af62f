package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/test/harness"
)

const taskRunCount = "count/taskruns.tekton.dev"

// setQuota limits one resource of the namespace, and waits until that counts.
func setQuota(t *testing.T, ns *harness.Namespace, resource corev1.ResourceName, limit int64) {
	t.Helper()
	ns.Apply(document("v1", "ResourceQuota", "quota", fmt.Sprintf("hard: {%s: %d}", resource, limit)))
	ns.Eventually("the quota to count", func() (bool, error) {
		quota, err := ns.Kube.CoreV1().ResourceQuotas(ns.Name).Get(t.Context(), "quota", metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		hard := quota.Status.Hard[resource]
		_, counted := quota.Status.Used[resource]
		return counted && hard.Value() == limit, nil
	})
}

func TestRunPrunesItsChildrenUnderAQuota(t *testing.T) {
	ns := setUp(t)
	setQuota(t, ns, taskRunCount, 3)
	run := ns.SucceededCustomRun(startGraph(ns, "tasks: [{name: each, taskRef: {name: instant}, forEach: {range: {to: 8}}}]"+onKwok))
	expectEqual(t, "counts", ns.Details(run).Counts, v1alpha1.Counts{Total: 8, Succeeded: 8})
}

func TestChildUnderAFullQuotaGivesUpItsLock(t *testing.T) {
	ns := setUp(t)
	setQuota(t, ns, taskRunCount, 0)
	ns.Apply(semaphore("prod", 1))
	run := startGraph(ns, `
tasks:
  - name: work
    locks: [{name: prod}]
    taskRef: {name: instant}
    params: [{name: value, value: $(context.task.retry-count)}]`+onKwok)
	waiting := waitUntilWaiting(t, ns, run, "work", v1alpha1.WaitNotCreated, "exceeded quota")
	expectEqual(t, "running", ns.Details(waiting).Counts.Running, 0)

	// Its child is a CustomRun, which the quota does not count.
	ns.Apply(graph("nothing", "tasks: [{name: none, wait: {duration: 0s}}]") +
		graph("other", "tasks: [{name: work, locks: [{name: prod}], taskRef: "+graphRef("nothing")+"}]") +
		customRun("other", "customRef: "+graphRef("other")))
	ns.SucceededCustomRun("other")

	setQuota(t, ns, taskRunCount, 1)
	expectEqual(t, "waiting at the end", ns.Details(ns.SucceededCustomRun(run)).Waiting, nil)
	expectEqual(t, "retries that the wait has cost", valuesByPath(ns.Children(run)), map[string]string{"work": "0"})
}

// One branch's claim is refused until the other has deleted its own. It is not parallel, since it changes a setting of the controller.
func TestKFPBranchesShareAQuotaOfOneClaim(t *testing.T) {
	runClaims(t, true)
	ns := harness.Cluster(t).NewNamespace(t)
	ns.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: delete-claims}
rules: [{apiGroups: [""], resources: [persistentvolumeclaims], verbs: [deletepvc]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: delete-claims}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: delete-claims}
subjects: [{kind: ServiceAccount, name: weft-controller, namespace: weft-system}]`)
	setQuota(t, ns, corev1.ResourcePersistentVolumeClaims, 1)
	ns.ApplyFiles("testdata/kfp/two-claims.yaml")

	run := runKFP(ns, "run", "two-claims")
	resultsOfSuccess(t, run)
	expectEqual(t, "counts", ns.Details(run).Counts, v1alpha1.Counts{Total: 6, Succeeded: 6})
}
