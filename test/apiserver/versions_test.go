package apiserver

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func importing(uri string) string {
	return `pipelineSpec: {schemaVersion: 2.1.0, pipelineInfo: {name: p}, root: {outputDefinitions: {artifacts: {model: {}}},
    dag: {tasks: {find: {componentRef: {name: c}}}, outputs: {artifacts: {model: {artifactSelectors: [{producerSubtask: find, outputArtifactKey: artifact}]}}}}},
  components: {c: {executorLabel: e, outputDefinitions: {artifacts: {artifact: {artifactType: {schemaTitle: system.Model}}}}}},
  deploymentSpec: {executors: {e: {importer: {artifactUri: {constant: "` + uri + `"}, typeSchema: {schemaTitle: system.Model}}}}}}, pipelineRoot: "s3://models"`
}

func TestVersionsAreKeptAndPinned(t *testing.T) {
	w := newTriggerWorld(t)
	w.settings = map[string]string{"kfp-launcher-image": "launcher", "kfp-transfer-image": "transfer", "definition-grace": "0s"}
	w.startRetention()
	versions := weftAPI().KFPPipelineVersions(w.namespace)
	await := func() (status v1alpha1.KFPPipelineStatus) {
		w.eventually("a version", func() bool {
			pipeline, err := weftAPI().KFPPipelines(w.namespace).Get(t.Context(), "model", metav1.GetOptions{})
			w.must(err)
			status = pipeline.Status
			return status.ObservedGeneration == pipeline.Generation && slices.Contains(status.Versions, status.Version)
		})
		return status
	}
	w.create("{apiVersion: weft.dev/v1alpha1, kind: KFPPipeline, metadata: {name: model}, spec: {" + importing("s3://models/1") + "}}")
	first := await().Version
	w.edit("kfppipelines", "model", "versionLimit: 2, retention: {afterFailure: 24h}")
	if got := await().Versions; !slices.Equal(got, []string{first}) {
		t.Errorf("after an edit that changes no run, the versions are %v", got)
	}
	w.configure("pinned", "run: {ref: {kind: KFPPipeline, name: model, version: '"+first+"'}}, triggers: {onChange: [pipeline]}")
	w.awaitSuccess("pinned", 1)
	var later []string
	for i := range 3 {
		w.edit("kfppipelines", "model", importing(fmt.Sprint("s3://models/", i+2)))
		later = append(later, await().Version)
	}
	if stored, err := versions.List(t.Context(), metav1.ListOptions{}); err != nil || len(stored.Items) != 3 || !slices.Equal(await().Versions, []string{later[2], later[1], first}) {
		t.Errorf("the versions are %v, of which %d are stored (%v)", await().Versions, len(stored.Items), err)
	}

	w.tkn("trigger pinned", 0, "")
	if got := w.awaitSuccess("pinned", 2).LatestSucceeded.Outputs["model"]; got != "s3://models/1" {
		t.Errorf("the pinned run gave %s", got)
	}
	w.wantRuns("pinned", 2)
	for reference, want := range map[string]string{"model": "s3://models/4", "model:" + later[1]: "s3://models/3"} {
		name := w.tkn("start "+reference+" --wait -o name", 0, "")
		if got := w.runNamed(name).Status.Results; !slices.Equal(got, []v1beta1.CustomRunResult{{Name: "model", Value: want}}) {
			t.Errorf("%s gave %v", reference, got)
		}
	}
	w.tkn("start model:"+later[0], 1, "there is no version")

	patch := []byte(`{"spec": {"pipelineSpec": {"pipelineInfo": {"name": "edited"}}}}`)
	if _, err := versions.Patch(t.Context(), "model."+first, types.MergePatchType, patch, metav1.PatchOptions{}); err == nil || !strings.Contains(err.Error(), "a version does not change") {
		t.Errorf("editing a version gave %v", err)
	}
	// No client could list the cluster's pipelines if one of these were stored.
	for _, kept := range []string{"7d", "-1h", "999999h999999h999999h", ""} {
		patch := fmt.Appendf(nil, `{"spec": {"retention": {"afterSuccess": %q}}}`, kept)
		if _, err := weftAPI().KFPPipelines(w.namespace).Patch(t.Context(), "model", types.MergePatchType, patch, metav1.PatchOptions{}); err == nil || !strings.Contains(err.Error(), "168h for a week") {
			t.Errorf("a retention of %q gave %v", kept, err)
		}
	}
}
