// Package descriptor registers the KFPPipeline, and contains its additions to the CLI.
package descriptor

import (
	"weft.dev/weft/internal/kind"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/run/resolve"
	"weft.dev/weft/pkg/apis/weft"
)

// Kinds describes the KFPPipeline.
var Kinds = []kind.Descriptor{{
	Name: kfp.Kind, Group: weft.GroupName, Versions: []string{"v1alpha1"}, Resource: "kfppipelines",
	Compile: kfp.Compile, Check: kind.CheckAlone(kfp.Check), Settings: executor.Config, Read: readPipeline,
	Claims: resolve.ClaimRules{MayCreate: true},
	CLI:    cli,
}}
