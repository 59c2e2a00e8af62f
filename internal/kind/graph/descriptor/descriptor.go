// Package descriptor registers the Graph.
package descriptor

import (
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/kind"
	"weft.dev/weft/internal/kind/graph"
	"weft.dev/weft/pkg/apis/weft"
)

// Kinds describes the Graph.
var Kinds = []kind.Descriptor{{
	Name: compile.KindGraph, Group: weft.GroupName, Versions: []string{"v1alpha1"}, Resource: "graphs",
	Compile: graph.Compile, Check: graph.CheckWithDefinitions,
	CLI: kind.CLI{StartsByName: true, ResultShapes: graph.ResultShapes},
}}
