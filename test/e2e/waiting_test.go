package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/test/harness"
)

// waitUntilWaiting waits until a run lists a node as waiting, for a cause that matches, and checks that its message says so too.
func waitUntilWaiting(t *testing.T, ns *harness.Namespace, name, path, reason, cause string) *v1beta1.CustomRun {
	t.Helper()
	pattern, brief := regexp.MustCompile(cause), *ns
	brief.Timeout = 90 * time.Second // such a run never ends, so a wrong message would take all of it
	run := brief.WaitCustomRun(name, fmt.Sprintf("%s to be listed as %s for %q", path, reason, cause), func(run *v1beta1.CustomRun) bool {
		return slices.ContainsFunc(ns.Details(run).Waiting, func(wait v1alpha1.NodeWait) bool {
			return wait.Path == path && wait.Reason == reason && pattern.MatchString(wait.Message)
		})
	})
	expectMatch(t, harness.StateOf(&run.Status).Message, cause)
	return run
}

func TestPodThatWaitsSaysWhy(t *testing.T) {
	t.Parallel()
	const step = `image: busybox, command: ["true"]`
	mounting := func(volume string) string {
		return "taskSpec: {volumes: [{name: data, " + volume + "}], steps: [{" + step + ", volumeMounts: [{name: data, mountPath: /data}]}]}"
	}
	for name, tc := range map[string]struct{ task, cause string }{
		"no node matches":  {"podTemplate: {nodeSelector: {gpu: a100}}, taskRef: {name: instant}", "node affinity/selector"},
		"no node has room": {"computeResources: {requests: {cpu: 1000}}, taskRef: {name: instant}", "Insufficient cpu"},
		"in a PipelineRun": {"podTemplate: {nodeSelector: {gpu: a100}}, pipelineSpec: {tasks: [{name: inner, taskRef: {name: instant}}]}", "node affinity/selector"},
		"an absent image":  {`taskSpec: {steps: [{image: registry.test/local-only, imagePullPolicy: Never, command: ["true"]}]}`, "local-only"},
		"a missing claim":  {mounting("persistentVolumeClaim: {claimName: modles}"), `"modles" not found`},
		"a missing volume": {mounting("configMap: {name: setings}"), `"setings" not found`},
	} {
		t.Run(name, func(t *testing.T) {
			ns := setUp(t)
			run := startGraph(ns, "tasks: [{name: train, "+tc.task+"}]")
			waitUntilWaiting(t, ns, run, "train", v1alpha1.WaitPodPending, tc.cause)

			ns.PatchCustomRun(run, "spec: {status: RunCancelled}")
			expectEqual(t, "waiting after the end", ns.Details(ns.FinishedCustomRun(run)).Waiting, nil)
		})
	}
}

func TestTimeoutKeepsWhatThePodWaitedFor(t *testing.T) {
	t.Parallel()
	for name, body := range map[string]string{
		"a Task": "taskRef: {name: instant}", "a Pipeline": "pipelineSpec: {tasks: [{name: inner, taskRef: {name: instant}}]}",
	} {
		t.Run(name, func(t *testing.T) {
			ns := setUp(t)
			run := startGraph(ns, "tasks: [{name: train, timeout: 30s, podTemplate: {nodeSelector: {gpu: a100}}, "+body+"}]")
			expectMatch(t, harness.StateOf(&ns.FinishedCustomRun(run).Status).Message, "still waiting: .*node affinity/selector")
		})
	}
}

// The registry of the test cluster is too fast for a real pull to be seen.
func TestPodSaysThatItPullsItsImageUntilItRuns(t *testing.T) {
	ns := setUp(t)
	run := startGraph(ns, "tasks: [{name: train, taskRef: {name: held}}]"+onKwok)
	pod := waitPod(t, ns, ns.WaitChild(run, "train", 0))
	// A kubelet names the pull only in an event.
	writeStatus(t, ns, pod.Name, func(status *corev1.PodStatus) {
		containersWait("PodInitializing", "")(status)
		status.Conditions = append(status.Conditions,
			corev1.PodCondition{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionTrue},
			corev1.PodCondition{Type: corev1.PodInitialized, Status: corev1.ConditionTrue},
			corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: "ContainersNotReady", Message: "containers with unready status: [step-work]"})
	})
	ns.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Event
metadata: {name: pulling}
involvedObject: {apiVersion: v1, kind: Pod, namespace: %s, name: %s, uid: %s, fieldPath: "spec.containers{step-work}"}
source: {component: kubelet, host: kwok}
type: Normal
reason: Pulling
message: Pulling image "busybox"`, ns.Name, pod.Name, pod.UID))
	waitUntilWaiting(t, ns, run, "train", v1alpha1.WaitPodPending, "(?i)pull")

	writeStatus(t, ns, pod.Name, stillRunning)
	ns.WaitCustomRun(run, "the wait to be over", func(run *v1beta1.CustomRun) bool { return len(ns.Details(run).Waiting) == 0 })
}
