package resolve

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/compile"
)

// ClaimsResource is the resource of PersistentVolumeClaims.
const ClaimsResource = "persistentvolumeclaims"

// ClaimRules says which PersistentVolumeClaims a kind's runs mount, beside their workspaces.
type ClaimRules struct {
	// InDefinition names those that a spec, given as JSON, mounts.
	InDefinition func(spec []byte) []string
	// MayCreate is set for a kind whose runs usually create claims for themselves.
	MayCreate bool
}

// ReadClaim answers compile.ClaimLookup.
func ReadClaim(ctx context.Context, call Call, name string) (compile.Claim, error) {
	var claim corev1.PersistentVolumeClaim
	if err := call.ReadIfPresent(ctx, ClaimsResource, call.Run.Namespace, name, &claim); err != nil || claim.Name == "" {
		return compile.Claim{}, err
	}
	found := compile.Claim{Identity: compile.Identity{Name: name, UID: claim.UID}, AccessModes: claim.Spec.AccessModes}
	if maker := CreatorOf(&claim); maker != "" {
		found.UID, found.ObjectUID, found.OfRun = maker, claim.UID, true
	}
	return found, nil
}
