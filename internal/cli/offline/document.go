package offline

import (
	"cmp"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"weft.dev/weft/internal/compile/yamlpath"
	"weft.dev/weft/internal/kind"
	"weft.dev/weft/internal/kind/all"
)

// Document is one Kubernetes object, and where it was written.
type Document struct {
	kind.Manifest
	File string
	Line int
	// EmbeddedIn is the PipelineRun whose annotation contains the object, or nil.
	EmbeddedIn *unstructured.Unstructured
}

// locate returns the line of a field of the object, and its path in the file. The two paths differ in a file of a kind's own format.
func (d Document) locate(field string) (line int, path string) {
	if format := all.Kinds.Of(d.typeMeta()).CLI.Files; format != nil {
		field = format.WrittenField(d.Object, field)
	}
	if d.PathInFile != nil {
		return yamlpath.Line(d.Node, field), d.PathInFile(field)
	}
	return yamlpath.Line(d.Node, field), field
}

func (d Document) isTekton() bool { return d.Object.GroupVersionKind().Group == tekton.GroupName }

func (d Document) name() string { return cmp.Or(d.Object.GetName(), d.Object.GetGenerateName()) }

func (d Document) typeMeta() metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: d.Object.GetAPIVersion(), Kind: d.Object.GetKind()}
}
