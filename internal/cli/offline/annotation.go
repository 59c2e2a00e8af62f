package offline

import (
	"errors"
	"fmt"
	"strings"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"weft.dev/weft/internal/compile/yamlpath"
	"weft.dev/weft/internal/kind"
)

// addFromAnnotation adds the definitions in a PipelineRun's annotation, as documents at the annotation's line.
func (r *reader) addFromAnnotation(run Document, field string) {
	annotation := strings.TrimPrefix(field, "metadata.annotations.")
	written, found, _ := unstructured.NestedFieldNoCopy(run.Object.Object, "metadata", "annotations", annotation)
	if !found || !run.isTekton() || run.Object.GetKind() != tekton.PipelineRunControllerName {
		return
	}
	line := yamlpath.Line(run.Node, field)
	objects, err := parseTemplates(written)
	if err != nil {
		r.findings = append(r.findings, finding{
			File: run.File, Line: line, Kind: run.Object.GetKind(), Name: run.name(), Field: field,
			Message: fmt.Sprintf("%v; it must be a JSON array of objects, as the SDK writes it", err),
		})
	}
	for _, object := range objects {
		r.documents = append(r.documents, Document{
			Manifest: kind.Manifest{Object: object, Node: &yaml.Node{Line: line}}, File: run.File, Line: line, EmbeddedIn: run.Object,
		})
	}
}

func parseTemplates(written any) ([]*unstructured.Unstructured, error) {
	text, isText := written.(string)
	if !isText && written != nil {
		return nil, errors.New("is not a string")
	}
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	var value any
	if err := kjson.Unmarshal([]byte(text), &value); err != nil {
		return nil, fmt.Errorf("is not JSON: %w", err)
	}
	entries, isList := value.([]any)
	if !isList && value != nil {
		return nil, errors.New("is not an array")
	}
	objects := make([]*unstructured.Unstructured, len(entries))
	for i, entry := range entries {
		fields, _ := entry.(map[string]any)
		object := &unstructured.Unstructured{Object: fields}
		if object.GetAPIVersion() == "" || object.GetKind() == "" || object.GetName() == "" {
			return nil, fmt.Errorf("entry %d lacks an apiVersion, a kind or a name", i)
		}
		objects[i] = object
	}
	return objects, nil
}
