// Package v1alpha1 contains the custom tasks of kfp-tekton's API group, custom.tekton.dev.
// +weft:folder=kfp-tekton
package v1alpha1

import (
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupName is shared with other products, so a run's kind must be checked too.
const GroupName = "custom.tekton.dev"

// The kinds. BreakTask has no object.
const (
	KindPipelineLoop = "PipelineLoop"
	KindExitHandler  = "ExitHandler"
	KindBreakTask    = "BreakTask"
)

// The group's version and its resources.
var (
	SchemeGroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1alpha1"}
	PipelineLoops      = SchemeGroupVersion.WithResource("pipelineloops")
	ExitHandlers       = SchemeGroupVersion.WithResource("exithandlers")
)

// Body is the pipeline to run. Exactly one field is set.
type Body struct {
	PipelineRef  *tektonv1.PipelineRef  `json:"pipelineRef,omitempty"`
	PipelineSpec *tektonv1.PipelineSpec `json:"pipelineSpec,omitempty"`
}

// PipelineLoopSpec runs a pipeline once for each item of a list or a range.
type PipelineLoopSpec struct {
	Body `json:",inline"`

	// IterateParam names the param that contains the list. Without it, the params from, to and step give a range.
	IterateParam string `json:"iterateParam,omitempty"`
	// IterateParamStringSeparator names the param that contains the list's separator.
	IterateParamStringSeparator string `json:"iterateParamStringSeparator,omitempty"`
	// IterateNumeric names the body's param that gets the range's value.
	IterateNumeric string `json:"iterateNumeric,omitempty"`
	// IterationNumberParam names the body's param that gets the position, from 1.
	IterationNumberParam string `json:"iterationNumberParam,omitempty"`

	// Parallelism is the most iterations at once. Zero is the setting loop-parallelism.
	Parallelism int `json:"parallelism,omitempty"`
	// Timeout and Retries are for each iteration.
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	Retries int              `json:"retries,omitempty"`

	ServiceAccountName string                         `json:"serviceAccountName,omitempty"`
	PodTemplate        *pod.Template                  `json:"podTemplate,omitempty"`
	Workspaces         []tektonv1.WorkspaceBinding    `json:"workspaces,omitempty"`
	TaskRunSpecs       []tektonv1.PipelineTaskRunSpec `json:"taskRunSpecs,omitempty"`
}

// ExitHandlerSpec runs a pipeline once.
type ExitHandlerSpec struct {
	Body        `json:",inline"`
	PodTemplate *pod.Template `json:"podTemplate,omitempty"`
}
