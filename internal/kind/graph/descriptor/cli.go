package descriptor

import (
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/kind"
	"weft.dev/weft/internal/kind/graph"
)

// The compiler has an enum of its own because it cannot import package kind, which links the clients.
var cliShapes = map[graph.Shape]kind.ResultShape{
	graph.ShapeMaybeList: kind.ShapeMaybeList,
	graph.ShapeList:      kind.ShapeList,
	graph.ShapeFullList:  kind.ShapeNonEmptyList,
	graph.ShapeEmptyList: kind.ShapeEmptyList,
}

func resultShapes(spec []byte, outer compile.Outer) map[string]kind.ResultShape {
	shapes := map[string]kind.ResultShape{}
	for name, shape := range graph.ResultShapes(spec, outer) {
		shapes[name] = cliShapes[shape]
	}
	return shapes
}
