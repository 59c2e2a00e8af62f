package cli

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfp/ir"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

var kfpPipeline = metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: kfp.Kind}

// kfpSpecOf gives the spec of a CustomRun of a KFPPipeline, and nil for any other run.
func kfpSpecOf(run *unstructured.Unstructured) *v1beta1.CustomRunSpec {
	var typed v1beta1.CustomRun
	// The server says what is wrong with a run that cannot be read.
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(run.Object, &typed)
	if err != nil || run.GetKind() != children.CustomRun || compile.TypeOf(&typed.Spec) != kfpPipeline {
		return nil
	}
	return &typed.Spec
}

// setPipelineRoot annotates the run. Tekton hands a PipelineRun's annotations on to its tasks.
func setPipelineRoot(run *unstructured.Unstructured, root string) error {
	if root == "" {
		return nil
	}
	spec := kfpSpecOf(run)
	if spec == nil && run.GetKind() == children.CustomRun {
		return errors.New("--pipeline-root is only for a KFP pipeline; leave it out")
	}
	if problems := executor.CheckRun(root, ir.PipelineConfig{}); len(problems) > 0 && root != protocol.ArtifactsDir {
		return fmt.Errorf("--pipeline-root: %s", problems[0].Message)
	}
	run.SetAnnotations(merged(run.GetAnnotations(), map[string]string{kfp.AnnotationRoot: root}))
	if spec == nil || spec.CustomSpec == nil {
		return nil
	}
	// An embedded spec is checked alone, and its own root may be one that is not supported.
	return unstructured.SetNestedField(run.Object, root, "spec", "customSpec", "spec", "pipelineRoot")
}

// checkKFPInputs refuses the params that the controller would. The definition may be nil.
func checkKFPInputs(run, definition *unstructured.Unstructured) (err error) {
	var pipeline []byte
	spec := kfpSpecOf(run)
	switch {
	case spec != nil && spec.CustomSpec != nil:
		pipeline = spec.CustomSpec.Spec.Raw
	case spec != nil && definition != nil:
		if pipeline, err = json.Marshal(definition.Object["spec"]); err != nil {
			return err
		}
	default:
		return nil
	}
	for _, workspace := range spec.Workspaces {
		if workspace.Name != "artifacts" {
			return fmt.Errorf("a KFP pipeline has no workspace %q; its only one is \"artifacts\"", workspace.Name)
		}
	}
	if err := kfp.CheckParams(kfp.Params(pipeline), spec.Params); err != nil {
		return fmt.Errorf("%w (write -p NAME=VALUE, with JSON for a list or a struct)", err)
	}
	return nil
}
