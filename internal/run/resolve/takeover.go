package resolve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/runclaim"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/pkg/apis/weft"
)

// makerAnnotation records the UID of the run that created a PersistentVolumeClaim, since a takeover changes the claim's owners.
const makerAnnotation = weft.GroupName + "/made-by"

// takeOver makes a run an owner of the claims of the run that it resumes. It is idempotent.
func takeOver(ctx context.Context, call Call, request runclaim.Takeover) (runclaim.Taken, error) {
	run := call.Run
	chain, err := resumedRuns(ctx, call, run.Namespace, request.From)
	if err != nil {
		return nil, err
	}
	taken := runclaim.Taken{}
	for _, purpose := range slices.Sorted(maps.Keys(request.Specs)) {
		claim, err := claimToTake(ctx, call, run, purpose, chain)
		if err != nil {
			return nil, err
		}
		if claim == nil || !satisfies(claim.Spec, request.Specs[purpose]) {
			continue
		}
		// A dry run passes the finished run as the caller, and must change nothing.
		if !run.IsDone() {
			err = addOwner(ctx, call, claim, run, purpose)
		}
		switch {
		case kube.IsRefused(err): // for example by an admission policy; the run then repeats the work on a new claim
		case err != nil:
			return nil, err
		default:
			taken[purpose] = claim.Name
		}
	}
	return taken, nil
}

// resumedRun is what a run's journal says of its claims.
type resumedRun struct {
	compile.Identity
	// taken is nil if the run ended before its takeover look-up, or ran under a release that had none.
	taken runclaim.Taken
}

// resumedRuns follows a chain of resumes backwards from next, until it reaches a run that recorded its own takeover. It stops at
// an unreadable journal, since none of that run's work is reused.
func resumedRuns(ctx context.Context, call Call, namespace string, next compile.Identity) ([]resumedRun, error) {
	const longest = 10
	var chain []resumedRun
	for next.UID != "" && len(chain) <= longest {
		_, past, err := journal.Load(ctx, call.Journals(namespace), &metav1.ObjectMeta{Name: next.Name, UID: next.UID}, 0)
		if err != nil && !journal.IsUnreadable(err) {
			return nil, err
		}
		if past.Source == nil {
			break
		}
		run := resumedRun{Identity: next}
		next = compile.Identity{}
		for _, record := range past.Records {
			// Unmarshal errors are ignored, since the controller itself encoded these answers.
			switch {
			case record.Type != engine.AnswerStored:
			// If the annotation names the run, the answer for the resumeKey is empty, and leaves next as it is.
			case compile.ResumedRunLookup.Matches(record.Request), compile.ResumeKeyLookup.Matches(record.Request):
				_ = json.Unmarshal(record.Answer, &next)
			case runclaim.TakeoverLookup.Matches(record.Request):
				_ = json.Unmarshal(record.Answer, &run.taken)
			}
		}
		chain = append(chain, run)
		if run.taken != nil {
			break
		}
	}
	return chain, nil
}

// claimToTake returns the earlier run's claim for a purpose, or nil if the run must use its own.
func claimToTake(ctx context.Context, call Call, run *v1beta1.CustomRun, purpose runclaim.Purpose, chain []resumedRun) (*corev1.PersistentVolumeClaim, error) {
	var claim corev1.PersistentVolumeClaim
	if !run.IsDone() {
		// If the run already has its own claim, keep it: the run began under an earlier release, and has written files there.
		if err := call.ReadIfPresent(ctx, ClaimsResource, run.Namespace, purpose.ClaimName(compile.IdentityOf(run)), &claim); err != nil || claim.UID != "" {
			return nil, err
		}
	}
	allowedOwners := []types.UID{run.UID}
	for _, earlier := range chain {
		allowedOwners = append(allowedOwners, earlier.UID)
		if err := call.ReadIfPresent(ctx, ClaimsResource, run.Namespace, cmp.Or(earlier.taken[purpose], purpose.ClaimName(earlier.Identity)), &claim); err != nil {
			return nil, err
		}
		if claim.UID != "" {
			break
		}
	}
	// If none of these runs owns the claim, another resume has taken it over and may have changed its files.
	owned := slices.ContainsFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool { return slices.Contains(allowedOwners, owner.UID) })
	if !owned || claim.DeletionTimestamp != nil || claim.Labels[weft.RunLabel] == "" {
		return nil, nil
	}
	return &claim, nil
}

// satisfies reports whether an existing claim meets the wanted spec. It may not: a run that failed on a full volume is often
// resumed with a larger size.
func satisfies(has, wanted corev1.PersistentVolumeClaimSpec) bool {
	largeEnough := has.Resources.Requests.Storage().Cmp(*wanted.Resources.Requests.Storage()) >= 0
	wanted.Resources = corev1.VolumeResourceRequirements{}
	return largeEnough && equality.Semantic.DeepDerivative(wanted, has)
}

// addOwner makes the run an owner of the claim. The patch includes the resourceVersion, so if two resumes race for a workspace,
// only one gets it.
func addOwner(ctx context.Context, call Call, claim *corev1.PersistentVolumeClaim, run *v1beta1.CustomRun, purpose runclaim.Purpose) error {
	owners, owner := slices.Clone(claim.OwnerReferences), children.OwnerReference(run.Name, run.UID)
	switch {
	case slices.ContainsFunc(owners, func(other metav1.OwnerReference) bool { return other.UID == run.UID }):
		return nil
	case purpose == runclaim.ForWorkspace:
		owners = slices.DeleteFunc(owners, func(other metav1.OwnerReference) bool { return other.Kind == children.CustomRun })
	default:
		owner.Controller = nil // Kubernetes deletes it with the last of its owners
	}
	meta := metav1.ObjectMeta{ResourceVersion: claim.ResourceVersion, OwnerReferences: append(owners, owner)}
	if maker := CreatorOf(claim); maker != "" {
		metav1.SetMetaDataAnnotation(&meta, makerAnnotation, string(maker))
	}
	patch, _ := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: meta}) // API types always encode
	_, err := call.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource(ClaimsResource)).Namespace(claim.Namespace).
		Patch(ctx, claim.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return errors.New("the claim was deleted meanwhile") // the retry will find no claim to take over
	}
	return err
}

// CreatorOf returns the UID of the run that created a claim for itself, if one did. That run may have looked the claim up
// before it existed, so its fingerprints contain the run's UID instead of the claim's. A run that resumes it must use the same.
func CreatorOf(claim metav1.Object) types.UID {
	if !runclaim.IsRunClaim(claim.GetName()) {
		return ""
	}
	if owner := metav1.GetControllerOfNoCopy(claim); owner != nil {
		run := compile.Identity{Name: owner.Name, UID: owner.UID}
		if name := claim.GetName(); name == runclaim.ForArtifacts.ClaimName(run) || name == runclaim.ForWorkspace.ClaimName(run) {
			return owner.UID
		}
	}
	return types.UID(claim.GetAnnotations()[makerAnnotation])
}
