package apiserver

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/apis"
	"knative.dev/pkg/injection"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/reconciler/customrun"
	"weft.dev/weft/pkg/reconciler/remotepipelinerun"
	"weft.dev/weft/test/harness"
)

// hub is a fleet of one cluster, whose controller also sends whole PipelineRuns.
type hub struct {
	*fleet
	spoke *cluster
}

func newHub(f *fleet) hub {
	f.Helper()
	h := hub{f, f.join("east")}
	f.allow(h.spoke)
	f.maps = &liveMaps{settings: f.settings}
	f.startWith(replicaOptions{watcher: f.maps, only: []injection.ControllerConstructor{customrun.NewController, remotepipelinerun.NewController}})
	return h
}

const oneTask = "pipelineSpec: {tasks: [{name: a, taskRef: {name: work}}]}"

func (h hub) submitRemote(spec string) { h.submitAnnotated("weft.dev/cluster: "+h.spoke.name, spec) }

func (h hub) submitAnnotated(annotation, spec string) {
	h.Helper()
	h.create(fmt.Sprintf(`{apiVersion: tekton.dev/v1, kind: PipelineRun,
  metadata: {name: %s, labels: {weft.dev/remote: "true"}, annotations: {%s}},
  spec: {managedBy: weft.dev/remote, %s}}`, runName, annotation, spec))
}

func (h hub) editRemote(patch string) {
	h.Helper()
	_, err := h.pipelineRuns.Patch(h.Context(), runName, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	h.must(err)
}

func (h hub) awaitRemote(reason, message string) *tektonv1.PipelineRun {
	h.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		run, err := h.pipelineRuns.Get(h.Context(), runName, metav1.GetOptions{})
		h.must(err)
		got := run.Status.GetCondition(apis.ConditionSucceeded)
		if got.GetReason() == reason && strings.Contains(got.GetMessage(), message) {
			return run
		}
		if run.IsDone() || time.Now().After(deadline) {
			h.Fatalf("the PipelineRun is at %+v, want %s and %q", got, reason, message)
		}
	}
}

// awaitSent waits for the cluster to have one PipelineRun, with a spec.status.
func (h hub) awaitSent(status tektonv1.PipelineRunSpecStatus) (sent tektonv1.PipelineRun) {
	h.Helper()
	h.eventually("one remote PipelineRun", func() bool {
		list, err := h.spoke.pipelineRuns.List(h.Context(), metav1.ListOptions{})
		if h.must(err); len(list.Items) != 1 {
			return false
		}
		sent = list.Items[0]
		return sent.Spec.Status == status
	})
	return sent
}

