package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"

	"weft.dev/weft/internal/cli/offline"
	"weft.dev/weft/internal/kind"
	"weft.dev/weft/internal/kind/all"
)

// bundle is what start creates.
type bundle struct {
	run *unstructured.Unstructured
	// definitions are applied first.
	definitions []*unstructured.Unstructured
	// kind is the one whose CLI.Bundle matches the run. If there is none, the run has no definitions and never changes its name.
	kind *kind.Descriptor
}

// bundleOf returns a run with the definitions that its kind wants applied, and warns of the documents that it leaves out.
func (env *app) bundleOf(run *unstructured.Unstructured, from offline.Document, documents []offline.Document) (bundle, error) {
	b, needs := bundle{run: run}, offline.NeedsOf(run, from, documents)
	for _, d := range all.Kinds.Descriptors() {
		if d.CLI.Bundle != nil && d.CLI.Bundle.Matches(run, needs.APIVersions) {
			b.kind = &d
			break
		}
	}
	if b.kind != nil {
		if err := cmp.Or(needs.Unclear...); err != nil {
			return b, err
		}
		for _, d := range needs.Definitions {
			if !b.kind.CLI.Bundle.MayApply(d.Object, d.Carrier != nil) {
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
		env.warn("Not applying %s; use kubectl apply for what the run needs.", some(left, titleOf))
	}
	if b.kind != nil {
		b.kind.CLI.Bundle.Prepare(run, b.definitions, env.now())
	}
	return b, nil
}

func titleOf(object *unstructured.Unstructured) string {
	return object.GetKind() + " " + cmp.Or(object.GetName(), object.GetGenerateName())
}

// prepare applies a bundle's definitions, once the server has said that it would take them and the run.
func (env *app) prepare(ctx context.Context, c *client, b bundle) error {
	if b.kind == nil {
		return nil
	}
	dryRun := []string{metav1.DryRunAll}
	_, err := c.resource(b.run.GroupVersionKind()).Create(ctx, b.run, metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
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
		if _, err := c.put(ctx, definition, b.kind.CompatFolder, dryRun); err != nil {
			return err
		}
	}
	for _, definition := range b.definitions {
		did, err := c.put(ctx, definition, b.kind.CompatFolder, nil)
		if err != nil {
			return err
		}
		env.warn("%s %s", titleOf(definition), did)
	}
	return nil
}

// put creates a definition, or replaces the spec of the one with its name. It says which in kubectl's words.
func (c *client) put(ctx context.Context, definition *unstructured.Unstructured, compatFolder string, dryRun []string) (did string, err error) {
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
		stored.SetLabels(labels.Merge(stored.GetLabels(), definition.GetLabels()))
		stored.SetAnnotations(labels.Merge(stored.GetAnnotations(), definition.GetAnnotations()))
		updated, err := resource.Update(ctx, stored, metav1.UpdateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
		did = "configured"
		if err == nil && updated.GetResourceVersion() == stored.GetResourceVersion() {
			did = "unchanged"
		}
		return err
	})
	switch {
	case apierrors.IsNotFound(err) && !isAbsent(err):
		return "", fmt.Errorf("the cluster has no kind %s; apply config/compat/%s", definition.GetKind(), compatFolder)
	case err != nil:
		return "", fmt.Errorf("applying %s: %w", titleOf(definition), err)
	default:
		return did, nil
	}
}
