package harness

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
)

// Objects are the documents of a YAML text, in order.
type Objects []*unstructured.Unstructured

// Name returns the name of the last object of a kind, or "" if there is none.
func (objects Objects) Name(kind string) string {
	var name string
	for _, object := range objects {
		if object.GetKind() == kind {
			name = object.GetName()
		}
	}
	return name
}

// Parse reads YAML documents as kubectl does, leaving out the empty ones.
func Parse(text string) (Objects, error) {
	var objects Objects
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text))
	for {
		var object *unstructured.Unstructured
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, fmt.Errorf("document %d: %w", len(objects)+1, err)
		case object != nil:
			objects = append(objects, object)
		}
	}
}

// Apply creates or replaces each document of a YAML text, and returns them as the server stored them.
func (ns *Namespace) Apply(text string) Objects {
	ns.t.Helper()
	objects, err := ns.TryApply(text)
	ns.Check(err)
	return objects
}

// ApplyFiles applies each file in turn.
func (ns *Namespace) ApplyFiles(paths ...string) Objects {
	ns.t.Helper()
	var objects Objects
	for _, path := range paths {
		text, err := os.ReadFile(path)
		ns.Check(err)
		objects = append(objects, ns.Apply(string(text))...)
	}
	return objects
}

// TryApply is Apply for a text that may be refused. It stops at the first refusal.
func (ns *Namespace) TryApply(text string) (Objects, error) {
	objects, err := Parse(text)
	if err != nil {
		return nil, err
	}
	return ns.put(objects, nil)
}

// ApplyObjects is Apply for documents that the test has parsed and changed.
func (ns *Namespace) ApplyObjects(objects ...*unstructured.Unstructured) Objects {
	ns.t.Helper()
	stored, err := ns.put(objects, nil)
	ns.Check(err)
	return stored
}

// DryRun asks the server whether it would accept the objects.
func (ns *Namespace) DryRun(objects ...*unstructured.Unstructured) error {
	_, err := ns.put(objects, []string{metav1.DryRunAll})
	return err
}

func (ns *Namespace) put(objects Objects, dryRun []string) (Objects, error) {
	var stored Objects
	for _, object := range objects {
		var result *unstructured.Unstructured
		err := ns.retryWrite(func() (err error) {
			result, err = ns.createOrReplace(object.DeepCopy(), dryRun)
			return err
		})
		if err != nil {
			return stored, fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName()+object.GetGenerateName(), err)
		}
		stored = append(stored, result)
	}
	return stored, nil
}

func (ns *Namespace) createOrReplace(object *unstructured.Unstructured, dryRun []string) (*unstructured.Unstructured, error) {
	kind := object.GroupVersionKind()
	mapping, err := ns.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		ns.mapper.Reset()
		mapping, err = ns.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	}
	if err != nil {
		return nil, err
	}
	var client dynamic.ResourceInterface = ns.Dynamic.Resource(mapping.Resource)
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		object.SetNamespace(ns.Name)
		client = ns.Dynamic.Resource(mapping.Resource).Namespace(ns.Name)
	}

	ctx := ns.t.Context()
	created, err := client.Create(ctx, object, metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
	if !apierrors.IsAlreadyExists(err) {
		return created, err
	}
	existing, err := client.Get(ctx, object.GetName(), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	object.SetResourceVersion(existing.GetResourceVersion())
	return client.Update(ctx, object, metav1.UpdateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
}

// PatchCustomRun merges YAML or JSON into a CustomRun.
func (ns *Namespace) PatchCustomRun(name, patch string) {
	ns.t.Helper()
	ns.patch(patch, func(data []byte) error {
		_, err := ns.Tekton.TektonV1beta1().CustomRuns(ns.Name).Patch(ns.t.Context(), name, types.MergePatchType, data, metav1.PatchOptions{})
		return err
	})
}

// PatchPipelineRun merges YAML or JSON into a PipelineRun.
func (ns *Namespace) PatchPipelineRun(name, patch string) {
	ns.t.Helper()
	ns.patch(patch, func(data []byte) error {
		_, err := ns.Tekton.TektonV1().PipelineRuns(ns.Name).Patch(ns.t.Context(), name, types.MergePatchType, data, metav1.PatchOptions{})
		return err
	})
}

// Annotate sets one annotation of a CustomRun.
func (ns *Namespace) Annotate(run, key, value string) {
	ns.t.Helper()
	ns.PatchCustomRun(run, fmt.Sprintf("metadata: {annotations: {%q: %q}}", key, value))
}

func (ns *Namespace) patch(text string, send func(data []byte) error) {
	ns.t.Helper()
	data, err := yaml.ToJSON([]byte(text))
	ns.Check(err)
	ns.Check(ns.retryWrite(func() error { return send(data) }))
}

// retryWrite repeats a write that fails with a conflict, or because a webhook is restarting.
func (ns *Namespace) retryWrite(write func() error) error {
	for deadline := time.Now().Add(ns.Timeout); ; time.Sleep(pollInterval) {
		err := write()
		transient := apierrors.IsConflict(err) || apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook")
		if !transient || time.Now().After(deadline) {
			return err
		}
	}
}
