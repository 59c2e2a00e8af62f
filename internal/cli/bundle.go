package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/util/retry"

	"weft.dev/weft/internal/cli/offline"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
)

// bundle is what start creates.
type bundle struct {
	run *unstructured.Unstructured
	// definitions are applied first. Only a run of kfp-tekton's has any.
	definitions []*unstructured.Unstructured
	// repeatable lets the run take another name where its own is in use.
	repeatable bool
}

// bundleOf gives a run with the definitions that kfp-tekton's files bring along, and warns of the documents that it leaves.
func (a *app) bundleOf(run *unstructured.Unstructured, from offline.Document, documents []offline.Document) (bundle, error) {
	b, needs := bundle{run: run}, offline.NeedsOf(run, from, documents)
	if isCompiled(run) || needs.APIVersions[kubeflowAPIVersion] {
		if err := cmp.Or(needs.Unclear...); err != nil {
			return b, err
		}
		b.repeatable = true
		for _, d := range needs.Definitions {
			if !isApplicable(d) {
				continue
			}
			if err := offline.CheckDefinition(d, documents); err != nil {
				return b, err
			}
			b.definitions = append(b.definitions, d.Object)
		}
	}
	var left []*unstructured.Unstructured
	for _, d := range documents {
		if d.Object != from.Object && !slices.Contains(b.definitions, d.Object) && (d.Carrier == nil || d.Carrier == from.Object) {
			left = append(left, d.Object)
		}
	}
	if len(left) > 0 {
		a.warn("Not applying %s; use kubectl apply for what the run needs.", some(left, titleOf))
	}
	if isCompiled(run) {
		submit(run, b.definitions, string(uuid.NewUUID()), a.now())
	}
	return b, nil
}

// isApplicable keeps start to definitions, and an annotation, which few people read, to kfp-tekton's own.
func isApplicable(d offline.Document) bool {
	switch d.Object.GetAPIVersion() {
	case kubeflowAPIVersion:
		return slices.Contains([]string{kfptekton.KindPipelineLoop, kfptekton.KindExitHandler}, d.Object.GetKind())
	case "tekton.dev/v1", "tekton.dev/v1beta1":
		return d.Carrier == nil && slices.Contains([]string{"Pipeline", "Task"}, d.Object.GetKind())
	default:
		return false
	}
}

func titleOf(object *unstructured.Unstructured) string {
	return object.GetKind() + " " + cmp.Or(object.GetName(), object.GetGenerateName())
}

// prepare applies a bundle's definitions, once the server has said that it would take them and the run.
func (a *app) prepare(ctx context.Context, c *cluster, b bundle) error {
	if !b.repeatable {
		return nil
	}
	rehearsal := []string{metav1.DryRunAll}
	_, err := c.resource(b.run.GroupVersionKind()).Create(ctx, b.run, metav1.CreateOptions{DryRun: rehearsal, FieldValidation: metav1.FieldValidationStrict})
	if apierrors.IsAlreadyExists(err) {
		b.run.SetGenerateName(b.run.GetName() + "-")
		b.run.SetName("")
	} else if err != nil {
		return err
	}
	for _, definition := range b.definitions {
		if written := definition.GetNamespace(); written != "" && written != c.namespace {
			return fmt.Errorf("%s is for namespace %q, and the run is in %q", titleOf(definition), written, c.namespace)
		}
		if _, err := c.put(ctx, definition, rehearsal); err != nil {
			return err
		}
	}
	for _, definition := range b.definitions {
		did, err := c.put(ctx, definition, nil)
		if err != nil {
			return err
		}
		a.warn("%s %s", titleOf(definition), did)
	}
	return nil
}

// put creates a definition, or replaces the spec of the one with its name. It says which in kubectl's words.
func (c *cluster) put(ctx context.Context, definition *unstructured.Unstructured, dryRun []string) (did string, err error) {
	resource := c.resource(definition.GroupVersionKind())
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultRetry, raced, func() error {
		stored, err := resource.Get(ctx, definition.GetName(), metav1.GetOptions{})
		if isAbsent(err) {
			did = "created"
			_, err = resource.Create(ctx, definition, metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
			return err
		}
		if err != nil {
			return err
		}
		stored.Object["spec"] = definition.Object["spec"]
		stored.SetLabels(merged(stored.GetLabels(), definition.GetLabels()))
		stored.SetAnnotations(merged(stored.GetAnnotations(), definition.GetAnnotations()))
		updated, err := resource.Update(ctx, stored, metav1.UpdateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
		if did = "configured"; err == nil && updated.GetResourceVersion() == stored.GetResourceVersion() {
			did = "unchanged"
		}
		return err
	})
	switch {
	case apierrors.IsNotFound(err) && !isAbsent(err):
		return "", fmt.Errorf("the cluster has no kind %s; apply config/compat/kfp-tekton", definition.GetKind())
	case err != nil:
		return "", fmt.Errorf("applying %s: %w", titleOf(definition), err)
	default:
		return did, nil
	}
}

// merged gives the entries of both maps. The second wins.
func merged(under, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}
