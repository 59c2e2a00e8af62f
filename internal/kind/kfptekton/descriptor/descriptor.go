// Package descriptor registers kfp-tekton's custom tasks, answers their look-ups, formats their status as kfp-tekton did,
// and lets the CLI start the files that its SDK compiled.
package descriptor

import (
	"weft.dev/weft/internal/kind"
	"weft.dev/weft/internal/kind/kfptekton/anysequencer"
	"weft.dev/weft/internal/kind/kfptekton/celtask"
	"weft.dev/weft/internal/kind/kfptekton/exithandler"
	"weft.dev/weft/internal/kind/kfptekton/kfptask"
	"weft.dev/weft/internal/kind/kfptekton/pipelineloop"
	"weft.dev/weft/internal/run/resolve"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
)

// CompatFolder is kfp-tekton's folder of config/compat.
const CompatFolder = "kfp-tekton"

var versions = []string{"v1alpha1"}

// Kinds describes kfp-tekton's six custom tasks. EmbedsMetadata is set because some labels of a definition control a loop.
var Kinds = []kind.Descriptor{{
	Name: kfptekton.KindPipelineLoop, Group: kfptekton.GroupName, Versions: versions, Resource: kfptekton.PipelineLoops.Resource, CompatFolder: CompatFolder,
	Compile: pipelineloop.Compile, Check: kind.CheckAlone(pipelineloop.Check), Settings: pipelineloop.Config, StatusFormat: PipelineLoop,
	Claims: resolve.ClaimRules{InDefinition: pipelineloop.Claims},
	CLI:    kind.CLI{AnyParam: true, EmbedsMetadata: true, Bundle: startBundle},
}, {
	Name: kfptekton.KindExitHandler, Group: kfptekton.GroupName, Versions: versions, Resource: kfptekton.ExitHandlers.Resource, CompatFolder: CompatFolder,
	Compile: exithandler.Compile, Check: kind.CheckAlone(exithandler.Check), StatusFormat: ExitHandler,
	CLI: kind.CLI{AnyParam: true, EmbedsMetadata: true},
}, {
	Name: kfptekton.KindBreakTask, Group: kfptekton.GroupName, Versions: versions, CompatFolder: CompatFolder,
	Compile: pipelineloop.CompileBreak,
	CLI:     kind.CLI{AnyParam: true, EmbedsMetadata: true, Incidental: true},
}, {
	Name: anysequencer.Kind, Group: kfptekton.GroupName, Versions: versions, CompatFolder: CompatFolder,
	Compile: anysequencer.Compile, Check: kind.CheckAlone(anysequencer.Check),
	Lookups: []resolve.Handler{resolve.Handle(anysequencer.VerdictLookup, readVerdict)},
	CLI:     kind.CLI{AnyParam: true, EmbedsMetadata: true},
}, {
	Name: kfptask.Kind, Group: kfptekton.GroupName, Versions: versions, CompatFolder: CompatFolder,
	Compile: kfptask.Compile, Check: kind.CheckAlone(kfptask.Check),
	Lookups: []resolve.Handler{
		resolve.Handle(kfptask.ScopeLookup, readScope),
		resolve.Handle(kfptask.SiblingLookup, readSibling),
		resolve.Handle(kfptask.OutputsLookup, readOutputs),
	},
	Claims: resolve.ClaimRules{MayCreate: true},
	CLI:    kind.CLI{AnyParam: true, EmbedsMetadata: true},
}, {
	Name: "CEL", Group: "cel.tekton.dev", Versions: versions, CompatFolder: CompatFolder,
	Compile: celtask.Compile,
	CLI:     kind.CLI{AnyParam: true, Incidental: true},
}}
