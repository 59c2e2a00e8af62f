package e2e

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// evictable is retried only if Weft calls its failure an eviction. Its first attempt runs $(params.first) and waits.
const evictable = `
params: [{name: first}]
tasks:
  - name: work
    retries: 1
    retryPolicy: {when: reason == "Evicted"}
    podTemplate:
      volumes: [{name: scratch, emptyDir: {sizeLimit: 1Mi}}]
    taskSpec:
      steps:
        - name: work
          image: busybox
          volumeMounts: [{name: scratch, mountPath: /scratch}]
          script: |
            if [ $(context.task.retry-count) = 0 ]; then
              $(params.first)
              echo waiting
              sleep 3600
            fi`

func TestRetryAfterTheKubeletEvicts(t *testing.T) {
	ns := setUp(t)
	run := startGraph(ns, evictable, `params: [{name: first, value: "dd if=/dev/zero of=/scratch/fill bs=1M count=4"}]`)
	ns.SucceededCustomRun(run)
	expectAttempts(t, ns.Children(run), map[string]int{"work": 2})
	expectEqual(t, "reason of the first pod", waitPod(t, ns, ns.WaitChild(run, "work", 0)).Status.Reason, "Evicted")
}

// This is what kubectl drain does.
func TestRetryAfterTheEvictionAPI(t *testing.T) {
	ns := setUp(t)
	run := startGraph(ns, evictable, `params: [{name: first, value: "true"}]`)
	pods := ns.Kube.CoreV1().Pods(ns.Name)
	pod := waitPod(t, ns, ns.WaitChild(run, "work", 0), func(pod *corev1.Pod) bool {
		log, err := pods.GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(t.Context())
		return err == nil && strings.Contains(string(log), "waiting")
	})
	// If Tekton first looks after the pod has gone, it makes another, and no attempt fails.
	setFinalizers := func(list string) {
		patch := []byte(`{"metadata": {"finalizers": ` + list + `}}`)
		_, err := pods.Patch(context.WithoutCancel(t.Context()), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		ns.Check(err)
	}
	setFinalizers(`["test.weft.dev/hold"]`)
	defer setFinalizers("null")
	ns.Check(pods.EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}))

	ns.SucceededCustomRun(run)
	expectAttempts(t, ns.Children(run), map[string]int{"work": 2})
}

const hungry = onKwok + `
tasks:
  - name: work
    taskRef: {name: held}
    computeResources: {limits: {memory: 64Mi}}
    retries: 3
    retryPolicy:
      when: reason == "OOMKilled" && exitCode == 137
      computeResources:
        - limits: {memory: 128Mi}
        - limits: {memory: 256Mi}`

func TestRetryAfterAnOOMKillGetsMoreMemory(t *testing.T) {
	ns := setUp(t)
	run := startGraph(ns, hungry)
	var limits []string
	for attempt := range 4 {
		child := ns.WaitChild(run, "work", attempt)
		limits = append(limits, waitPod(t, ns, child).Spec.Containers[0].Resources.Limits.Memory().String())
		if attempt < 3 {
			kill(t, ns, child, "OOMKilled", 137)
		} else {
			release(t, ns, child)
		}
	}
	ns.SucceededCustomRun(run)
	expectEqual(t, "memory of each attempt", limits, []string{"64Mi", "128Mi", "256Mi", "256Mi"})
}

func TestRetryPolicyLeavesOtherFailures(t *testing.T) {
	ns := setUp(t)
	run := startGraph(ns, hungry)
	kill(t, ns, ns.WaitChild(run, "work", 0), "Error", 1)
	expectFailure(t, &ns.FinishedCustomRun(run).Status, "Failed", `task "work"`)
	expectAttempts(t, ns.Children(run), map[string]int{"work": 1})
}
