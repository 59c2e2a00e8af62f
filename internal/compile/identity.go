package compile

import "k8s.io/apimachinery/pkg/types"

// The kinds of plan.Question that an Identity answers.
const (
	// KindClaim is answered by a Claim, which adds the access modes.
	KindClaim = "PersistentVolumeClaim"
	// KindRun names the CustomRun or PipelineRun to resume, and KindResumeKey the hash of a key to find one by.
	KindRun       = "run to resume"
	KindResumeKey = "resumeKey"
	// KindParent names the PipelineRun that the run is a task of.
	KindParent = "parent PipelineRun"
)

// Identity names an object. It is empty where there is none, and that is no fault.
type Identity struct {
	Name string    `json:"name,omitempty"`
	UID  types.UID `json:"uid,omitempty"`
}
