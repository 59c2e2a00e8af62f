package kfptask

import (
	"strings"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
)

var (
	// ScopeLookup reads the DAG that an execution ID names.
	ScopeLookup = compile.Lookup[string, Scope]{Kind: "KFP DAG", Name: compile.AnyText}
	// SiblingLookup reads the outcome of another task of that DAG.
	SiblingLookup = compile.Lookup[Sibling, plan.Outcome]{Kind: "KFP task", Name: compile.Codec[Sibling]{
		Format: func(sibling Sibling) string { return sibling.DAG + " " + sibling.Task },
		Parse: func(name string) (sibling Sibling, _ error) {
			sibling.DAG, sibling.Task, _ = strings.Cut(name, " ")
			return sibling, nil
		},
	}}
	// OutputsLookup reads the outputs of a root DAG, as the text results of an outcome.
	OutputsLookup = compile.Lookup[string, plan.Outcome]{Kind: "outputs of KFP DAG", Name: compile.AnyText}
)

// Sibling names a task in the DAG with an execution ID.
type Sibling struct{ DAG, Task string }
