package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/test/harness"
)

// A downtimeCase starts its runs, and gives what to do while no controller runs and what to check once one is back.
type downtimeCase func(*testing.T, *harness.Namespace) (meanwhile func(), after func(*testing.T, *harness.Namespace))

// It is not parallel, since it stops the controller. The cases share one stop, as a new leader takes a while.
func TestWhileTheControllerIsDown(t *testing.T) {
	type started struct {
		ns        *harness.Namespace
		meanwhile func()
		after     func(*testing.T, *harness.Namespace)
	}
	cases := map[string]started{}
	for name, start := range map[string]downtimeCase{
		"a pruner deletes finished TaskRuns":     prunedChildren,
		"a step has a large result to hand over": waitingHandOver,
		"a holder with a left pod is aborted": holderWithALeftPod(func(_ *testing.T, ns *harness.Namespace) {
			ns.Annotate("holder", weft.AbortAnnotation, "true")
		}),
		"a holder with a left pod is deleted": holderWithALeftPod(func(t *testing.T, ns *harness.Namespace) {
			t.Helper()
			ns.Check(ns.Tekton.TektonV1beta1().CustomRuns(ns.Name).Delete(t.Context(), "holder", metav1.DeleteOptions{}))
		}),
	} {
		ns := harness.Cluster(t).NewNamespace(t)
		ns.ApplyFiles("testdata/tasks.yaml")
		meanwhile, after := start(t, ns)
		cases[name] = started{ns, meanwhile, after}
	}

	restart := stopController(t)
	for _, c := range cases {
		c.meanwhile()
	}
	restart()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { c.after(t, c.ns.For(t)) })
	}
}

// stopController scales the controller to zero, until restart is called or the test ends.
func stopController(t *testing.T) (restart func()) {
	t.Helper()
	const namespace, name = "weft-system", "weft-controller"
	ns := harness.Cluster(t).NewNamespace(t)
	deployments := ns.Kube.AppsV1().Deployments(namespace)
	scale := func(replicas int32) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), time.Minute)
		defer cancel()
		_, err := deployments.Patch(ctx, name, types.MergePatchType, fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas), metav1.PatchOptions{})
		ns.Check(err)
	}
	before, err := deployments.GetScale(t.Context(), name, metav1.GetOptions{})
	ns.Check(err)
	restart = func() { scale(before.Spec.Replicas) }
	t.Cleanup(restart)
	scale(0)
	ns.Eventually("the controller to stop", func() (bool, error) {
		pods, err := ns.Kube.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=controller"})
		return err == nil && len(pods.Items) == 0, err
	})
	return restart
}

// With no retries, a child that is lost fails the run. One that is made again is held, and so hangs it.
func prunedChildren(t *testing.T, ns *harness.Namespace) (func(), func(*testing.T, *harness.Namespace)) {
	t.Helper()
	const items = 10
	run := startGraph(ns, fmt.Sprintf(`
tasks:
  - {name: each, taskRef: {name: held}, forEach: {range: {to: %d}}}
  - {name: next, taskRef: {name: instant}, runAfter: [each]}`, items)+onKwok)
	ns.Eventually("the children", func() (bool, error) { return len(ns.Children(run)) == items, nil })

	return func() {
			for _, attempts := range ns.Children(run) {
				release(t, ns, attempts[0])
			}
			for path, attempts := range ns.Children(run) {
				ns.Eventually(path+" to succeed", func() (bool, error) { return ns.Children(run)[path][0].State.Succeeded(), nil })
				ns.Check(ns.Tekton.TektonV1().TaskRuns(ns.Name).Delete(t.Context(), attempts[0].Name, metav1.DeleteOptions{}))
			}
		}, func(t *testing.T, ns *harness.Namespace) {
			t.Helper()
			expectEqual(t, "succeeded", ns.Details(ns.SucceededCustomRun(run)).Counts.Succeeded, items+1)
			ns.Eventually("the pruner's deletions to complete", func() (bool, error) { return len(ns.Children(run)) == 1, nil })
			expectAttempts(t, ns.Children(run), map[string]int{"next": 1})
		}
}

// The holder never gets to stop its pod in the ordinary way, as it is ended before a controller has seen the failure.
func holderWithALeftPod(end func(*testing.T, *harness.Namespace)) downtimeCase {
	return func(t *testing.T, ns *harness.Namespace) (func(), func(*testing.T, *harness.Namespace)) {
		t.Helper()
		pods := ns.FollowPods()
		pods.SimulateKubelet()
		ns.Apply(faultyWork{ownSteps: twoSteps}.asTask() + semaphore("prod", 1) +
			graph("main", "tasks: [{name: work, taskRef: {name: work}, locks: [{name: prod}]}]"+onKwok))
		waitPod(t, ns, ns.WaitChild(startRun(ns, "holder", ""), "work", 0))
		ns.Apply(lockWaiter("waiter", "prod"))
		waitMessage(ns, "waiter", "held by run holder")

		return func() {
				failsAndIsLeft(t, ns, "holder")
				end(t, ns)
			}, func(t *testing.T, ns *harness.Namespace) {
				t.Helper()
				ns.SucceededCustomRun("waiter")
				waitUnlocked(t, ns, "prod")
				expectNoOverlap(t, pods, func(*corev1.Pod) bool { return true })
			}
	}
}

// The pod starts only once the test has created the ConfigMap that it mounts.
func waitingHandOver(t *testing.T, ns *harness.Namespace) (func(), func(*testing.T, *harness.Namespace)) {
	t.Helper()
	run := startGraph(ns, `
tasks:
  - name: list
    largeResults: [numbers]
    taskSpec:
      results: [{name: numbers}]
      volumes: [{name: gate, configMap: {name: gate}}]
      steps: [{image: busybox, volumeMounts: [{name: gate, mountPath: /gate}], script: "seq 10000 >$(results.numbers.path)"}]
results: [{name: size, cel: size(tasks.list.results.numbers)}]`)
	child := ns.WaitChild(run, "list", 0)
	return func() {
			ns.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: gate}}")
			ns.Eventually("the last step to wait", func() (bool, error) {
				text, _ := ns.Kube.CoreV1().Pods(ns.Name).GetLogs(child.Name+"-pod", &corev1.PodLogOptions{Container: "step-weft-outputs"}).DoRaw(t.Context())
				return strings.Contains(string(text), "waiting for Weft's controller"), nil
			})
		}, func(t *testing.T, ns *harness.Namespace) {
			t.Helper()
			expectEqual(t, "size", harness.Results(ns.SucceededCustomRun(run))["size"], "48894")
			expectAttempts(t, ns.Children(run), map[string]int{"list": 1})
		}
}
