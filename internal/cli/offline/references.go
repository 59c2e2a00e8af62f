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

// Needs is what a run refers to, itself or through its definitions.
type Needs struct {
	// Definitions are those that are among the files.
	Definitions []Document
	// APIVersions holds those of the custom tasks.
	APIVersions map[string]bool
	// Unclear says which definitions the files disagree on.
	Unclear []error
}

// NeedsOf follows the references of a run that was made from a document.
func NeedsOf(run *unstructured.Unstructured, from Document, documents []Document) Needs {
	from.Object = run
	s := needsSearch{Needs: Needs{APIVersions: map[string]bool{}}, library: newLibrary(documents), asker: from, asked: map[plan.Request]bool{}}
	s.search(from.root().at("spec"))
	return s.Needs
}

type needsSearch struct {
	Needs
	library library
	asker   Document
	asked   map[plan.Request]bool
}

// search takes the spec of a run or of a definition, or a task.
func (s *needsSearch) search(holder place) {
	if !holder.isObject() {
		return
	}
	s.follow(holder.at("pipelineRef"), compile.KindPipeline)
	s.follow(holder.at("taskRef"), "Task")
	s.follow(holder.at("customRef"), "")
	for _, embedded := range []place{holder.at("taskSpec"), holder.at("customSpec")} {
		s.note(embedded.typeMeta())
		s.search(embedded.at("spec"))
	}
	s.search(holder.at("pipelineSpec"))
	for _, task := range slices.Concat(holder.at("tasks").entries(), holder.at("finally").entries()) {
		s.search(task)
	}
}

func (s *needsSearch) note(kind metav1.TypeMeta) {
	if kind.APIVersion != "" {
		s.APIVersions[kind.APIVersion] = true
	}
}

func (s *needsSearch) follow(ref place, defaultKind string) {
	s.note(ref.typeMeta())
	request := compile.DefinitionLookup(cmp.Or(ref.text("kind"), defaultKind)).Request(ref.text("name"))
	if request.Name == "" || s.asked[request] {
		return
	}
	s.asked[request] = true
	switch d, ok := s.library.find(request, s.asker); {
	case ok:
		s.Definitions = append(s.Definitions, d)
		s.search(d.root().at("spec"))
	case slices.ContainsFunc(s.library[request], s.asker.sharesNamespace):
		s.Unclear = append(s.Unclear, fmt.Errorf("the files hold several of %s %q that differ; leave all but one out", request.Kind, request.Name))
	}
}
