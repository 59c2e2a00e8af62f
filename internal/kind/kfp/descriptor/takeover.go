package descriptor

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
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/resolve"
	"weft.dev/weft/pkg/apis/weft"
)

// makerAnnotation has the UID of the run that made a claim, which its owners no longer show after a takeover.
const makerAnnotation = weft.GroupName + "/made-by"

// takeOver makes a run an owner of the claims of the KFP run that it resumes. It may be repeated, to the same effect.
func takeOver(ctx context.Context, call resolve.Call, request executor.Takeover) (executor.Taken, error) {
	run := call.Run
	chain, err := resumedRuns(ctx, call, run.Namespace, request.From)
	if err != nil {
		return nil, err
	}
	taken := executor.Taken{}
	for _, purpose := range slices.Sorted(maps.Keys(request.Specs)) {
		claim, err := claimToTake(ctx, call, run, purpose, chain)
		if err != nil {
			return nil, err
		}
		if claim == nil || !suits(claim.Spec, request.Specs[purpose]) {
			continue
		}
		// A dry run asks in the name of the finished run, and changes nothing.
		if !run.IsDone() {
			err = addOwner(ctx, call, claim, run, purpose)
		}
		switch {
		case kube.IsRefused(err): // as by a policy of the cluster's; the run does the work again on a claim of its own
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
	// taken is nil if it ended before it asked, or under a release that did not.
	taken executor.Taken
}

// resumedRuns gives a run and, while one has not settled its claims, the run that it resumed in turn.
// It stops at a journal that cannot be read, since no work of that run is reused.
func resumedRuns(ctx context.Context, call resolve.Call, namespace string, next compile.Identity) ([]resumedRun, error) {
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
			// The resolver wrote these answers.
			switch {
			case record.Type != engine.Learned:
			case compile.ResumedRunLookup.Matches(record.Request):
				_ = json.Unmarshal(record.Answer, &next)
			case executor.TakeoverLookup.Matches(record.Request):
				_ = json.Unmarshal(record.Answer, &run.taken)
			}
		}
		if chain = append(chain, run); run.taken != nil {
			break
		}
	}
	return chain, nil
}

// claimToTake gives nil if the run must start on a claim of its own.
func claimToTake(ctx context.Context, call resolve.Call, run *v1beta1.CustomRun, purpose executor.Purpose, chain []resumedRun) (*corev1.PersistentVolumeClaim, error) {
	var claim corev1.PersistentVolumeClaim
	if !run.IsDone() {
		// A resume that began under an earlier release has its files there already.
		if err := call.ReadIfPresent(ctx, resolve.ClaimsResource, run.Namespace, purpose.ClaimName(compile.IdentityOf(run)), &claim); err != nil || claim.UID != "" {
			return nil, err
		}
	}
	entitled := []types.UID{run.UID}
	for _, earlier := range chain {
		entitled = append(entitled, earlier.UID)
		if err := call.ReadIfPresent(ctx, resolve.ClaimsResource, run.Namespace, cmp.Or(earlier.taken[purpose], purpose.ClaimName(earlier.Identity)), &claim); err != nil {
			return nil, err
		}
		if claim.UID != "" {
			break
		}
	}
	// A workspace with another owner has gone to another resume, which may have changed its files.
	owned := slices.ContainsFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool { return slices.Contains(entitled, owner.UID) })
	if !owned || claim.DeletionTimestamp != nil || claim.Labels[weft.RunLabel] == "" {
		return nil, nil
	}
	return &claim, nil
}

// suits reports whether a claim has all that is wanted. A run that failed on a full volume is resumed with a larger size.
func suits(has, wanted corev1.PersistentVolumeClaimSpec) bool {
	largeEnough := has.Resources.Requests.Storage().Cmp(*wanted.Resources.Requests.Storage()) >= 0
	wanted.Resources = corev1.VolumeResourceRequirements{}
	return largeEnough && equality.Semantic.DeepDerivative(wanted, has)
}

// addOwner writes against the version that was read, so that of two resumes only one gets a workspace.
func addOwner(ctx context.Context, call resolve.Call, claim *corev1.PersistentVolumeClaim, run *v1beta1.CustomRun, purpose executor.Purpose) error {
	owners, owner := slices.Clone(claim.OwnerReferences), children.OwnerReference(run.Name, run.UID)
	switch {
	case slices.ContainsFunc(owners, func(other metav1.OwnerReference) bool { return other.UID == run.UID }):
		return nil
	case purpose == executor.ForWorkspace:
		owners = slices.DeleteFunc(owners, func(other metav1.OwnerReference) bool { return other.Kind == children.CustomRun })
	default:
		owner.Controller = nil // Kubernetes deletes it with the last of its owners
	}
	meta := metav1.ObjectMeta{ResourceVersion: claim.ResourceVersion, OwnerReferences: append(owners, owner)}
	if maker := makerOf(claim); maker != "" {
		metav1.SetMetaDataAnnotation(&meta, makerAnnotation, string(maker))
	}
	patch, _ := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: meta}) // API types always encode
	_, err := call.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource(resolve.ClaimsResource)).Namespace(claim.Namespace).
		Patch(ctx, claim.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return errors.New("the claim was deleted meanwhile") // the next try finds none
	}
	return err
}

// makerOf gives the UID of the KFP run that made a claim, if one did.
func makerOf(claim metav1.Object) types.UID {
	if !executor.IsRunClaim(claim.GetName()) {
		return ""
	}
	if owner := metav1.GetControllerOfNoCopy(claim); owner != nil {
		run := compile.Identity{Name: owner.Name, UID: owner.UID}
		if name := claim.GetName(); name == executor.ForArtifacts.ClaimName(run) || name == executor.ForWorkspace.ClaimName(run) {
			return owner.UID
		}
	}
	return types.UID(claim.GetAnnotations()[makerAnnotation])
}
