package resolve

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile"
)

// ClaimsResource is the resource of PersistentVolumeClaims.
const ClaimsResource = "persistentvolumeclaims"

// ClaimRules says which PersistentVolumeClaims a kind's runs mount, beside their workspaces. Any field may be nil.
type ClaimRules struct {
	// InDefinition names those that a spec, given as JSON, mounts.
	InDefinition func(spec []byte) []string
	// Creator is set for a kind whose runs create claims for themselves. It returns the UID of the run that created a claim,
	// if one did. That run looked the claim up before it existed, so its fingerprints contain the run's UID instead of the
	// claim's. A run that resumes it must use the same UID to match them.
	Creator func(claim metav1.Object) types.UID
}

// ReadClaim answers compile.ClaimLookup.
func ReadClaim(ctx context.Context, call Call, name string) (compile.Claim, error) {
	var claim corev1.PersistentVolumeClaim
	if err := call.ReadIfPresent(ctx, ClaimsResource, call.Run.Namespace, name, &claim); err != nil || claim.Name == "" {
		return compile.Claim{}, err
	}
	maker := call.CreatorOf(&claim)
	return compile.Claim{Identity: compile.Identity{Name: name, UID: cmp.Or(maker, claim.UID)}, OfRun: maker != "", AccessModes: claim.Spec.AccessModes}, nil
}

// CreatorOf returns the UID of the run that created a claim for itself, if one did.
func (r Resolver) CreatorOf(claim metav1.Object) (maker types.UID) {
	for _, rules := range r.ClaimRules {
		if rules.Creator != nil {
			maker = cmp.Or(maker, rules.Creator(claim))
		}
	}
	return maker
}
