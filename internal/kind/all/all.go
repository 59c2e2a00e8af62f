// Package all lists the kinds that Weft serves. The controller and the CLI know a kind only through this list.
package all

import (
	"weft.dev/weft/internal/kind"
	graph "weft.dev/weft/internal/kind/graph/descriptor"
	keptn "weft.dev/weft/internal/kind/keptn/descriptor"
	kfp "weft.dev/weft/internal/kind/kfp/descriptor"
	kfptekton "weft.dev/weft/internal/kind/kfptekton/descriptor"
	managedjob "weft.dev/weft/internal/kind/managedjob/descriptor"
	pipeline "weft.dev/weft/internal/kind/pipeline/descriptor"
)

// Kinds has a line for each folder of package kind.
var Kinds = kind.NewSet(
	graph.Kinds,
	pipeline.Kinds,
	kfp.Kinds,
	kfptekton.Kinds,
	keptn.Kinds,
	managedjob.Kinds,
)
