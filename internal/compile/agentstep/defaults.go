package agentstep

import (
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
)

// TektonDefaults are those of Tekton's defaults for a TaskRun that the agent's steps build on. Tekton applies each only to
// a TaskRun that lacks the field.
type TektonDefaults struct {
	// PodTemplate has the affinity and the securityContext, which a store on a claim sets, and the variables, which a worker needs.
	PodTemplate pod.Template `json:"podTemplate,omitzero"`
	// Timeout is extended for a step that waits for the controller.
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// TektonDefaultsLookup reads them.
var TektonDefaultsLookup = compile.Lookup[string, TektonDefaults]{
	Kind: "Tekton defaults", Name: compile.ObjectName, Offline: compile.None[string, TektonDefaults],
	Describe: func(string) string { return "Tekton's defaults" },
}

// WithTektonDefaults continues with Tekton's defaults.
func WithTektonDefaults(then func(TektonDefaults) plan.Body) plan.Body {
	return TektonDefaultsLookup.ReadOr("tekton", func() plan.Body { return then(TektonDefaults{}) }, then)
}
