package apiserver

import (
	"slices"
	"strings"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/injection"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/reconciler/customrun"
	"weft.dev/weft/pkg/reconciler/kfppipeline"
	"weft.dev/weft/pkg/reconciler/retention"
	"weft.dev/weft/pkg/reconciler/runconfiguration"
)

const (
	passing = "tasks: [{name: nap, wait: {duration: 1ms}}]"
	invalid = "tasks: [{name: nap, wait: {duration: 1ms}, runAfter: [absent]}]"
)

func (w *world) startRetention() *replica {
	return w.startWith(replicaOptions{only: []injection.ControllerConstructor{
		customrun.NewController, retention.NewController, runconfiguration.NewController, kfppipeline.NewController,
	}})
}

func ofGraph(name string) func(*v1beta1.CustomRun) {
	return func(run *v1beta1.CustomRun) {
		run.Spec = v1beta1.CustomRunSpec{CustomRef: &v1beta1.TaskRef{APIVersion: "weft.dev/v1alpha1", Kind: "Graph", Name: name}}
	}
}

// awaitRuns waits until just these runs are left, with a '*' after those that have not ended. It first has a run of its own
// expire, so that the controller has had its chance to delete the others.
func (w *world) awaitRuns(want ...string) {
	w.Helper()
	slices.Sort(want)
	for _, probe := range []bool{false, true} {
		if probe {
			w.submit(passing+"\nretention: {afterSuccess: 1s}", named("probe"))
		}
		w.eventually(strings.Join(want, ", ")+" to be left", func() bool {
			list, err := w.runs.List(w.Context(), metav1.ListOptions{})
			w.must(err)
			var left []string
			for _, run := range list.Items {
				if left = append(left, run.Name); !run.IsDone() {
					left[len(left)-1] += "*"
				}
			}
			slices.Sort(left)
			return slices.Equal(left, want)
		})
	}
}

func TestNothingIsDeletedUnlessSomeoneSetsIt(t *testing.T) {
	w := triggerWorld{newWorld(t)}
	w.create(napGraph)
	w.submit(invalid)
	w.submit("", ofGraph("nap"), named("named"))
	w.submit(passing+"\nretention: {afterFailure: 0s}", named("passed"))
	w.submit(invalid+"\nretention: {afterFailure: 0s}", named("failed"))
	first := w.startRetention()
	w.awaitRuns(runName, "named", "passed")

	w.edit("graphs", "nap", "retention: {afterSuccess: 0s}")
	w.awaitRuns(runName, "passed")

	// The cluster's default yields to a definition's, and waits for a definition that is missing.
	first.crash()
	w.edit("graphs", "nap", "retention: {afterSuccess: 1h}")
	w.settings = map[string]string{"retention-after-success": "0s", "retention-after-failure": "0s", "definition-grace": "0s"}
	w.submit("", ofGraph("nap"), named("named"))
	w.submit("", ofGraph("absent"), named("orphan"))
	w.startRetention()
	w.awaitRuns("named", "orphan")
}

func TestARunIsKeptWhileItIsResumedOrItsPipelineRunGoesOn(t *testing.T) {
	w := newWorld(t)
	const expiring = "retention: {afterSuccess: 0s, afterFailure: 0s}\n"
	parent, err := w.pipelineRuns.Create(t.Context(), &tektonv1.PipelineRun{ObjectMeta: metav1.ObjectMeta{Name: "parent"}}, metav1.CreateOptions{})
	w.must(err)
	w.submit(expiring+passing, named("inner"), func(run *v1beta1.CustomRun) {
		run.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(parent, parent.GetGroupVersionKind())}
	})
	w.submit(expiring+invalid, named("old"))
	w.submit("tasks: [{name: work, taskRef: {name: work}}]", func(run *v1beta1.CustomRun) {
		run.Annotations = map[string]string{weft.ResumeFromAnnotation: "old"}
	})
	w.startRetention()
	w.awaitRuns(runName+"*", "inner", "old")
	w.tkn("delete old --yes", 1, "run nightly is resuming it")
	w.tkn("delete --all --yes", 0, "Keeping inner: PipelineRun parent has not ended")

	w.finish("work", success)
	_, err = w.pipelineRuns.Patch(t.Context(), "parent", types.MergePatchType, []byte(failure), metav1.PatchOptions{}, "status")
	w.must(err)
	w.awaitRuns(runName)
}

func TestARunConfigurationsRetentionLosesNoSuccess(t *testing.T) {
	w := newTriggerWorld(t)
	w.edit("graphs", "nap", "retention: {afterSuccess: 1h}")
	w.configure("train", onChange+", retention: {afterSuccess: 0s}")
	w.startRetention()
	w.awaitSuccess("train", 1)
	w.awaitRuns(runName)
	w.edit("graphs", "nap", "retention: {afterSuccess: 2h}")
	w.wantRuns("train", 1)
}

func TestSucceededPodsGoSooner(t *testing.T) {
	w := newWorld(t)
	w.submit(chain + "retention: {succeededPods: 0s}")
	w.startRetention()
	pods := w.kube.CoreV1().Pods(w.namespace)
	for _, task := range []struct {
		path, phase string
		how         ending
	}{{"first", "Succeeded", success}, {"second", "Failed", failure}} {
		child := w.awaitChild(task.path)
		w.startPod(child)
		_, err := pods.Patch(t.Context(), child.Name+"-pod", types.MergePatchType, []byte(`{"status":{"phase":"`+task.phase+`"}}`), metav1.PatchOptions{}, "status")
		w.must(err)
		w.end(child, task.how)
	}
	w.eventually("the mark", func() bool { return w.run().Annotations[weft.PodsDeletedAnnotation] != "" })
	if left, err := pods.List(t.Context(), metav1.ListOptions{}); err != nil || len(left.Items) != 1 || left.Items[0].Status.Phase != "Failed" || len(w.children()) != 2 {
		t.Errorf("want the failed pod and both TaskRuns, got %+v, %v", left, err)
	}
}

func TestDeleteListsAndAsks(t *testing.T) {
	w := newWorld(t)
	w.submit("tasks: [{name: nap, wait: {duration: 1h}}]")
	w.submit(passing, named("passed"))
	w.submit(invalid, named("failed"))
	w.submit(invalid, named("labelled"), func(run *v1beta1.CustomRun) { run.Labels = map[string]string{"team": "ml"} })
	w.startRetention()
	w.awaitRuns(runName+"*", "passed", "failed", "labelled")

	w.tkn("delete", 1, "name the runs, or pass")
	w.tkn("delete --status done", 1, "use one of: succeeded")
	w.tkn("delete passed absent --yes", 1, `there is no run "absent"`)
	w.tkn("delete passed nightly --yes", 1, "it has not ended")
	w.tkn("delete --older-than 1h --yes", 0, "No runs to delete")
	w.tkn("delete --all --dry-run", 0, "")
	if listed := w.tkn("delete --status failed", 1, "nothing was deleted"); !strings.Contains(listed, "labelled") || strings.Contains(listed, "passed") {
		t.Errorf("it lists:\n%s", listed)
	}
	w.tkn("delete --status Failed -l team=ml --yes", 0, "")
	w.awaitRuns(runName+"*", "passed", "failed")
	w.tkn("delete --all -y", 0, "")
	w.awaitRuns(runName + "*")
}
