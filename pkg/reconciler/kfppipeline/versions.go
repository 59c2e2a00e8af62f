package kfppipeline

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"weft.dev/weft/internal/kind/kfp/version"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

const defaultVersionLimit = 10

// belongsToAnother is true for the version of a deleted pipeline of the same name, which Kubernetes is about to delete.
func belongsToAnother(stored *v1alpha1.KFPPipelineVersion, pipeline *v1alpha1.KFPPipeline) bool {
	owner := metav1.GetControllerOfNoCopy(stored)
	return owner != nil && owner.UID != pipeline.UID
}

// storeVersion creates a version if it does not exist, and makes it the first of status.versions.
func (r *reconciler) storeVersion(ctx context.Context, pipeline *v1alpha1.KFPPipeline, name string, content v1alpha1.KFPPipelineSpec) error {
	client := r.client.WeftV1alpha1().KFPPipelineVersions(pipeline.Namespace)
	wanted := &v1alpha1.KFPPipelineVersion{ObjectMeta: ownedBy(pipeline, version.ObjectName(pipeline.Name, name)), Spec: content}
	stored, err := client.Get(ctx, wanted.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		stored, err = client.Create(ctx, wanted, metav1.CreateOptions{})
	}
	if err != nil {
		return fmt.Errorf("storing KFPPipelineVersion %s: %w", wanted.Name, err)
	}
	if belongsToAnother(stored, pipeline) {
		return fmt.Errorf("KFPPipelineVersion %s of an earlier pipeline has yet to be deleted", wanted.Name)
	}
	others := slices.DeleteFunc(pipeline.Status.Versions, func(other string) bool { return other == name })
	pipeline.Status.Versions = slices.Concat([]string{name}, others)
	return nil
}

// pruneVersions deletes those beyond the limit, unless a RunConfiguration pins them or someone else stored them.
func (r *reconciler) pruneVersions(ctx context.Context, pipeline *v1alpha1.KFPPipeline) error {
	status, limit := &pipeline.Status, max(1, ptr.Deref(pipeline.Spec.VersionLimit, defaultVersionLimit))
	configs, err := r.configs.RunConfigurations(pipeline.Namespace).List(labels.Everything())
	for i := len(status.Versions) - 1; i >= limit && err == nil; i-- {
		pin := v1alpha1.DefinitionRef{Kind: v1alpha1.KindKFPPipeline, Name: pipeline.Name, Version: status.Versions[i]}
		if slices.ContainsFunc(configs, func(config *v1alpha1.RunConfiguration) bool { return config.Spec.Run.Ref == pin }) {
			continue
		}
		if err = r.deleteVersion(ctx, pipeline, pin.Version); err == nil {
			status.Versions = slices.Delete(status.Versions, i, i+1)
		}
	}
	return err
}

func (r *reconciler) deleteVersion(ctx context.Context, pipeline *v1alpha1.KFPPipeline, name string) error {
	client := r.client.WeftV1alpha1().KFPPipelineVersions(pipeline.Namespace)
	stored, err := client.Get(ctx, version.ObjectName(pipeline.Name, name), metav1.GetOptions{})
	if err == nil && metav1.IsControlledBy(stored, pipeline) {
		err = client.Delete(ctx, stored.Name, *metav1.NewPreconditionDeleteOptions(string(stored.UID)))
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting version %s: %w", name, err)
	}
	return nil
}