func (h hub) endSent(name, status, reason, results string) {
	h.Helper()
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Succeeded","status":%q,"reason":%q}],"results":[%s]}}`, status, reason, results)
	_, err := h.spoke.pipelineRuns.Patch(h.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	h.must(err)
}

func TestARemotePipelineRunTravelsWhole(t *testing.T) { eachAgent(t, travelsWhole) }

func travelsWhole(f *fleet) {
	t, h := f.T, newHub(f)
	h.submitRemote(oneTask + `,
  params: [{name: list, value: [a, b]}, {name: object, value: {k: v}}],
  timeouts: {pipeline: 2h, tasks: 1h, finally: 5m},
  taskRunTemplate: {serviceAccountName: ci, podTemplate: {schedulerName: slow}},
  taskRunSpecs: [{pipelineTaskName: a, serviceAccountName: deploy}],
  workspaces: [{name: keys, secret: {secretName: keys}}, {name: data, volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce]}}}]`)
	sent := h.awaitSent("")
	onHub := h.awaitRemote("Running", "")
	if diff := cmp.Diff(onHub.Spec, sent.Spec, cmpopts.IgnoreFields(sent.Spec, "ManagedBy", "PipelineSpec")); diff != "" {
		t.Errorf("the spec changed on its way (-hub +sent):\n%s", diff)
	}
	if task := sent.Spec.PipelineSpec.Tasks[0]; sent.Spec.ManagedBy != nil || task.TaskRef != nil || task.TaskSpec.Steps[0].Script != "echo first" {
		t.Errorf("the other cluster could not run %+v", sent.Spec)
	}
	if run := h.run(); metav1.GetControllerOf(run) != nil || run.OwnerReferences[0].UID != onHub.UID {
		t.Errorf("the CustomRun's owners are %+v; want the PipelineRun, and no controller, which would wake Tekton", run.OwnerReferences)
	}

	h.endSent(sent.Name, "True", "Succeeded", `{"name":"list","value":["x","y"]},{"name":"text","value":"[\"x\"]"}`)
	done := h.awaitRemote("Succeeded", "")
	want := []tektonv1.PipelineRunResult{
		{Name: "list", Value: *tektonv1.NewStructuredValues("x", "y")},
		{Name: "text", Value: *tektonv1.NewStructuredValues(`["x"]`)},
	}
	if diff := cmp.Diff(want, done.Status.Results); diff != "" || !done.IsSuccessful() || done.Status.CompletionTime == nil {
		t.Errorf("it ended as %+v (-want +got):\n%s", done.Status, diff)
	}
}

func TestEditingARemotePipelineRunStrandsNothing(t *testing.T) {
	for status, message := range map[string]string{"Cancelled": "was cancelled", "CancelledRunFinally": "with no finally tasks"} {
		t.Run(status, func(t *testing.T) {
			h := newHub(newFleet(t, standInAgent))
			h.submitRemote(oneTask)
			sent := h.awaitSent("")
			h.editRemote(`{"metadata":{"labels":{"weft.dev/remote":null},"annotations":{"weft.dev/cluster":"elsewhere"}}}`)
			h.eventually("the label to be back", func() bool { return h.awaitRemote("Running", "").Labels[weft.RemoteLabel] != "" })
			h.editRemote(fmt.Sprintf(`{"spec":{"status":%q}}`, status))
			if cancelled := h.awaitSent(tektonv1.PipelineRunSpecStatusCancelled); cancelled.Name != sent.Name {
				t.Errorf("%s was sent after %s", cancelled.Name, sent.Name)
			}
			h.endSent(sent.Name, "False", "Cancelled", "")
			h.awaitRemote("Cancelled", message)
		})
	}
}

func TestAPendingPipelineRunIsSentOnceAndNeverAgain(t *testing.T) {
	h := newHub(newFleet(t, standInAgent))
	h.submitRemote(oneTask + ", status: PipelineRunPending")
	if h.awaitRemote("PipelineRunPending", "").HasStarted() {
		t.Error("it started while pending")
	}
	h.editRemote(`{"spec":{"status":null}}`)
	h.awaitSent("")
	h.must(h.runs.Delete(t.Context(), runName, metav1.DeleteOptions{}))
	h.awaitRemote("ChildLost", "was deleted")
	h.eventually("its work to go", func() bool { return len(h.spoke.sent()) == 0 })
}

func TestARemotePipelineRunThatCannotBeSent(t *testing.T) {
	const east = "weft.dev/cluster: east"
	for name, c := range map[string]struct{ annotation, spec, reason, message string }{
		"no annotation":      {"", oneTask, "ValidationFailed", "it names no cluster"},
		"cancelled at birth": {east, oneTask + ", status: Cancelled", "Cancelled", "before it was sent"},
		"a claim":            {east, oneTask + ", workspaces: [{name: w, persistentVolumeClaim: {claimName: c}}]", "ValidationFailed", "is a claim on the hub"},
		"a resolver":         {east, "pipelineRef: {resolver: git}", "ValidationFailed", "what a resolver fetches"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHub(newFleet(t, standInAgent))
			h.submitAnnotated(c.annotation, c.spec)
			if run := h.awaitRemote(c.reason, c.message); !run.IsDone() || run.Status.CompletionTime == nil {
				t.Errorf("it has not ended: %+v", run.Status)
			}
		})
	}
}

func TestTheMultiClusterExamples(t *testing.T) {
	h := newHub(newFleet(t, standInAgent))
	apply := func(file string) {
		text, err := os.ReadFile("../../examples/multi-cluster/" + file)
		h.must(err)
		h.create(strings.Replace(string(text), "name: whole", "name: "+runName, 1))
	}
	h.decide("fleet-1", h.spoke)
	apply("graph.yaml")
	apply("pipelinerun.yaml")
	h.endSent(h.awaitSent("").Name, "True", "Succeeded", `{"name":"greeting","value":"hello fleet"}`)
	h.awaitRemote("Succeeded", "")

	apply("run.yaml")
	h.eventually("the Graph to end", func() bool {
		for _, child := range h.spoke.unfinished() {
			greeting := fmt.Sprintf(`,"results":[{"name":"greeting","type":"string","value":"hello %s"}]`, child.Spec.Params[0].Value.StringVal)
			h.spoke.end(&child, endingOf("True", "Succeeded", greeting))
		}
		return h.runNamed("fleet").IsDone()
	})
	want := map[string]string{"greetings": `["hello a","hello b","hello c","hello d"]`, "visited": `["hello ` + h.spoke.name + `"]`}
	if diff := cmp.Diff(want, harness.Results(h.runNamed("fleet"))); diff != "" {
		t.Errorf("the results differ (-want +got):\n%s", diff)
	}
}
