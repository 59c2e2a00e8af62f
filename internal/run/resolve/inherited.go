package resolve

import (
	"errors"
	"fmt"
	"strings"

	tektonconfig "github.com/tektoncd/pipeline/pkg/apis/config"
	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"github.com/tektoncd/pipeline/pkg/reconciler/volumeclaim"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/pkg/apis/weft"
)

// inherit adds to the source what Tekton passes from a PipelineRun to its TaskRuns but not to its CustomRuns, such as the
// pod template.
func inherit(source *compile.Source, parent *tektonv1.PipelineRun) error {
	spec := parent.GetTaskRunSpec(source.Labels[tekton.PipelineTaskLabelKey])
	source.PodTemplate = spec.PodTemplate
	if parent.Labels[weft.RunLabel] != "" {
		source.PodTemplate = children.WithoutClaimAffinity(spec.PodTemplate)
	}
	inherited := &source.Inherited
	inherited.ComputeResources = spec.ComputeResources
	if spec.Metadata != nil {
		inherited.Metadata = v1beta1.PipelineTaskMetadata(*spec.Metadata)
	}
	if parent.Spec.Timeouts != nil {
		inherited.PipelineTimeout = parent.Spec.Timeouts.Pipeline
	}

	assistant, claims := source.Annotations[children.AffinityAssistant], children.ClaimNames(children.Bindings(source))
	// A ManagedJob's volume or KFP's mount_pvc can name a claim of the parent's that the task was not passed.
	for _, claim := range children.ClaimNames(parent.Spec.Workspaces) {
		claims = append(claims, withParams(claim, parent.Spec.Params))
	}
	if assistant == "" || len(claims) == 0 {
		return nil
	}
	// Under coschedule: pipelineruns and isolate-pipelinerun, one assistant mounts all claims.
	single := assistant == children.AssistantName("", parent.Name)
	inherited.Claims = map[string]compile.ClaimUse{}
	for _, claim := range claims {
		inherited.Claims[claim] = parentUse(parent, claim, single)
	}
	if !single {
		return nil
	}
	if parent.Status.PipelineSpec == nil {
		// Tekton creates the first tasks before it stores the status that has its feature flags.
		return errors.New("the parent PipelineRun has no status yet")
	}
	if provenance := parent.Status.Provenance; provenance != nil && provenance.FeatureFlags != nil {
		inherited.Isolated = provenance.FeatureFlags.Coschedule == tektonconfig.CoscheduleIsolatePipelineRun
	}
	return nil
}

// parentUse finds a claim among the parent's workspaces. Of two that bind one claim, Tekton makes an assistant for the last.
func parentUse(parent *tektonv1.PipelineRun, claim string, single bool) compile.ClaimUse {
	var use compile.ClaimUse
	if single {
		use.Assistant = children.AssistantName("", parent.Name)
	}
	for _, binding := range parent.Spec.Workspaces {
		switch template := binding.VolumeClaimTemplate; {
		// A single assistant's StatefulSet adds a suffix to the name, and may not have created the claim yet.
		case template != nil && strings.HasPrefix(claim, volumeclaim.GeneratePVCNameFromWorkspaceBinding(template.Name, binding, metav1.OwnerReference{UID: parent.UID})):
			use.AccessModes = template.Spec.AccessModes
		case binding.PersistentVolumeClaim == nil || withParams(binding.PersistentVolumeClaim.ClaimName, parent.Spec.Params) != claim:
			continue
		}
		if !single {
			use.Assistant = children.AssistantName(binding.Name, parent.Name)
		}
	}
	return use
}

// withParams replaces the run's params in a claim's name, as Tekton does before it makes an assistant.
func withParams(name string, params tektonv1.Params) string {
	for _, param := range params {
		for _, form := range []string{"$(params.%s)", `$(params["%s"])`, "$(params['%s'])"} {
			name = strings.ReplaceAll(name, fmt.Sprintf(form, param.Name), param.Value.StringVal)
		}
		for key, value := range param.Value.ObjectVal {
			name = strings.ReplaceAll(name, fmt.Sprintf("$(params.%s.%s)", param.Name, key), value)
		}
	}
	return name
}
