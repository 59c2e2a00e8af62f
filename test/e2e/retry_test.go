package e2e

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/child"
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

// The controller reads the pod too soon for a test to take it away first, so this one asks for the cause itself.
func TestAnEvictionIsKnownOnceThePodIsGone(t *testing.T) {
	ns := setUp(t)
	ns.Apply(`
apiVersion: v1
kind: Pod
metadata: {name: work}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  containers:
    - {name: step-ended, image: busybox, command: [sh, -c, exit 1]}
    - {name: step-caught, image: busybox, command: [sh, -c, "trap 'exit 1' TERM; echo waiting; sleep 600 & wait"]}`)
	pods := ns.Kube.CoreV1().Pods(ns.Name)
	ns.Eventually("one container to end and one to wait", func() (bool, error) {
		pod, err := pods.Get(t.Context(), "work", metav1.GetOptions{})
		return err == nil && hasLogged(t, ns, pod, "waiting") &&
			slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Terminated != nil }), err
	})
	ns.Check(pods.EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: "work"}}))
	ns.Eventually("the pod to go", func() (bool, error) {
		left, err := pods.List(t.Context(), metav1.ListOptions{})
		return err == nil && len(left.Items) == 0, err
	})
	reasonOf := func(step string) string {
		outcome, _, err := child.Core{Client: ns.Kube}.Explain(t.Context(), ns.Name, child.FailedPod{Name: "work", Step: step}, plan.Outcome{Reason: plan.ReasonFailed, ExitCode: 1})
		ns.Check(err)
		return outcome.Reason
	}
	ns.Eventually("the kubelet's event", func() (bool, error) { return reasonOf("step-caught") == plan.ReasonEvicted, nil })
	expectEqual(t, "reason of the step that had failed by itself", reasonOf("step-ended"), plan.ReasonFailed)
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
