package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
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

func TestRetryAfterTheEvictionAPI(t *testing.T) {
	t.Parallel()
	for name, more := range map[string]string{
		"alone": "",
		// Tekton blames the sidecar.
		"beside a sidecar that exits non-zero": "\n      sidecars: [{" + sidecarFields + "}]",
	} {
		t.Run(name, func(t *testing.T) {
			ns := setUp(t)
			run := startGraph(ns, evictable+more, `params: [{name: first, value: "true"}]`)
			evict(t, ns, waitPod(t, ns, ns.WaitChild(run, "work", 0), func(pod *corev1.Pod) bool { return hasLogged(t, ns, pod, "waiting") }))

			ns.SucceededCustomRun(run)
			expectAttempts(t, ns.Children(run), map[string]int{"work": 2})
		})
	}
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
