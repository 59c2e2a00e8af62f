package child

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// claimProtection keeps a deleted claim, and its storage, while any pod names it, even one that has ended.
const claimProtection = "kubernetes.io/pvc-protection"

// free deletes a PersistentVolumeClaim that the run owns. As Argo does, it removes the claim's protection, so that the
// storage is freed and the pods can stay for their logs.
func (c ClaimChanges) free(ctx context.Context, change *children.ClaimChange) (plan.Outcome, error) {
	outcome, err := c.deleteOwned(ctx, change.Namespace, change.Free, ownerOf(change).UID)
	if apierrors.IsNotFound(err) {
		return plan.Succeed(nil), nil
	}
	return outcome, err
}

func (c ClaimChanges) deleteOwned(ctx context.Context, namespace, name string, run types.UID) (plan.Outcome, error) {
	claims := c.Client.PersistentVolumeClaims(namespace)
	claim, err := claims.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return plan.Outcome{}, err
	}
	if !metav1.IsControlledBy(claim, &metav1.ObjectMeta{UID: run}) {
		return plan.Fail(plan.ReasonChildRefused, "claim %q is no longer this run's; delete it yourself", name), nil
	}
	// A resumed run may take the claim over. The precondition keeps a delayed request from deleting it after that.
	if err := claims.Delete(ctx, name, *metav1.NewRVDeletionPrecondition(claim.ResourceVersion)); err != nil {
		return plan.Outcome{}, err
	}
	switch user, err := c.otherUser(ctx, namespace, name, run); {
	case err != nil:
		return plan.Outcome{}, err
	case user != "":
		return plan.Fail(plan.ReasonChildRefused, "pod %q still mounts claim %q", user, name), nil
	}
	var patch struct {
		Metadata struct {
			UID    types.UID `json:"uid"`
			Remove []string  `json:"$deleteFromPrimitiveList/finalizers"`
		} `json:"metadata"`
	}
	patch.Metadata.UID, patch.Metadata.Remove = claim.UID, []string{claimProtection}
	data, _ := json.Marshal(patch) // text always encodes
	_, err = claims.Patch(ctx, name, types.StrategicMergePatchType, data, metav1.PatchOptions{})
	return plan.Succeed(nil), err
}

// otherUser names a live pod that mounts the claim and is not the run's, as when someone is copying files out.
func (c ClaimChanges) otherUser(ctx context.Context, namespace, claim string, run types.UID) (string, error) {
	pods, err := c.Client.Pods(namespace).List(ctx, metav1.ListOptions{
		LabelSelector: "!" + weft.BeneathLabelPrefix + string(run),
		FieldSelector: "status.phase!=" + string(corev1.PodSucceeded) + ",status.phase!=" + string(corev1.PodFailed),
	})
	if err != nil {
		return "", err
	}
	for _, pod := range pods.Items {
		if slices.Contains(claimsIn(pod.Spec.Volumes), claim) {
			return pod.Name, nil
		}
	}
	return "", nil
}
