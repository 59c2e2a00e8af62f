// Package descriptor registers Tekton's Pipeline as a custom task.
package descriptor

import (
	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/kind"
	"weft.dev/weft/internal/kind/pipeline"
)

// Kinds describes the Pipeline.
var Kinds = []kind.Descriptor{{
	Name: compile.KindPipeline, Group: tekton.GroupName, Versions: []string{"v1", "v1beta1"}, Resource: "pipelines",
	Compile: pipeline.Compile, Check: kind.CheckAlone(pipeline.Check),
	CLI: kind.CLI{CheckPipelineRun: checkRemotePipelineRun, Parent: pipeline.OwnerOf},
}}
