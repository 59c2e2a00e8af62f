package resolve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	tektonconfig "github.com/tektoncd/pipeline/pkg/apis/config"
	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"github.com/tektoncd/pipeline/pkg/reconciler/volumeclaim"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/pkg/apis/weft"
)

// inherit adds what Tekton gives a PipelineRun's TaskRuns, and not its CustomRuns.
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

// readAccessModes completes what is known of the claims that the run names.
func (r Resolver) readAccessModes(ctx context.Context, source *compile.Source) error {
	for _, name := range slices.Concat(children.ClaimNames(children.Bindings(source)), r.definitionClaims(ctx, source)) {
		use := source.Inherited.Claims[name]
		if len(use.AccessModes) > 0 || len(validation.IsDNS1123Subdomain(name)) > 0 {
			continue
		}
		var claim corev1.PersistentVolumeClaim
		if err := r.ReadIfPresent(ctx, ClaimsResource, source.Namespace, name, &claim); err != nil {
			return fmt.Errorf("reading PersistentVolumeClaim %q: %w", name, err)
		}
		if source.Inherited.Claims == nil {
			source.Inherited.Claims = map[string]compile.ClaimUse{}
		}
		use.AccessModes = claim.Spec.AccessModes
		source.Inherited.Claims[name] = use
	}
	return nil
}

// readDefaultAffinity has Tekton's webhook fill in a TaskRun that is not stored, since Weft may not read Tekton's settings.
// Beneath a PipelineRun, which always has a timeout, the pod template contains the default already.
func (r Resolver) readDefaultAffinity(ctx context.Context, source *compile.Source) error {
	if !r.mayMountClaims(source) || source.Inherited.PipelineTimeout != nil || source.Inherited.DefaultAffinity != nil {
		return nil
	}
	run := tektonv1.TaskRun{
		TypeMeta:   metav1.TypeMeta{APIVersion: tektonv1.SchemeGroupVersion.String(), Kind: children.TaskRun},
		ObjectMeta: metav1.ObjectMeta{GenerateName: "weft-defaults-"},
		Spec:       tektonv1.TaskRunSpec{TaskRef: &tektonv1.TaskRef{Name: "none"}, ServiceAccountName: source.Spec.ServiceAccountName},
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&run)
	if err != nil {
		return fmt.Errorf("encoding a TaskRun: %w", err)
	}
	defaulted, err := r.Dynamic.Resource(tektonv1.SchemeGroupVersion.WithResource("taskruns")).Namespace(source.Namespace).
		Create(ctx, &unstructured.Unstructured{Object: fields}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(defaulted.Object, &run)
	}
	switch {
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
		return nil // a policy or a full quota, which must not keep the run from starting
	case err != nil:
		return fmt.Errorf("reading Tekton's default pod template: %w", err)
	case run.Spec.PodTemplate != nil:
		source.Inherited.DefaultAffinity = run.Spec.PodTemplate.Affinity
	}
	return nil
}

func (r Resolver) mayMountClaims(source *compile.Source) bool {
	return len(source.Inherited.Claims) > 0 || r.ClaimRules[compile.TypeOf(&source.Spec)].Maker != nil ||
		slices.ContainsFunc(source.Spec.Workspaces, func(w v1beta1.WorkspaceBinding) bool {
			return w.VolumeClaimTemplate != nil && slices.Contains(w.VolumeClaimTemplate.Spec.AccessModes, corev1.ReadWriteOnce)
		})
}

// definitionClaims gives none for a definition that cannot be read, and the plan reports why.
func (r Resolver) definitionClaims(ctx context.Context, source *compile.Source) []string {
	kind := compile.TypeOf(&source.Spec)
	switch list := r.ClaimRules[kind].InDefinition; {
	case list == nil:
		return nil
	case source.Spec.CustomRef == nil:
		return list(source.Spec.CustomSpec.Spec.Raw)
	default:
		lookup, run := compile.DefinitionLookup(kind.Kind), &v1beta1.CustomRun{ObjectMeta: metav1.ObjectMeta{Namespace: source.Namespace}}
		answer, _ := r.Answer(ctx, run, lookup.Request(source.Spec.CustomRef.Name))
		definition, err := lookup.Decode(answer)
		if err != nil {
			return nil
		}
		return list(definition.Spec.Raw)
	}
}
