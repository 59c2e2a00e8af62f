package apiserver

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

var missingSecret = endingOf("False", "CreateContainerConfigError",
	`,"steps":[{"name":"work","container":"step-work","waiting":{"message":"secret \"token\" not found"}}]`)

func (w *world) awaitNoFinalizer() {
	w.Helper()
	w.eventually("the finalizers to go", func() bool {
		return !slices.ContainsFunc(w.children(), func(child tektonv1.TaskRun) bool { return len(child.Finalizers) > 0 })
	})
}

func (w *world) awaitDeadlineOf(child *tektonv1.TaskRun) {
	w.Helper()
	w.eventually("the pod to be told to stop", func() bool { return w.podOf(child).Spec.ActiveDeadlineSeconds != nil })
	if w.podOf(child).DeletionTimestamp != nil {
		w.Error("the pod was deleted, and its log with it")
	}
}

func TestPodThatTektonLeftIsStopped(t *testing.T) {
	for name, how := range map[string]ending{
		"a missing Secret":             missingSecret,
		"an OOM kill":                  endingOf("False", "StepOOM", ""),
		"Tekton never stored its name": endingOf("False", "TaskRunTimeout", `,"podName":""`),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start()
			w.submit(retriedWithFinally)
			child := w.awaitChild("flaky")
			stopPod := w.startPod(child)
			w.end(child, how)
			w.awaitDeadlineOf(child)
			w.wantCreated("flaky")
			stopPod()
			w.finish("flaky", missingSecret)
			w.finish("clean", success)
			w.awaitEnd("Failed", `secret "token" not found`)
		})
	}
	t.Run("after an abort", func(t *testing.T) {
		w := newWorld(t)
		w.start()
		w.submit(chain)
		child := w.awaitChild("first")
		w.startPod(child)
		w.annotate(weft.AbortAnnotation, "true")
		w.end(w.awaitCancelOf("first"), cancelled)
		w.awaitEnd("CustomRunCancelled", "aborted")
		w.awaitDeadlineOf(child)
	})
}

