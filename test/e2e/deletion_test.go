package e2e

import (
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/test/harness"
)

// startChildOfEachKind starts a run with a finished TaskRun, and an unfinished TaskRun, PipelineRun and CustomRun, each with a pod.
func startChildOfEachKind(t *testing.T, ns *harness.Namespace) (run string) {
	t.Helper()
	ns.Apply(graph("inner", "tasks: [{name: work, taskRef: {name: held}}]"+onKwok))
	run = startGraph(ns, onKwok+`
tasks:
  - {name: first, taskRef: {name: instant}}
  - {name: task, runAfter: [first], taskRef: {name: held}}
  - {name: pipeline, runAfter: [first], pipelineSpec: {tasks: [{name: work, taskRef: {name: held}}]}}
  - {name: custom, runAfter: [first], taskRef: `+graphRef("inner")+`}`)
	ns.Eventually("four pods", func() (bool, error) {
		pods, err := ns.Kube.CoreV1().Pods(ns.Name).List(t.Context(), metav1.ListOptions{})
		return err == nil && len(pods.Items) == 4, err
	})
	for _, path := range []string{"task", "pipeline", "custom"} {
		expectEqual(t, "finalizers of "+path, ns.WaitChild(run, path, 0).Finalizers, []string{weft.ChildFinalizer})
	}
	return run
}

func TestDeletingARunCompletes(t *testing.T) {
	t.Parallel()
	for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
		t.Run(string(policy), func(t *testing.T) {
			ns := setUp(t)
			run := startChildOfEachKind(t, ns)
			ns.Check(ns.Tekton.TektonV1beta1().CustomRuns(ns.Name).Delete(t.Context(), run, metav1.DeleteOptions{PropagationPolicy: &policy}))
			ns.Eventually("all runs and pods to go", func() (bool, error) {
				pods, err := ns.Kube.CoreV1().Pods(ns.Name).List(t.Context(), metav1.ListOptions{})
				return err == nil && len(pods.Items)+len(ns.Runs()) == 0, err
			})
		})
	}
}

func TestDeletingANamespaceCompletes(t *testing.T) {
	ns := setUp(t)
	startChildOfEachKind(t, ns)
	ns.Check(ns.Kube.CoreV1().Namespaces().Delete(t.Context(), ns.Name, metav1.DeleteOptions{}))
	ns.Eventually("the namespace to go", func() (bool, error) {
		_, err := ns.Kube.CoreV1().Namespaces().Get(t.Context(), ns.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return true, nil
		}
		return false, err
	})
}

func TestNoFinalizerStaysOnChildren(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*testing.T, *harness.Namespace, string){
		"of a run that succeeded": func(t *testing.T, ns *harness.Namespace, run string) {
			t.Helper()
			for _, child := range ns.Runs() {
				if child.TaskRun != nil && !child.State.Done() {
					release(t, ns, child)
				}
			}
			ns.SucceededCustomRun(run)
		},
		"of a run that was aborted": func(_ *testing.T, ns *harness.Namespace, run string) {
			ns.Annotate(run, weft.AbortAnnotation, "true")
			ns.FinishedCustomRun(run)
		},
		"that a deletion has orphaned": func(t *testing.T, ns *harness.Namespace, run string) {
			t.Helper()
			orphan := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}
			custom := ns.WaitChild(run, "custom", 0).Name
			ns.Check(ns.Tekton.TektonV1beta1().CustomRuns(ns.Name).Delete(t.Context(), run, orphan))
			ns.PatchCustomRun(custom, "spec: {status: RunCancelled}") // or it would go on, and rightly keep its own child's
		},
	} {
		t.Run(name, func(t *testing.T) {
			ns := setUp(t)
			end(t, ns, startChildOfEachKind(t, ns))
			ns.Eventually("the finalizers to go", func() (bool, error) {
				return !slices.ContainsFunc(ns.Runs(), func(child harness.Child) bool { return len(child.Finalizers) > 0 }), nil
			})
			taskRuns := slices.DeleteFunc(ns.Runs(), func(child harness.Child) bool { return child.TaskRun == nil })
			expectEqual(t, "TaskRuns that are still there", len(taskRuns), 4)
		})
	}
}
