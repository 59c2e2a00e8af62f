package descriptor

import (
	"errors"
	"fmt"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/runclaim"
	"weft.dev/weft/internal/kind"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfp/ir"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

var cli = kind.CLI{
	Inputs: kfp.Inputs, Files: sdkFiles, StartsByName: true, CheckStart: checkStart, CreatesClaim: runclaim.IsRunClaim,
	StartFlags: []kind.StartFlag{{
		Name: "pipeline-root", Apply: setPipelineRoot,
		Usage: "where a KFP pipeline keeps its artifacts: an s3://, minio:// or gs:// URI, claim://NAME, or /kfp-artifacts for a volume of its own",
	}},
}

var kfpPipeline = metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: kfp.Kind}

// kfpSpecOf returns the spec of a CustomRun of a KFPPipeline, and nil for any other run.
func kfpSpecOf(run *unstructured.Unstructured) *v1beta1.CustomRunSpec {
	var typed v1beta1.CustomRun
	// If the run does not decode, the API server reports that when it is created.
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(run.Object, &typed)
	if err != nil || run.GetKind() != children.CustomRun || compile.TypeOf(&typed.Spec) != kfpPipeline {
		return nil
	}
	return &typed.Spec
}

// setPipelineRoot annotates the run. That works for a PipelineRun too, as Tekton copies its annotations to its tasks.
func setPipelineRoot(run *unstructured.Unstructured, root string) error {
	spec := kfpSpecOf(run)
	if spec == nil && run.GetKind() == children.CustomRun {
		return errors.New("--pipeline-root is only for a KFP pipeline; leave it out")
	}
	if problems := executor.CheckRun(root, ir.PipelineConfig{}); len(problems) > 0 && root != protocol.ArtifactsDir {
		return fmt.Errorf("--pipeline-root: %s", problems[0].Message)
	}
	run.SetAnnotations(labels.Merge(run.GetAnnotations(), map[string]string{kfp.AnnotationRoot: root}))
	if spec == nil || spec.CustomSpec == nil {
		return nil
	}
	// An embedded spec is checked without the run's annotations, so an unsupported root in it must be replaced too.
	return unstructured.SetNestedField(run.Object, root, "spec", "customSpec", "spec", "pipelineRoot")
}

// checkStart refuses the workspaces and params that the controller would.
func checkStart(run *v1beta1.CustomRunSpec, spec []byte) error {
	for _, workspace := range run.Workspaces {
		if workspace.Name != "artifacts" {
			return fmt.Errorf("a KFP pipeline has no workspace %q; its only one is \"artifacts\"", workspace.Name)
		}
	}
	switch hasSource := kfp.HasSource(spec); {
	case hasSource && run.CustomRef == nil:
		return errors.New("spec.source: " + kfp.EmbeddedSourceMessage)
	case hasSource:
		return nil // it is being compiled, so its params are not known yet
	}
	if err := kfp.CheckParams(kfp.Params(spec), run.Params); err != nil {
		return fmt.Errorf("%w (write -p NAME=VALUE, with JSON for a list or a struct)", err)
	}
	return nil
}
