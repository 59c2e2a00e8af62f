package compile

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"weft.dev/weft/internal/core/plan"
)

// Definition is a named object that a plan is compiled from, such as a Task.
type Definition struct {
	Labels      map[string]string    `json:"labels,omitempty"`
	Annotations map[string]string    `json:"annotations,omitempty"`
	Spec        runtime.RawExtension `json:"spec"`
	// Shared is set for one that was found outside the run's namespace.
	Shared bool `json:"shared,omitempty"`
	// Unreadable is set in the answer to a SnapshotLookup if Weft may not read the object.
	Unreadable bool `json:"unreadable,omitempty"`
}

// The kinds of definition that any plan may name.
const (
	KindGraph      = "Graph"
	KindPipeline   = "Pipeline"
	KindTask       = "Task"
	KindStepAction = "StepAction"
)

// DefinitionLookup reads a definition of the run's namespace, or of a library namespace. One that does not exist fails the node, after a short grace.
func DefinitionLookup(kind string) Lookup[string, Definition] {
	if kind == KindGraph || kind == KindTask {
		return Lookup[string, Definition]{Kind: kind, Name: libraryName}
	}
	return Lookup[string, Definition]{Kind: kind, Name: ObjectName}
}

const snapshotSuffix = "Snapshot"

// SnapshotLookup reads a definition that the run can do without. One that does not exist returns an empty Definition.
func SnapshotLookup(kind string) Lookup[string, Definition] {
	return Lookup[string, Definition]{Kind: kind + snapshotSuffix, Name: AnyText}
}

// SnapshotKind returns the kind of definition that a request of a SnapshotLookup names.
func SnapshotKind(request plan.Request) (kind string, ok bool) {
	return strings.CutSuffix(request.Kind, snapshotSuffix)
}

// ReadOwn reads the run's own definition, embedded or referenced. It passes that to then, with a subject that names it in messages.
func (s *Source) ReadOwn(kind string, then func(own Definition, subject string) plan.Body) plan.Body {
	switch ref := s.Spec.CustomRef; {
	case ref == nil:
		embedded := s.Spec.CustomSpec
		return then(Definition{Labels: embedded.Metadata.Labels, Annotations: embedded.Metadata.Annotations, Spec: embedded.Spec}, "the embedded "+kind)
	case ref.Name == "" || ref.Resolver != "":
		return plan.Fail(plan.ReasonNoDefinition, "customRef names no %s; set name, as resolvers do not serve this kind", kind)
	default:
		return DefinitionLookup(kind).Read(ref.Name, func(own Definition) plan.Body {
			return then(own, fmt.Sprintf("%s %q", kind, ref.Name))
		})
	}
}
