package compile

import (
	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/pkg/apis/weft"
)

// CleanupAnnotation is on each PipelineRun and CustomRun beneath a finally task. Tekton labels the ordinary
// tasks of such a PipelineRun as any others, but hands them its annotations.
const CleanupAnnotation = weft.GroupName + "/cleanup"

// IsCleanup reports whether the run is a finally task, or is beneath one. Nothing in such a run is reused or cached.
func (s *Source) IsCleanup() bool {
	return s.Labels[tekton.MemberOfLabelKey] == tektonv1.PipelineFinallyTasks || s.Annotations[CleanupAnnotation] == "true"
}
