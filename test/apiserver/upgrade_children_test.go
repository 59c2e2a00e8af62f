package apiserver

import (
	"encoding/json"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/remote/remotetest"
	"weft.dev/weft/pkg/apis/weft"
)

type upgradeStage string

const (
	beforeUpgrade upgradeStage = ""
	// duringUpgrade begins when the old controller has stopped.
	duringUpgrade upgradeStage = "stopped"
	// afterUpgrade begins when the new one leads, and the steps under "after" are taken.
	afterUpgrade upgradeStage = "upgraded"
)

var upgradeStages = []upgradeStage{beforeUpgrade, duringUpgrade, afterUpgrade}

type scriptedChild struct {
	// Until keeps the child running. One that is kept must exist before the upgrade.
	Until upgradeStage `json:"until"`
	// Failures is how many attempts fail first.
	Failures int               `json:"failures"`
	Results  map[string]string `json:"results"`
}

type seenChild struct {
	key, run, name string
	uid            types.UID
	attempt        int
	outcome        plan.Outcome
	overlapped     bool
}

// childRun is what the kinds of child have in common.
type childRun struct {
	Spec struct {
		Status string          `json:"status"`
		Params tektonv1.Params `json:"params"`
	} `json:"spec"`
}

var (
	workResource   = schema.GroupVersion(workv1.GroupVersion).WithResource("manifestworks")
	childResources = []schema.GroupVersionResource{
		tektonv1.SchemeGroupVersion.WithResource("taskruns"),
		tektonv1.SchemeGroupVersion.WithResource("pipelineruns"),
		v1beta1.SchemeGroupVersion.WithResource("customruns"),
		workResource,
	}
)

// tend notes the new children, and ends those whose time has come, as Tekton or a cluster's agent would.
func (c *upgradeCase) tend(stage upgradeStage) {
	var objects []unstructured.Unstructured
	for _, resource := range childResources {
		list, err := c.site.Dynamic.Resource(resource).Namespace(c.name).List(c.site.t.Context(), metav1.ListOptions{LabelSelector: weft.RunLabel})
		c.site.must(err)
		objects = append(objects, list.Items...)
	}
	children := make([]*seenChild, len(objects))
	for i := range objects {
		children[i] = c.note(&objects[i])
	}
	for i, child := range children {
		if child.outcome.State == "" {
			c.advance(child, &objects[i], stage)
		}
	}
}

func (c *upgradeCase) note(object *unstructured.Unstructured) *seenChild {
	run := object.GetLabels()[weft.RunLabel]
	child := &seenChild{key: run + "/" + pathOf(object), run: run, name: object.GetName(), uid: object.GetUID()}
	for _, earlier := range c.seen {
		if earlier.uid == child.uid {
			return earlier
		}
		if earlier.key == child.key {
			child.attempt++
		}
		child.overlapped = child.overlapped || earlier.outcome.State == ""
	}
	c.seen = append(c.seen, child)
	return child
}

func (c *upgradeCase) advance(child *seenChild, object *unstructured.Unstructured, stage upgradeStage) {
	var work *workv1.ManifestWork
	if resourceOf(object) == workResource {
		work = &workv1.ManifestWork{}
		c.site.must(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, work))
		object = &unstructured.Unstructured{}
		c.site.must(object.UnmarshalJSON(work.Spec.Workload.Manifests[0].Raw))
		object.SetUID(work.UID)
	}
	var run childRun
	data, err := object.MarshalJSON()
	c.site.must(err)
	c.site.must(json.Unmarshal(data, &run))

	switch script := c.Script[child.key]; {
	case run.Spec.Status != "":
		child.outcome = plan.Fail(plan.ReasonCancelled, "it was cancelled")
	case slices.Index(upgradeStages, stage) < slices.Index(upgradeStages, script.Until):
		return
	case child.attempt < script.Failures:
		child.outcome = plan.Fail(plan.ReasonFailed, "a step failed")
	default:
		child.outcome = plan.Succeed(script.resultsFor(run.Spec.Params))
	}
	object.Object["status"] = statusOfChild(object.GetKind(), child.outcome)
	if work != nil {
		c.report(work, object)
	} else {
		c.patchStatus(resourceOf(object), child.name, object.Object["status"])
	}
}

func (s scriptedChild) resultsFor(params tektonv1.Params) map[string]plan.Value {
	results := map[string]plan.Value{}
	for _, param := range params {
		if param.Name == "input" {
			results["output"] = plan.Text(param.Value.StringVal)
		}
	}
	for name, text := range s.Results {
		results[name] = plan.Text(text)
	}
	return results
}

func statusOfChild(kind string, outcome plan.Outcome) map[string]any {
	condition := map[string]any{"type": "Succeeded", "status": "False", "reason": outcome.Reason, "message": outcome.Message}
	switch {
	case outcome.State == plan.Succeeded:
		condition["status"] = "True"
	case outcome.Reason == plan.ReasonCancelled && kind != "PipelineRun":
		condition["reason"] = kind + "Cancelled"
	}
	results := []any{}
	for name, value := range outcome.Results {
		results = append(results, map[string]any{"name": name, "value": value.Text})
	}
	return map[string]any{"podName": "pod", "conditions": []any{condition}, "results": results}
}

func (c *upgradeCase) report(work *workv1.ManifestWork, run *unstructured.Unstructured) {
	remotetest.Applied(work, nil)
	c.site.must(remotetest.Report(work, run))
	c.patchStatus(workResource, work.Name, work.Status)
}

func (c *upgradeCase) patchStatus(resource schema.GroupVersionResource, name string, status any) {
	patch, err := json.Marshal(map[string]any{"status": status})
	c.site.must(err)
	_, err = c.site.Dynamic.Resource(resource).Namespace(c.name).Patch(c.site.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	c.site.must(err)
}
