package apiserver

import (
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const stopGracefully = `{"spec":{"status":"StoppedRunFinally"}}`

// submitBeneathParent makes the run one of the tasks, or of the finally, of the PipelineRun "parent".
func (w *world) submitBeneathParent(graph, memberOf string) {
	w.Helper()
	parent, err := w.pipelineRuns.Create(w.Context(), &tektonv1.PipelineRun{ObjectMeta: metav1.ObjectMeta{Name: "parent"}}, metav1.CreateOptions{})
	w.must(err)
	w.submit(graph, func(run *v1beta1.CustomRun) {
		run.Labels = map[string]string{"tekton.dev/memberOf": memberOf}
		run.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(parent, tektonv1.SchemeGroupVersion.WithKind("PipelineRun"))}
	})
}

func (w *world) patchPipelineRun(name, patch string, subresource ...string) {
	w.Helper()
	_, err := w.pipelineRuns.Patch(w.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	w.must(err)
}

func TestGracefulStopOfTheParent(t *testing.T) {
	t.Run("drains the run", func(t *testing.T) {
		w := newWorld(t)
		w.start()
		w.submitBeneathParent(retriedWithFinally, "tasks")
		w.awaitChild("flaky")
		w.patchPipelineRun("parent", stopGracefully)
		w.awaitStatus("stopping: PipelineRun parent was stopped")
		w.succeedAll()
		w.awaitEnd("CustomRunCancelled", "was stopped")
		w.wantCreated("flaky", "clean")
	})
	t.Run("reaches a run inside it", func(t *testing.T) {
		w := newWorld(t)
		w.create(`
apiVersion: tekton.dev/v1
kind: Pipeline
metadata: {name: release}
spec: {tasks: [{name: build, taskRef: {name: work}}]}`)
		w.start()
		w.submitBeneathParent(`tasks: [{name: inner, taskRef: {apiVersion: tekton.dev/v1, kind: Pipeline, name: release}}]`, "tasks")
		w.wantCreated("inner", "")
		w.patchPipelineRun("parent", stopGracefully)
		w.eventually("the inner PipelineRun to be stopped", func() bool {
			inner, err := w.pipelineRuns.Get(t.Context(), w.created[1].Name, metav1.GetOptions{})
			w.must(err)
			return inner.IsGracefullyStopped()
		})
		w.patchPipelineRun(w.created[1].Name, string(endingOf("False", "Cancelled", "")), "status")
		w.awaitEnd("CustomRunCancelled", "was stopped")
	})
	t.Run("spares a finally task", func(t *testing.T) {
		w := newWorld(t)
		w.submitBeneathParent(chain, "finally")
		w.patchPipelineRun("parent", stopGracefully)
		w.start()
		w.succeedAll()
		w.awaitEnd("Succeeded", "2/2 done")
	})
}

func TestParentThatHasEndedCancelsTheRun(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.submitBeneathParent(retriedWithFinally, "tasks")
	w.awaitChild("flaky")
	w.patchPipelineRun("parent", string(endingOf("False", "CouldntGetTask", "")), "status")
	w.end(w.awaitCancelOf("flaky"), cancelled)
	w.finish("clean", success)
	w.awaitEnd("CustomRunCancelled", "PipelineRun parent has ended as CouldntGetTask")
	w.wantCreated("flaky", "clean")
}
