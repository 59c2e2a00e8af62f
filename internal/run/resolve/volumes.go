package resolve

import (
	"context"
	"fmt"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
)

// readAccessModes adds to the source the access modes of the PersistentVolumeClaims that the run names.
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

// readDefaultAffinity adds Tekton's default affinity to the source of a run that may mount claims.
func (r Resolver) readDefaultAffinity(ctx context.Context, source *compile.Source) error {
	if !r.mayMountClaims(source) || source.Inherited.HasTektonDefaults() || source.Inherited.DefaultAffinity != nil {
		return nil
	}
	defaults, err := r.tektonDefaults(ctx, source.Namespace, source.Spec.ServiceAccountName)
	source.Inherited.DefaultAffinity = defaults.PodTemplate.Affinity
	return err
}

func (r Resolver) mayMountClaims(source *compile.Source) bool {
	return len(source.Inherited.Claims) > 0 || r.ClaimRules[compile.TypeOf(&source.Spec)].MayCreate ||
		slices.ContainsFunc(source.Spec.Workspaces, func(w v1beta1.WorkspaceBinding) bool {
			return w.VolumeClaimTemplate != nil && slices.Contains(w.VolumeClaimTemplate.Spec.AccessModes, corev1.ReadWriteOnce)
		})
}

// definitionClaims returns the claims that the run's definition mounts. It returns none if that cannot be read, which the
// plan's own look-up reports.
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
