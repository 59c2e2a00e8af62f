// Package fingerprint describes what a child's work depends on, so that a resume or the cache can tell whether the same
// work was done before. A compiler calls Offer.
package fingerprint

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// The parts of a fingerprint. Their names are stored, and are what a miss reports as changed.
const (
	partDefinition     = "the definition"
	partImages         = "an image"
	partEnv            = "an environment variable"
	partServiceAccount = "the service account"
	partPod            = "the pod template"
	partResources      = "computeResources"
	partCluster        = "the cluster"
	prefixParam        = "param "
	prefixVolume       = "workspace "
	prefixClaim        = "the claim of workspace "
	prefixSubPath      = "the subPath of workspace "
	prefixReadOnly     = "the readOnly of workspace "
	prefixContent      = "the content of "
	prefixDigest       = "the digest of image "

	prefixVolumeClaim = "claim "
)

// IsClaim reports whether a part says which PersistentVolumeClaim a workspace was.
func IsClaim(part string) bool { return strings.HasPrefix(part, prefixClaim) }

// IsImageDigest reports whether a part is the digest behind an image's tag.
func IsImageDigest(part string) bool { return strings.HasPrefix(part, prefixDigest) }

// IsDefinition reports whether a part is of the code that runs, and not of its inputs.
func IsDefinition(part string) bool {
	return part == partImages || part == partEnv || strings.HasPrefix(part, partDefinition) || strings.HasPrefix(part, prefixContent) || IsImageDigest(part)
}

// Hash is a short digest of a value's JSON.
func Hash[T any](value T) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Errorf("hashing a %T: %w", value, err)) // API types always encode
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}

// Of returns the parts of a fingerprint that can be read from the child itself. claims contains each claim's UID by name,
// and owner is the run's UID.
func Of(object plan.Object, claims map[string]types.UID, owner types.UID) plan.Fingerprint {
	parts := plan.Fingerprint{}
	var params tektonv1.Params
	var workspaces []tektonv1.WorkspaceBinding
	switch run := object.(type) {
	case *children.Remote:
		parts = Of(run.Object, claims, owner)
		parts[partCluster] = Hash(run.Target)
	case *WithFiles:
		parts = Of(run.Object, claims, owner)
		maps.Copy(parts, run.Parts)
	case *Container:
		parts = Of(&tektonv1.TaskRun{Spec: run.Same}, claims, owner)
	case *tektonv1.TaskRun:
		spec := run.Spec
		hashTask(parts, spec)
		parts[partServiceAccount], parts[partPod], parts[partResources] = hashServiceAccount(spec.ServiceAccountName), Hash(spec.PodTemplate), Hash(spec.ComputeResources)
		params, workspaces = spec.Params, spec.Workspaces
	case *tektonv1.PipelineRun:
		spec := run.Spec
		parts[partDefinition] = Hash(tektonv1.PipelineRunSpec{PipelineRef: spec.PipelineRef, PipelineSpec: spec.PipelineSpec, TaskRunSpecs: spec.TaskRunSpecs})
		parts[partServiceAccount], parts[partPod] = hashServiceAccount(spec.TaskRunTemplate.ServiceAccountName), Hash(spec.TaskRunTemplate.PodTemplate)
		params, workspaces = spec.Params, spec.Workspaces
	case *v1beta1.CustomRun:
		spec := run.Spec
		parts[partDefinition] = Hash(v1beta1.CustomRunSpec{CustomRef: spec.CustomRef, CustomSpec: spec.CustomSpec})
		parts[partServiceAccount], parts[partPod] = hashServiceAccount(spec.ServiceAccountName), Hash(run.Annotations[weft.PodTemplateAnnotation])
		params, workspaces = children.Params(spec.Params), BindingsOf(run)
	}
	for _, param := range params {
		parts[prefixParam+param.Name] = Hash(param.Value)
	}
	for _, binding := range workspaces {
		hashWorkspace(parts, binding, claims, owner)
	}
	return parts
}

func hashWorkspace(parts plan.Fingerprint, binding tektonv1.WorkspaceBinding, claims map[string]types.UID, owner types.UID) {
	claim := binding.PersistentVolumeClaim
	// A template gives a new volume each time.
	if binding.VolumeClaimTemplate != nil {
		parts[prefixClaim+binding.Name] = Hash(owner)
	}
	if claim == nil {
		parts[prefixVolume+binding.Name] = Hash(binding)
		return
	}
	// Hash the UID, so that a task is not skipped on a new, empty claim of the same name. The empty third element keeps
	// the hash equal to that in stored fingerprints.
	parts[prefixClaim+binding.Name] = Hash([]string{claim.ClaimName, string(claims[claim.ClaimName]), ""})
	if binding.SubPath != "" {
		parts[prefixSubPath+binding.Name] = Hash(binding.SubPath)
	}
	if claim.ReadOnly {
		parts[prefixReadOnly+binding.Name] = Hash(claim.ReadOnly)
	}
}

func hashServiceAccount(name string) string { return Hash(cmp.Or(name, "default")) }

// hashTask hashes images and variables apart from the rest of the Task, since they are what usually changes.
func hashTask(parts plan.Fingerprint, run tektonv1.TaskRunSpec) {
	spec := run.TaskSpec.DeepCopy()
	var images []string
	var variables [][]corev1.EnvVar
	for _, container := range containersOf(spec) {
		images, variables = append(images, *container.image), append(variables, *container.env)
		*container.image, *container.env = "", nil
	}
	parts[partDefinition] = Hash(tektonv1.TaskRunSpec{TaskRef: run.TaskRef, TaskSpec: spec})
	parts[partImages], parts[partEnv] = Hash(images), Hash(variables)
}

// containerFields points into a step, a sidecar or the step template.
type containerFields struct {
	image *string
	env   *[]corev1.EnvVar
}

func containersOf(spec *tektonv1.TaskSpec) (containers []containerFields) {
	if spec == nil {
		return nil
	}
	for i := range spec.Steps {
		containers = append(containers, containerFields{&spec.Steps[i].Image, &spec.Steps[i].Env})
	}
	for i := range spec.Sidecars {
		containers = append(containers, containerFields{&spec.Sidecars[i].Image, &spec.Sidecars[i].Env})
	}
	if template := spec.StepTemplate; template != nil {
		containers = append(containers, containerFields{&template.Image, &template.Env})
	}
	return containers
}
