package child

import (
	"context"
	"fmt"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/core/plan"
)

// ClaimsOf names the PersistentVolumeClaims that a child binds to its workspaces.
func ClaimsOf(object plan.Object) []string {
	var bindings []tektonv1.WorkspaceBinding
	switch run := object.(type) {
	case *tektonv1.TaskRun:
		bindings = run.Spec.Workspaces
	case *tektonv1.PipelineRun:
		bindings = run.Spec.Workspaces
	case *v1beta1.CustomRun:
		for _, binding := range run.Spec.Workspaces {
			bindings = append(bindings, tektonv1.WorkspaceBinding(binding))
		}
	}
	var claims []string
	for _, binding := range bindings {
		if claim := binding.PersistentVolumeClaim; claim != nil {
			claims = append(claims, claim.ClaimName)
		}
	}
	return claims
}

// DeletedClaim names the first of some claims that is gone or is being deleted. No new pod can mount such a claim.
func (c Core) DeletedClaim(ctx context.Context, namespace string, claims []string) (string, error) {
	for _, name := range claims {
		claim, err := c.Client.CoreV1().PersistentVolumeClaims(namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err), err == nil && claim.DeletionTimestamp != nil:
			return name, nil
		case err != nil:
			return "", fmt.Errorf("reading PersistentVolumeClaim %s: %w", name, err)
		}
	}
	return "", nil
}

// UsersOfDeletedClaims names the children of a run whose pods mount a claim that is being deleted.
// Kubernetes keeps the claim, and counts it against a quota, even if those pods have ended.
func (c Core) UsersOfDeletedClaims(ctx context.Context, namespace string, run types.UID) ([]Ref, error) {
	pods, err := c.listPods(ctx, namespace, run, "")
	if err != nil {
		return nil, err
	}
	var users []Ref
	deleted := map[string]bool{}
	for _, pod := range pods {
		claims := claimsIn(pod.Spec.Volumes)
		for _, name := range claims {
			if _, known := deleted[name]; known {
				continue
			}
			found, err := c.DeletedClaim(ctx, namespace, []string{name})
			if err != nil {
				return nil, err
			}
			deleted[name] = found != ""
		}
		if slices.ContainsFunc(claims, func(name string) bool { return deleted[name] }) {
			users = append(users, pod.Children(run)...)
		}
	}
	return users, nil
}

func claimsIn(volumes []corev1.Volume) (claims []string) {
	for _, volume := range volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			claims = append(claims, claim.ClaimName)
		}
	}
	return claims
}
