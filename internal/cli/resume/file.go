package resume

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/launch"
	"weft.dev/weft/internal/cli/offline"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/cli/start"
	"weft.dev/weft/internal/compile/children"
)

// editedSpec is a spec from a file, which replaces the one that a run embeds.
type editedSpec struct {
	from   offline.Document
	fields map[string]any
	// hasOthers is set if the file has more documents.
	hasOthers bool
}

// readEditedSpec finds the spec of the run's kind in a file. It is a definition's, or one that a CustomRun embeds.
func readEditedSpec(env *command.Env, run *v1beta1.CustomRun, file string) (*editedSpec, error) {
	embedded := run.Spec.CustomSpec
	if embedded == nil {
		return nil, fmt.Errorf("run %q names its definition; apply the file with kubectl, and leave out --filename", run.Name)
	}
	documents, err := offline.Read([]string{file}, env.In)
	if err != nil {
		return nil, err
	}
	var found []*editedSpec
	for _, d := range documents {
		definition := d.Object.Object
		if d.Object.GetKind() == children.CustomRun {
			definition, _, _ = unstructured.NestedMap(definition, "spec", "customSpec")
		}
		if definition["apiVersion"] == embedded.APIVersion && definition["kind"] == embedded.Kind {
			fields, _ := definition["spec"].(map[string]any) // checkCopy reports one that is missing
			found = append(found, &editedSpec{from: d, fields: fields})
		}
	}
	// Go by the name if the run has its definition's, so that the file of a nested Graph never replaces the outer one.
	if len(found) > 1 || strings.HasSuffix(run.GenerateName, launch.RunSuffix) {
		found = slices.DeleteFunc(found, func(e *editedSpec) bool { return !isNamedAfter(run, e.from.Object) })
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("cannot tell which %s in %s is the one that run %q embeds; pass the file that it was started from", embedded.Kind, file, run.Name)
	}
	found[0].hasOthers = len(documents) > 1
	return found[0], nil
}

// isNamedAfter reports whether start, or a resume after it, would give a run from the object this run's name.
func isNamedAfter(run *v1beta1.CustomRun, object *unstructured.Unstructured) bool {
	if object.GetKind() == children.CustomRun {
		return cmp.Or(object.GetGenerateName(), object.GetName()+"-") == cmp.Or(run.GenerateName, run.Name+"-")
	}
	return launch.GenerateNameFor(object) == run.GenerateName
}

// applyTo returns a copy of a run's spec that embeds the edited one.
func (e *editedSpec) applyTo(spec v1beta1.CustomRunSpec) v1beta1.CustomRunSpec {
	if e != nil {
		spec.CustomSpec = spec.CustomSpec.DeepCopy()
		spec.CustomSpec.Spec.Raw, _ = json.Marshal(e.fields) // it was read as JSON
	}
	return spec
}

// checkCopy validates the run that a resume with an edited spec would create.
func checkCopy(ctx context.Context, t runtree.Target, changes changes) error {
	old, err := t.Resource(v1beta1.SchemeGroupVersion.WithKind(children.CustomRun)).Get(ctx, t.Run.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	run, err := copyForResume(old, changes)
	if err != nil {
		return err
	}
	definition := &unstructured.Unstructured{Object: map[string]any{"spec": changes.edited.fields}}
	return start.Check(run, definition, changes.edited.from)
}
