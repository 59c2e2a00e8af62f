package offline

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
)

// References is what a run refers to, itself or through its definitions.
type References struct {
	// Definitions are those that are among the files.
	Definitions []Document
	// APIVersions has those of the custom tasks.
	APIVersions map[string]bool
	// Conflicts has an error for each definition that the files have differing copies of.
	Conflicts []error
}

// ReferencesOf follows the references of a run that was made from a document.
func ReferencesOf(run *unstructured.Unstructured, from Document, documents []Document) References {
	from.Object = run
	s := referenceSearch{References: References{APIVersions: map[string]bool{}}, library: newLibrary(documents), referrer: from, visited: map[plan.Request]bool{}}
	s.search(from.root().at("spec"))
	return s.References
}

type referenceSearch struct {
	References
	library  library
	referrer Document
	visited  map[plan.Request]bool
}

// search takes the spec of a run or of a definition, or a task.
func (s *referenceSearch) search(object fragment) {
	if !object.isObject() {
		return
	}
	s.follow(object.at("pipelineRef"), compile.KindPipeline)
	s.follow(object.at("taskRef"), "Task")
	s.follow(object.at("customRef"), "")
	for _, embedded := range []fragment{object.at("taskSpec"), object.at("customSpec")} {
		s.note(embedded.typeMeta())
		s.search(embedded.at("spec"))
	}
	s.search(object.at("pipelineSpec"))
	for _, task := range slices.Concat(object.at("tasks").entries(), object.at("finally").entries()) {
		s.search(task)
	}
}

func (s *referenceSearch) note(kind metav1.TypeMeta) {
	if kind.APIVersion != "" {
		s.APIVersions[kind.APIVersion] = true
	}
}

func (s *referenceSearch) follow(ref fragment, defaultKind string) {
	s.note(ref.typeMeta())
	request := compile.DefinitionLookup(cmp.Or(ref.text("kind"), defaultKind)).Request(ref.text("name"))
	if request.Name == "" || s.visited[request] {
		return
	}
	s.visited[request] = true
	switch d, ok := s.library.find(request, s.referrer); {
	case ok:
		s.Definitions = append(s.Definitions, d)
		s.search(d.root().at("spec"))
	case slices.ContainsFunc(s.library[request], s.referrer.sharesNamespace):
		s.Conflicts = append(s.Conflicts, fmt.Errorf("the files hold several of %s %q that differ; leave all but one out", request.Kind, request.Name))
	}
}
