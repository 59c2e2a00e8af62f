// Package reuse finds recorded successes that can stand in for work: in a resumed run's journal, or in the cache.
package reuse

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// The parts of a fingerprint. Their names are stored, and are what a miss reports as changed.
const (
	partDefinition = "the definition"
	partImages     = "an image"
	partEnv        = "an environment variable"
	partAccount    = "the service account"
	partPod        = "the pod template"
	partResources  = "computeResources"
	partCluster    = "the cluster"
	partCacheKey   = "cache.key"
	partIteration  = "the iteration"
	prefixParam    = "param "
	prefixVolume   = "workspace "
	prefixClaim    = "the claim of workspace "
)

// Hash is a short digest of a value's JSON.
func Hash[T any](value T) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Errorf("hashing a %T: %w", value, err)) // API types always encode
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}

// Of gives a child's fingerprint. claims holds the UID of each claim that exists, by name.
func Of(object plan.Object, claims map[string]string) plan.Fingerprint {
	parts := plan.Fingerprint{}
	var params tektonv1.Params
	var workspaces []tektonv1.WorkspaceBinding
	switch run := object.(type) {
	case *children.Remote:
		parts = Of(run.Object, claims)
		parts[partCluster] = Hash(run.Asked)
	case *tektonv1.TaskRun:
		spec := run.Spec
		addTask(parts, spec)
		parts[partAccount], parts[partPod], parts[partResources] = account(spec.ServiceAccountName), Hash(spec.PodTemplate), Hash(spec.ComputeResources)
		params, workspaces = spec.Params, spec.Workspaces
	case *tektonv1.PipelineRun:
		spec := run.Spec
		parts[partDefinition] = Hash(tektonv1.PipelineRunSpec{PipelineRef: spec.PipelineRef, PipelineSpec: spec.PipelineSpec, TaskRunSpecs: spec.TaskRunSpecs})
		parts[partAccount], parts[partPod] = account(spec.TaskRunTemplate.ServiceAccountName), Hash(spec.TaskRunTemplate.PodTemplate)
		params, workspaces = spec.Params, spec.Workspaces
	case *v1beta1.CustomRun:
		spec := run.Spec
		parts[partDefinition] = Hash(v1beta1.CustomRunSpec{CustomRef: spec.CustomRef, CustomSpec: spec.CustomSpec})
		parts[partAccount], parts[partPod] = account(spec.ServiceAccountName), Hash(run.Annotations[weft.PodTemplateAnnotation])
		params = children.Params(spec.Params)
		for _, binding := range spec.Workspaces {
			workspaces = append(workspaces, tektonv1.WorkspaceBinding(binding))
		}
	}
	for _, param := range params {
		parts[prefixParam+param.Name] = Hash(param.Value)
	}
	for _, binding := range workspaces {
		switch claim := binding.PersistentVolumeClaim; {
		case claim != nil:
			// By UID, so that work is never skipped onto a new, empty volume of the same name.
			parts[prefixClaim+binding.Name] = Hash([]string{claim.ClaimName, claims[claim.ClaimName], binding.SubPath})
		default:
			parts[prefixVolume+binding.Name] = Hash(binding)
		}
	}
	return parts
}

func account(name string) string { return Hash(cmp.Or(name, "default")) }

// addTask hashes images and variables apart from the rest of the Task, since they are what usually changes.
func addTask(parts plan.Fingerprint, run tektonv1.TaskRunSpec) {
	spec := run.TaskSpec.DeepCopy()
	var images []string
	var variables [][]corev1.EnvVar
	take := func(image *string, env *[]corev1.EnvVar) {
		images, variables = append(images, *image), append(variables, *env)
		*image, *env = "", nil
	}
	if spec != nil {
		for i := range spec.Steps {
			take(&spec.Steps[i].Image, &spec.Steps[i].Env)
		}
		for i := range spec.Sidecars {
			take(&spec.Sidecars[i].Image, &spec.Sidecars[i].Env)
		}
		if template := spec.StepTemplate; template != nil {
			take(&template.Image, &template.Env)
		}
	}
	parts[partDefinition] = Hash(tektonv1.TaskRunSpec{TaskRef: run.TaskRef, TaskSpec: spec})
	parts[partImages], parts[partEnv] = Hash(images), Hash(variables)
}

// change says how two fingerprints differ, or nothing if they do not.
func change(old, current plan.Fingerprint) string {
	const shown = 3
	all := maps.Clone(current)
	maps.Copy(all, old)
	changed := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(part string) bool { return old[part] == current[part] })
	switch {
	case len(changed) == 0:
		return ""
	case len(changed) > shown:
		return fmt.Sprintf("%s and %d more changed", strings.Join(changed[:shown], ", "), len(changed)-shown)
	default:
		return strings.Join(changed, " and ") + " changed"
	}
}

func without(fingerprint plan.Fingerprint, drop func(part string) bool) plan.Fingerprint {
	rest := maps.Clone(fingerprint)
	maps.DeleteFunc(rest, func(part, _ string) bool { return drop(part) })
	return rest
}
