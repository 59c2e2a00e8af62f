package compile

import (
	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/pkg/apis/weft"
)

// CleanupAnnotation is on each PipelineRun and CustomRun inside a finally task. Tekton's labels do not show that the
// ordinary tasks of such a PipelineRun are clean-up, but Tekton does pass this annotation down to them.
const CleanupAnnotation = weft.GroupName + "/cleanup"

// IsCleanup reports whether the run is a finally task, or is inside one. Nothing in such a run is reused or cached.
func (s *Source) IsCleanup() bool {
	return s.Labels[tekton.MemberOfLabelKey] == tektonv1.PipelineFinallyTasks || s.Annotations[CleanupAnnotation] == "true"
}