func TestControllerCanOnlyStopItsOwnPods(t *testing.T) {
	w := newWorld(t)
	own := &tektonv1.TaskRun{ObjectMeta: metav1.ObjectMeta{Name: "own", Labels: map[string]string{weft.BeneathLabelPrefix + "uid": ""}}}
	native := &tektonv1.TaskRun{ObjectMeta: metav1.ObjectMeta{Name: "native"}}
	w.startPod(own)
	w.startPod(native)
	pods := kubernetes.NewForConfigOrDie(controllerConfig).CoreV1().Pods(w.namespace)
	patch := func(pod, patch string) error {
		_, err := pods.Patch(t.Context(), pod, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	const deadline = `{"spec":{"activeDeadlineSeconds":1}}`
	w.eventually("the policy to take effect", func() bool { return apierrors.IsForbidden(patch("native-pod", deadline)) })
	for name, err := range map[string]error{
		"deleting another's pod": pods.Delete(t.Context(), "native-pod", metav1.DeleteOptions{}),
		"labelling another's":    patch("native-pod", `{"metadata":{"labels":{"beneath.weft.dev/uid":""}}}`),
		"changing an image":      patch("own-pod", `{"spec":{"containers":[{"name":"step-work","image":"other"}]}}`),
		"adding a toleration":    patch("own-pod", `{"spec":{"tolerations":[{"key":"gpu","operator":"Exists"}]}}`),
		"adding an annotation":   patch("own-pod", `{"metadata":{"annotations":{"tekton.dev/ready":"READY"}}}`),
		"removing a label":       patch("own-pod", `{"metadata":{"labels":{"tekton.dev/taskRun":null}}}`),
	} {
		if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "pods.weft.dev") {
			t.Errorf("%s gave %v", name, err)
		}
	}
	w.must(errors.Join(patch("own-pod", deadline), pods.Delete(t.Context(), "own-pod", metav1.DeleteOptions{})))
}

func TestPrunerLosesNothingWhileTheControllerIsDown(t *testing.T) {
	w := newWorld(t)
	first := w.start()
	w.submit(chain)
	child := w.awaitChild("first")
	first.crash()
	w.end(child, success)
	w.deleteChild(child)
	w.start()
	w.succeedAll()
	w.awaitEnd("Succeeded", "2/2 done")
	w.wantCreated("first", "second")
	w.awaitNoFinalizer()
	if left := w.children(); len(left) != 1 {
		t.Errorf("%d TaskRuns are left, want the one that was not deleted", len(left))
	}
}

func TestFinalizersGo(t *testing.T) {
	for name, end := range map[string]func(*world, *tektonv1.TaskRun){
		"when the run ends": func(w *world, _ *tektonv1.TaskRun) { w.succeedAll() },
		"when the run is deleted": func(w *world, _ *tektonv1.TaskRun) {
			w.must(w.runs.Delete(w.Context(), runName, metav1.DeleteOptions{}))
		},
		"when the child is orphaned": func(w *world, child *tektonv1.TaskRun) {
			_, err := w.taskRuns.Patch(w.Context(), child.Name, types.MergePatchType, []byte(`{"metadata":{"ownerReferences":null}}`), metav1.PatchOptions{})
			w.must(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start()
			w.submit(chain)
			child := w.awaitChild("first")
			if !slices.Contains(child.Finalizers, weft.ChildFinalizer) {
				t.Fatalf("the child has the finalizers %q", child.Finalizers)
			}
			end(w, child)
			w.awaitNoFinalizer()
		})
	}
}

// Tekton's webhook does this to an unfinished TaskRun once its default pod template has changed.
func TestFinalizerGoesThoughUpdatesAreRefused(t *testing.T) {
	w := newWorld(t)
	w.startWith(replicaOptions{fault: func(c call, _ func() int) error {
		if c.action == "PATCH taskruns" && slices.ContainsFunc(w.children(), func(child tektonv1.TaskRun) bool { return !child.IsDone() }) {
			return apierrors.NewBadRequest("Once the TaskRun has started, only status and statusMessage updates are allowed")
		}
		return nil
	}})
	w.submit(chain)
	w.awaitChild("first")
	w.cancel()
	w.awaitEnd("CustomRunCancelled", "")
	w.eventually("the child to vanish", func() bool { return len(w.children()) == 0 })
}

// The stalled request is sent only after the successor has run the child, and it has been deleted.
func TestLateCreateIsRefused(t *testing.T) {
	w, stalled := newWorld(t), newGate()
	defer stalled.open()
	stale := w.startWith(replicaOptions{fault: func(c call, _ func() int) error {
		if c.action == createTaskRun && stalled.reached.CompareAndSwap(false, true) {
			<-stalled.opened
		}
		return nil
	}})
	w.submit(chain)
	w.eventually("the Create to stall", stalled.reached.Load)
	w.start()
	first := w.awaitChild("first")
	w.end(first, success)
	w.deleteChild(first)
	w.eventually("the child to vanish", func() bool {
		_, err := w.taskRuns.Get(t.Context(), first.Name, metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
	stalled.open()
	w.eventually("the Create to be answered", func() bool { return stale.count(createTaskRun) > 0 })
	if code := stale.sent(func(c call) bool { return c.action == createTaskRun })[0].code; code != http.StatusForbidden {
		t.Errorf("the late Create was answered with %d", code)
	}
	w.succeedAll()
	w.awaitEnd("Succeeded", "2/2 done")
	w.wantCreated("first", "second")
}

func TestCreateThatWasTooSlowIsSentAgain(t *testing.T) {
	w := newWorld(t)
	var slowed atomic.Bool
	controller := w.startWith(replicaOptions{fault: func(c call, _ func() int) error {
		if c.action == createTaskRun && !slowed.Swap(true) {
			time.Sleep(17 * time.Second)
		}
		return nil
	}})
	w.submit(chain)
	w.succeedAll()
	w.awaitEnd("Succeeded", "2/2 done")
	if refused := controller.sent(func(c call) bool { return c.code == http.StatusForbidden }); len(refused) != 1 {
		t.Errorf("%d requests were refused, want the first Create", len(refused))
	}
}

func TestWorkThatEndedWhileTheControllerWasDownIsInTime(t *testing.T) {
	const timeout = 10 * time.Second
	w := newWorld(t)
	first := w.start()
	w.submit(`tasks: [{name: load, forEach: {items: [a]}, graphSpec: {tasks: [{name: copy, taskRef: {name: work}}]}}]`,
		func(run *v1beta1.CustomRun) { run.Spec.Timeout = &metav1.Duration{Duration: timeout} })
	child := w.awaitChild("load[a]/copy")
	first.crash()
	w.end(child, success)
	time.Sleep(timeout)
	w.start()
	w.awaitEnd("Succeeded", "1/1 done")
}

func TestChildTimesOutWithoutTekton(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.submit("tasks: [{name: stuck, taskRef: {name: work}, timeout: 1s}]\nfinally: [{name: clean, taskRef: {name: work}}]")
	w.finish("stuck", endingOf("Unknown", "Running", `,"startTime":"2020-01-01T00:00:00Z"`))
	w.awaitCancelOf("stuck")
	w.finish("clean", success)
	w.awaitEnd("Failed", "timed out after 1s, and Tekton did not end TaskRun")
}

func exceeded(resource string) error {
	return apierrors.NewForbidden(schema.GroupResource{}, "", fmt.Errorf("exceeded quota: q, requested: %[1]s=1, used: %[1]s=2, limited: %[1]s=2", resource))
}

func TestChildThatCannotBeCreatedHoldsBackNoOther(t *testing.T) {
	w := newWorld(t)
	w.create(`{apiVersion: weft.dev/v1alpha1, kind: Semaphore, metadata: {name: db}, spec: {limit: 1}}`)
	controller := w.startWith(replicaOptions{fault: func(c call, _ func() int) error {
		if c.action == createTaskRun && strings.Contains(string(c.body), `"weft.dev/path":"big"`) {
			return exceeded("count/other")
		}
		return nil
	}})
	w.submit(`
tasks:
- {name: big, taskRef: {name: work}, locks: [{name: db}]}
- {name: free, taskRef: {name: work}}
- {name: locked, taskRef: {name: work}, locks: [{name: db}]}
`)
	w.awaitChild("free")
	w.awaitChild("locked")
	w.eventually("the status to show the wait", func() bool {
		details := status.Details(w.run())
		return details.Counts.Running == 2 && len(details.Waiting) == 1 &&
			details.Waiting[0].Path == "big" && details.Waiting[0].Reason == v1alpha1.WaitNotCreated
	})
	controller.crash()
	w.start()
	w.succeedAll()
	w.awaitEnd("Succeeded", "3/3 done")
	w.wantCreated("free", "locked", "big")
}

func TestRunPrunesItsChildrenUnderAFullQuota(t *testing.T) {
	w := newWorld(t)
	w.startWith(replicaOptions{fault: func(c call, _ func() int) error {
		if c.action == createTaskRun && len(w.children()) >= 2 {
			return exceeded("count/taskruns.tekton.dev")
		}
		return nil
	}})
	w.submit(`tasks: [{name: load, forEach: {range: {to: 6}}, taskRef: {name: work}}]`)
	w.succeedAll()
	w.awaitEnd("Succeeded", "6/6 done")
}

func TestPendingPodShowsInTheStatus(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.submit(chain)
	child := w.awaitChild("first")
	w.end(child, `{"status":{"podName":"pod","conditions":[{"type":"Succeeded","status":"Unknown","reason":"Pending","message":"0/2 nodes are available"}]}}`)
	w.awaitStatus(`waiting for a pod to start: task "first": 0/2 nodes are available`)
	w.end(child, endingOf("Unknown", "Running", ""))
	w.eventually("the wait to be over", func() bool { return len(status.Details(w.run()).Waiting) == 0 })
}

func TestFinallyFailsWithoutItsClaim(t *testing.T) {
	const graph = `
workspaces: [{name: w}]
tasks: [{name: build, taskRef: {name: work}}]
finally: [{name: clean, workspaces: [{name: w}], taskSpec: {workspaces: [{name: w}], steps: [{image: busybox, script: "true"}]}}]
`
	for name, created := range map[string][]string{"deleted before": {"build"}, "deleted while it is pending": {"build", "clean"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.create(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}`)
			w.start()
			w.submit(graph, func(run *v1beta1.CustomRun) {
				run.Spec.Workspaces = []v1beta1.WorkspaceBinding{{Name: "w", PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}
			})
			build, pending := w.awaitChild("build"), len(created) == 2
			if pending {
				w.end(build, success)
				w.finish("clean", endingOf("Unknown", "Pending", ""))
			}
			w.must(w.kube.CoreV1().PersistentVolumeClaims(w.namespace).Delete(t.Context(), "data", metav1.DeleteOptions{}))
			if pending {
				w.end(w.awaitCancelOf("clean"), cancelled)
			} else {
				w.end(build, success)
			}
			w.awaitEnd("ChildRefused", `PersistentVolumeClaim "data" is deleted`)
			w.wantCreated(created...)
		})
	}
}
