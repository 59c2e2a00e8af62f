package compile

import (
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"weft.dev/weft/internal/core/plan"
)

// Definition is the answer to a plan.Question.
type Definition struct {
	Labels      map[string]string    `json:"labels,omitempty"`
	Annotations map[string]string    `json:"annotations,omitempty"`
	Spec        runtime.RawExtension `json:"spec"`
	// Shared is set for one that was found outside the run's namespace.
	Shared bool `json:"shared,omitempty"`
	// Unreadable is set in the answer to a Snapshot that Weft may not read.
	Unreadable bool `json:"unreadable,omitempty"`
}

// The kinds of plan.Question that a Definition answers, beside those of other projects.
const (
	KindGraph      = "Graph"
	KindPipeline   = "Pipeline"
	KindTask       = "Task"
	KindStepAction = "StepAction"
)

const snapshotSuffix = "Snapshot"

// Snapshot asks for a definition that the run can do without. One that does not exist gives an empty Definition.
func Snapshot(kind, name string) plan.Question {
	return plan.Question{Kind: kind + snapshotSuffix, Name: name}
}

// SnapshotKind gives the kind of definition that a question is the Snapshot of, if it is one.
func SnapshotKind(question plan.Question) (kind string, ok bool) {
	return strings.CutSuffix(question.Kind, snapshotSuffix)
}

// Read asks for one definition, and goes on with it.
func Read(question plan.Question, then func(Definition) plan.Body) plan.Body {
	return plan.Ask{Questions: []plan.Question{question}, Then: func(answers [][]byte) plan.Body {
		if answers[0] == nil {
			return plan.Undecided{}
		}
		var answer Definition
		if err := json.Unmarshal(answers[0], &answer); err != nil {
			return plan.Fail(plan.ReasonInternalError, "reading %s %q: %v", question.Kind, question.Name, err)
		}
		return then(answer)
	}}
}

// ReadOwn goes on with the run's own definition, embedded or referenced, and with what a message calls it.
func (s *Source) ReadOwn(kind string, then func(own Definition, subject string) plan.Body) plan.Body {
	switch ref := s.Spec.CustomRef; {
	case ref == nil:
		embedded := s.Spec.CustomSpec
		return then(Definition{Labels: embedded.Metadata.Labels, Annotations: embedded.Metadata.Annotations, Spec: embedded.Spec}, "the embedded "+kind)
	case ref.Name == "" || ref.Resolver != "":
		return plan.Fail(plan.ReasonNoDefinition, "customRef names no %s; set name, as resolvers do not serve this kind", kind)
	default:
		return Read(plan.Question{Kind: kind, Name: ref.Name}, func(own Definition) plan.Body {
			return then(own, fmt.Sprintf("%s %q", kind, ref.Name))
		})
	}
}
