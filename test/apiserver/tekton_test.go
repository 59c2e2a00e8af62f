package apiserver

import (
	"fmt"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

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

// startPod gives a TaskRun a pod that runs until the returned function deletes it.
func (w *world) startPod(child *tektonv1.TaskRun) (stop func()) {
	w.Helper()
	name := child.Name + "-pod"
	w.create(fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata:
  name: %s
  labels: {tekton.dev/taskRun: %s, weft.dev/run: %s, beneath.weft.dev/%s: ""}
spec:
  containers: [{name: step-work, image: busybox}]
`, name, child.Name, child.Labels[weft.RunLabel], child.OwnerReferences[0].UID))
	return func() { w.must(w.kube.CoreV1().Pods(w.namespace).Delete(w.Context(), name, metav1.DeleteOptions{})) }
}
