package child

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/pkg/apis/weft"
)

// The annotations of a PersistentVolumeClaim that a ClaimChange created: the run, and a digest of what it asked for.
const (
	claimRunAnnotation     = weft.GroupName + "/created-for"
	claimRequestAnnotation = weft.GroupName + "/created-from"
)

// ClaimChanges is the Kind of children.ClaimChange, which creates or deletes a PersistentVolumeClaim and runs no pod. A
// restart may repeat a change, so each is idempotent.
type ClaimChanges struct {
	Client corev1client.CoreV1Interface
}

// Create makes the change, and returns a Status that has ended.
func (c ClaimChanges) Create(ctx context.Context, object plan.Object, _ time.Time) (Status, error) {
	change := object.(*children.ClaimChange)
	apply := c.delete
	switch {
	case change.Create != nil:
		apply = c.create
	case change.Free != "":
		apply = c.free
	}
	outcome, err := apply(ctx, change)
	if err != nil {
		return Status{}, err
	}
	return Status{
		Kind: children.ClaimChangeKind, Name: change.Name, UID: types.UID(change.Name), RunNamespace: change.Namespace,
		Owner: ownerOf(change), Outcome: outcome,
	}, nil
}

func (c ClaimChanges) create(ctx context.Context, change *children.ClaimChange) (plan.Outcome, error) {
	claims, claim := c.Client.PersistentVolumeClaims(change.Namespace), change.Create.DeepCopy()
	encoded, _ := json.Marshal(claim) // API types always encode
	request := fmt.Sprintf("%.12x", sha256.Sum256(encoded))
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, claimRunAnnotation, change.Run)
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, claimRequestAnnotation, request)

	live, err := claims.Create(ctx, claim, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		live, err = claims.Get(ctx, claim.Name, metav1.GetOptions{})
	}
	switch {
	case err != nil:
		return plan.Outcome{}, err
	case live.DeletionTimestamp != nil:
		return plan.Fail(plan.ReasonChildRefused, "claim %q is still being deleted; delete the TaskRuns that mounted it, or use another name", claim.Name), nil
	case live.Annotations[claimRequestAnnotation] != request:
		return plan.Fail(plan.ReasonChildRefused, "claim %q exists, and was not made from these inputs; delete it, or use another name", claim.Name), nil
	default:
		return plan.Succeed(map[string]plan.Value{"name": plan.Text(claim.Name)}), nil
	}
}

func (c ClaimChanges) delete(ctx context.Context, change *children.ClaimChange) (plan.Outcome, error) {
	claims := c.Client.PersistentVolumeClaims(change.Namespace)
	live, err := claims.Get(ctx, change.Delete, metav1.GetOptions{})
	if err == nil {
		if why := whyProtected(live, change); why != "" {
			return plan.Fail(plan.ReasonChildRefused, "claim %q %s; delete it yourself", live.Name, why), nil
		}
		err = claims.Delete(ctx, live.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &live.UID}})
	}
	switch {
	case err == nil, apierrors.IsNotFound(err):
		return plan.Succeed(nil), nil
	case apierrors.IsForbidden(err) && !kube.IsMissingPermission(err):
		return plan.Outcome{}, fmt.Errorf("%w; the role in config-optional/delete-claims.yaml allows it", err)
	default:
		return plan.Outcome{}, err
	}
}

// whyProtected says why a claim may not be deleted, or returns "". The second rule keeps a deletion that is repeated after
// a restart from deleting a newer claim of the same name.
func whyProtected(claim *corev1.PersistentVolumeClaim, change *children.ClaimChange) string {
	switch run, made := claim.Annotations[claimRunAnnotation]; {
	case !made:
		return "was not made by a task"
	case run != change.Run && claim.CreationTimestamp.After(change.RunBegan.Truncate(time.Second)):
		return "was made by another run after this one began"
	default:
		return ""
	}
}

// Get finds nothing, since a change leaves no object of its own.
func (ClaimChanges) Get(_ context.Context, key Key) (Status, error) {
	return Status{}, apierrors.NewNotFound(corev1.Resource("persistentvolumeclaims"), key.Name)
}

// Cached implements Kind.
func (ClaimChanges) Cached(Key) (Status, bool) { return Status{}, false }

// OwnedBy implements Kind.
func (ClaimChanges) OwnedBy(string, types.UID) []Status { return nil }

// Label implements Kind.
func (ClaimChanges) Label(context.Context, Key, map[string]string) error { return nil }

// Cancel implements Kind.
func (ClaimChanges) Cancel(context.Context, Key) error { return nil }

// Delete prunes the change, and leaves its claim alone.
func (ClaimChanges) Delete(context.Context, Status) error { return nil }

// StopOrphan implements Kind.
func (ClaimChanges) StopOrphan(context.Context, Status) (wait bool, err error) { return false, nil }

// Drain implements Kind.
func (ClaimChanges) Drain(context.Context, Key) error { return nil }

// RemoveFinalizer implements Kind.
func (ClaimChanges) RemoveFinalizer(context.Context, Status) error { return nil }

// WithFinalizer implements Kind.
func (ClaimChanges) WithFinalizer(types.NamespacedName) []Status { return nil }

// RunsWithFinalizers implements Kind.
func (ClaimChanges) RunsWithFinalizers() []types.NamespacedName { return nil }
