package start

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

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/offline"
	"weft.dev/weft/internal/cli/output"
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
func bundleOf(env *command.Env, run *unstructured.Unstructured, from offline.Document, documents []offline.Document) (bundle, error) {
	b, needs := bundle{run: run}, offline.ReferencesOf(run, from, documents)
	for _, d := range all.Kinds.Descriptors() {
		if d.CLI.Bundle != nil && d.CLI.Bundle.Matches(run, needs.APIVersions) {
			b.kind = &d
			break
		}
	}
	if b.kind != nil {
		if err := cmp.Or(needs.Conflicts...); err != nil {
			return b, err
		}
		for _, d := range needs.Definitions {
			if !b.kind.CLI.Bundle.MayApply(d.Object, d.EmbeddedIn != nil) {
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
		if d.Object != from.Object && !slices.Contains(b.definitions, d.Object) && (d.EmbeddedIn == nil || d.EmbeddedIn == from.Object) {
			left = append(left, d.Object)
		}
	}
	if len(left) > 0 {
		env.Warnf("Not applying %s; use kubectl apply for what the run needs.", output.JoinFirst(left, titleOf))
	}
	if b.kind != nil {
		b.kind.CLI.Bundle.Prepare(run, b.definitions, env.Now())
	}
	return b, nil
}

func titleOf(object *unstructured.Unstructured) string {
	return object.GetKind() + " " + cmp.Or(object.GetName(), object.GetGenerateName())
}

// applyDefinitions applies a bundle's definitions.
// It first makes a server-side dry run of them and of the run, so that a rejection leaves nothing behind.
func applyDefinitions(ctx context.Context, env *command.Env, c *cluster.Client, b bundle) error {
	if b.kind == nil {
		return nil
	}
	dryRun := []string{metav1.DryRunAll}
	_, err := c.Resource(b.run.GroupVersionKind()).Create(ctx, b.run, metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
	if apierrors.IsAlreadyExists(err) {
		b.run.SetGenerateName(b.run.GetName() + "-")
		b.run.SetName("")
	} else if err != nil {
		return err
	}
	for _, definition := range b.definitions {
		if written := definition.GetNamespace(); written != "" && written != c.Namespace {
			return fmt.Errorf("%s is for namespace %q, and the run is in %q", titleOf(definition), written, c.Namespace)
		}
		if _, err := applyDefinition(ctx, c, definition, b.kind.CompatFolder, dryRun); err != nil {
			return err
		}
	}
	for _, definition := range b.definitions {
		verb, err := applyDefinition(ctx, c, definition, b.kind.CompatFolder, nil)
		if err != nil {
			return err
		}
		env.Warnf("%s %s", titleOf(definition), verb)
	}
	return nil
}

// applyDefinition creates a definition, or replaces the spec of the one with its name. verb says which, in kubectl's words.
func applyDefinition(ctx context.Context, c *cluster.Client, definition *unstructured.Unstructured, compatFolder string, dryRun []string) (verb string, err error) {
	resource := c.Resource(definition.GroupVersionKind())
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultRetry, raced, func() error {
		stored, err := resource.Get(ctx, definition.GetName(), metav1.GetOptions{})
		if cluster.IsAbsent(err) {
			verb = "created"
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
		verb = "configured"
		if err == nil && updated.GetResourceVersion() == stored.GetResourceVersion() {
			verb = "unchanged"
		}
		return err
	})
	switch {
	case apierrors.IsNotFound(err) && !cluster.IsAbsent(err):
		return "", fmt.Errorf("the cluster has no kind %s; apply config/compat/%s", definition.GetKind(), compatFolder)
	case err != nil:
		return "", fmt.Errorf("applying %s: %w", titleOf(definition), err)
	default:
		return verb, nil
	}
}
