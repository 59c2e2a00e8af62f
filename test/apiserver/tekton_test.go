package apiserver

import (
	"fmt"
	"slices"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/kmap"

	"weft.dev/weft/pkg/apis/weft"
)

// ending is a status patch that finishes a child, as Tekton's controller would.
type ending string

func endingOf(status, reason, rest string) ending {
	return ending(fmt.Sprintf(`{"status":{"podName":"pod","conditions":[{"type":"Succeeded","status":%q,"reason":%q}]%s}}`, status, reason, rest))
}

var (
	success   = endingOf("True", "Succeeded", "")
	failure   = endingOf("False", "Failed", "")
	cancelled = endingOf("False", "TaskRunCancelled", "")
	timedOut  = endingOf("False", "TaskRunTimeout", "")
)

func successWith(output string) ending {
	return endingOf("True", "Succeeded", fmt.Sprintf(`,"results":[{"name":"output","type":"string","value":%q}]`, output))
}

func (w *world) children() []tektonv1.TaskRun {
	w.Helper()
	list, err := w.taskRuns.List(w.Context(), metav1.ListOptions{LabelSelector: weft.RunLabel})
	w.must(err)
	return list.Items
}

func (w *world) unfinished() []tektonv1.TaskRun {
	w.Helper()
	return slices.DeleteFunc(w.children(), func(child tektonv1.TaskRun) bool { return child.IsDone() || child.DeletionTimestamp != nil })
}

func (w *world) awaitChildThat(what string, match func(*tektonv1.TaskRun) bool) (found *tektonv1.TaskRun) {
	w.Helper()
	w.eventually(what, func() bool {
		for _, child := range w.unfinished() {
			if match(&child) {
				found = &child
			}
		}
		return found != nil
	})
	return found
}

// awaitChild gives the node's unfinished TaskRun.
func (w *world) awaitChild(path string) *tektonv1.TaskRun {
	w.Helper()
	return w.awaitChildThat("a child of "+path, func(child *tektonv1.TaskRun) bool { return pathOf(child) == path })
}

func (w *world) awaitCancelOf(path string) *tektonv1.TaskRun {
	w.Helper()
	return w.awaitChildThat("the cancel of "+path, func(child *tektonv1.TaskRun) bool { return pathOf(child) == path && child.IsCancelled() })
}

func (w *world) end(child *tektonv1.TaskRun, how ending) {
	w.Helper()
	_, err := w.taskRuns.Patch(w.Context(), child.Name, types.MergePatchType, []byte(how), metav1.PatchOptions{}, "status")
	w.must(err)
}

func (w *world) finish(path string, how ending) {
	w.Helper()
	w.end(w.awaitChild(path), how)
}

func (w *world) deleteChild(child *tektonv1.TaskRun) {
	w.Helper()
	w.must(w.taskRuns.Delete(w.Context(), child.Name, metav1.DeleteOptions{}))
}

// succeedUntil lets every child succeed, with its path as its output, until a condition holds.
func (w *world) succeedUntil(what string, done func() bool) {
	w.Helper()
	w.eventually(what, func() bool {
		for _, child := range w.unfinished() {
			w.end(&child, successWith(pathOf(&child)))
		}
		return done()
	})
}

func (w *world) succeedAll() {
	w.Helper()
	w.succeedUntil("the run to end", func() bool { return w.run().IsDone() })
}

// startPod gives a TaskRun a pod that runs, whatever it is told, until the returned function deletes it.
func (w *world) startPod(child *tektonv1.TaskRun) (stop func()) {
	w.Helper()
	name, pods := child.Name+"-pod", w.kube.CoreV1().Pods(w.namespace)
	labels := kmap.Union(child.Labels, map[string]string{"tekton.dev/taskRun": child.Name})
	pod, err := pods.Create(w.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec:       corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Name: "step-work", Image: "busybox"}}},
	}, metav1.CreateOptions{})
	w.must(err)
	started := fmt.Appendf(nil, `{"status":{"startTime":%q}}`, pod.CreationTimestamp.UTC().Format(time.RFC3339))
	_, err = pods.Patch(w.Context(), name, types.MergePatchType, started, metav1.PatchOptions{}, "status")
	w.must(err)
	return func() { w.must(pods.Delete(w.Context(), name, *metav1.NewDeleteOptions(0))) }
}

func (w *world) podOf(child *tektonv1.TaskRun) *corev1.Pod {
	w.Helper()
	pod, err := w.kube.CoreV1().Pods(w.namespace).Get(w.Context(), child.Name+"-pod", metav1.GetOptions{})
	w.must(err)
	return pod
}
