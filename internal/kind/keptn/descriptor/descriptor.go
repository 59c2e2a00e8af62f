// Package descriptor registers the KeptnTaskDefinition, and reads definitions and their scripts.
package descriptor

import (
	"weft.dev/weft/internal/kind"
	"weft.dev/weft/internal/kind/keptn"
	"weft.dev/weft/internal/run/resolve"
	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
)

// Kinds describes the KeptnTaskDefinition.
var Kinds = []kind.Descriptor{{
	Name: keptnv1.Kind, Group: keptnv1.Resource.Group, Versions: []string{"v1", "v1beta1", "v1alpha3", "v1alpha2", "v1alpha1"},
	Resource: keptnv1.Resource.Resource, CompatFolder: CompatFolder,
	Compile: keptn.Compile, Check: kind.CheckAlone(keptn.Check), Settings: keptn.Config,
	Lookups: []resolve.Handler{
		resolve.Handle(keptn.DefinitionLookup, readDefinition),
		resolve.Handle(keptn.CodeLookup, readCode),
		resolve.Handle(keptn.SharedCodeLookup, readSharedCode),
	},
	CLI: kind.CLI{AnyParam: true},
}}

// CompatFolder is Keptn's folder of config/compat.
const CompatFolder = "keptn"
