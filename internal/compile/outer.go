package compile

import tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

// Outer is what an embedded definition may use without declaring it.
type Outer struct {
	// Params may leave a type empty where it is not known.
	Params     map[string]tektonv1.ParamSpec
	Workspaces []string
	// Claims names those of the workspaces that are known to be bound to a claim.
	Claims []string
}
