// Package descriptor registers the KFPPipeline, and contains its additions to the CLI.
// It also lets a resumed run take over the PersistentVolumeClaims of the earlier one.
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
	Compile: kfp.Compile, Check: kind.CheckAlone(kfp.Check), Settings: executor.Config,
	Lookups: []resolve.Handler{resolve.Handle(executor.TakeoverLookup, takeOver)},
	Claims:  Claims,
	CLI:     cli,
}}

// Claims are the rules of any kind that runs KFP's containers.
var Claims = resolve.ClaimRules{Creator: creatorOf}
