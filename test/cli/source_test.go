package cli_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// sourceImage adds testdata/source to an image that has Python and PyYAML. Its kfp stands in for the SDK.
func (s shell) sourceImage() string {
	registry := os.Getenv("WEFT_REGISTRY")
	if registry == "" {
		s.t.Skip("it needs the test cluster's registry")
	}
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	s.Check(errors.Join(archive.AddFS(os.DirFS("testdata/source")), archive.Close()))
	base, err := crane.Pull(registry + "/keptn/python-runtime:v1.0.8")
	s.Check(err)
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil })
	s.Check(err)
	image, err := mutate.AppendLayers(base, layer)
	s.Check(err)
	digest, err := image.Digest()
	s.Check(err)
	s.Check(crane.Push(image, registry+"/test/source:"+digest.Hex))
	return "registry.test/test/source:" + digest.Hex
}

func (s shell) awaitPipeline(reason string) (ready *metav1.Condition, version string) {
	s.t.Helper()
	s.Eventually("the pipeline to be "+reason, func() (bool, error) {
		pipeline, err := s.Weft.WeftV1alpha1().KFPPipelines(s.Name).Get(s.t.Context(), "train", metav1.GetOptions{})
		ready, version = meta.FindStatusCondition(pipeline.Status.Conditions, v1alpha1.ConditionReady), pipeline.Status.Version
		return ready != nil && ready.Reason == reason && ready.ObservedGeneration == pipeline.Generation, err
	})
	return ready, version
}

func TestASourceIsCompiledAndOnlyAnAcceptedModelIsPassedOn(t *testing.T) {
	s := newShell(t)
	page, err := os.ReadFile("../../docs/reference/kfp-versions.md")
	s.Check(err)
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(string(page))[1]
	example = strings.Replace(example, "registry.example.com/training:v3", s.sourceImage(), 1)
	apply := func(old, edited string) { s.Apply(strings.Replace(example, old, edited, 1)) }
	results := func(command string) string {
		return s.run("results " + strings.TrimSpace(s.run(command+" --wait -o name")))
	}

	apply("pipeline.train", "pipeline.absent")
	ready, _ := s.awaitPipeline("CompileFailed")
	s.match(ready.Message, "has no attribute 'absent'")
	s.refuses("start train", "it has never compiled.*has no attribute")

	s.Apply(example)
	s.match(results("start train"), `^epochs=3$`)
	_, first := s.awaitPipeline("Valid")
	s.refuses("start train -p pushd=1", `did you mean "pushed"`)

	// The run must wait for the compiler, and the value must stay text.
	apply(`"3"`, `"$(context.graph.name) $$"`)
	s.match(results("start train"), regexp.QuoteMeta("$(context.graph.name) $$"))
	_, second := s.awaitPipeline("Valid")
	apply(`"3"`, "raise")
	if ready, version := s.awaitPipeline("CompileFailed"); version != second || !strings.Contains(ready.Message, "ValueError: no epochs") {
		t.Errorf("after a failure, the version is %s and the condition %+v", version, ready)
	}

	s.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: models}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}
---
{apiVersion: weft.dev/v1alpha1, kind: RunConfiguration, metadata: {name: train}, spec: {run: {ref: {kind: KFPPipeline, name: train},
  workspaces: [{name: artifacts, persistentVolumeClaim: {claimName: models}}], artifacts: [{name: model, path: "Pusher:pushed_model:0[pushed == 1]"}]}}}
---
{apiVersion: tekton.dev/v1, kind: PipelineRun, metadata: {name: pinned}, spec: {pipelineSpec: {tasks: [
  {name: train, taskRef: {apiVersion: weft.dev/v1alpha1, kind: KFPPipeline, name: "train:` + first + `"}}]}}}`)
	s.match(results("trigger train -p pushed=1"), `^model=/kfp-artifacts/\S+/pushed_model`, "context.graph.name")
	if rejected := results("trigger train -p pushed=0"); strings.Contains(rejected, "pushed_model") {
		t.Errorf("a rejected model is passed on:\n%s", rejected)
	}
	s.SucceededPipelineRun("pinned")
	s.run("results pinned", `^epochs=3$`)
}
