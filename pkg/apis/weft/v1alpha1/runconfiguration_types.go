package v1alpha1

import (
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// KindRunConfiguration is the kind of a RunConfiguration.
const KindRunConfiguration = "RunConfiguration"

// RunConfiguration starts runs of a Graph or a KFPPipeline: on a schedule, on a change, or after another one succeeds.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:resource:categories=weft
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Runs,type=string,JSONPath=.spec.run.ref.name
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Last,type=string,JSONPath=.status.latestFinished.reason
// +kubebuilder:printcolumn:name=Next,type=string,JSONPath=.status.nextScheduleTime
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
type RunConfiguration struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what runs, and when.
	Spec RunConfigurationSpec `json:"spec"`
	// Status records the runs that have been started.
	// +optional
	Status RunConfigurationStatus `json:"status,omitzero"`
}

// RunConfigurationList is a list of RunConfigurations.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type RunConfigurationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RunConfiguration `json:"items"`
}

// RunConfigurationSpec says what runs, and when.
type RunConfigurationSpec struct {
	// Run describes each CustomRun.
	Run RunTemplate `json:"run"`
	// Triggers start the runs. Those that are due together start one run.
	// +optional
	Triggers Triggers `json:"triggers,omitzero"`
	// CatchUp says which of the scheduled times that were missed start a run: latest (the default), all or none.
	CatchUp CatchUp `json:"catchUp,omitempty"`
	// StartingDeadline is how late a run may start for its scheduled time, such as 2h. The default is any time.
	StartingDeadline *metav1.Duration `json:"startingDeadline,omitempty"`
	// Suspend stops the triggers from starting runs. Those that fire meanwhile start one run when it is unset.
	Suspend bool `json:"suspend,omitempty"`
	// ConcurrencyPolicy is what a due run does while an earlier one is running: Allow (the default) starts it,
	// Forbid waits for the earlier one, and Replace cancels that first.
	ConcurrencyPolicy ConcurrencyPolicy `json:"concurrencyPolicy,omitempty"`
	// HistoryLimit is how many finished runs are kept. The default is 10.
	HistoryLimit *int `json:"historyLimit,omitempty"`
	// Retention deletes finished runs by their age too. It replaces the definition's, field by field.
	Retention *Retention `json:"retention,omitempty"`
}

// CatchUp says which of the scheduled times that were missed start a run.
type CatchUp string

// The values of CatchUp.
const (
	CatchUpLatest CatchUp = "latest"
	CatchUpAll    CatchUp = "all"
	CatchUpNone   CatchUp = "none"
)

// ConcurrencyPolicy is what a due run does while an earlier one is running.
type ConcurrencyPolicy string

// The values of ConcurrencyPolicy.
const (
	ConcurrencyAllow   ConcurrencyPolicy = "Allow"
	ConcurrencyForbid  ConcurrencyPolicy = "Forbid"
	ConcurrencyReplace ConcurrencyPolicy = "Replace"
)

// RunTemplate describes a CustomRun.
type RunTemplate struct {
	// Ref names the definition, in the same namespace.
	Ref DefinitionRef `json:"ref"`
	// Params are the run's params.
	Params []RunParam `json:"params,omitempty"`
	// Workspaces are Tekton's workspace bindings. A KFPPipeline keeps its artifacts on the one named artifacts.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Workspaces []v1beta1.WorkspaceBinding `json:"workspaces,omitempty"`
	// ServiceAccountName is the ServiceAccount of the run's pods.
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// PodTemplate is Tekton's pod template.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	PodTemplate *pod.Template `json:"podTemplate,omitempty"`
	// Timeout is the CustomRun's timeout, such as 6h.
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// Labels are put on the run.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are put on the run.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Artifacts makes artifacts of a KFPPipeline's inner tasks results of the run.
	Artifacts []ExportedArtifact `json:"artifacts,omitempty"`
}

// ExportedArtifact is a result whose value is an artifact's URI.
type ExportedArtifact struct {
	// Name is the result's name.
	Name string `json:"name"`
	// Path is TASK:ARTIFACT, perhaps with an index and a filter on the metadata, as in Pusher:pushed_model:0[pushed == 1].
	// The result is left out if the task was skipped, or the filter does not match.
	Path string `json:"path"`
}

// DefinitionRef names a Graph or a KFPPipeline.
type DefinitionRef struct {
	// Kind is Graph or KFPPipeline.
	Kind string `json:"kind"`
	// Name is the object's name.
	Name string `json:"name"`
	// Version pins one of a KFPPipeline's versions.
	Version string `json:"version,omitempty"`
}

// RunParam has one of a value, an expression and a source.
type RunParam struct {
	// Name is the param's name.
	Name string `json:"name"`
	// Value is a string, a list or an object. It may have references such as $(context.trigger.scheduledDate).
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Value *v1beta1.ParamValue `json:"value,omitempty"`
	// CEL computes the value from the variable trigger.
	CEL string `json:"cel,omitempty"`
	// ValueFrom takes an output of a RunConfiguration's latest successful run. It is not a trigger.
	ValueFrom *OutputRef `json:"valueFrom,omitempty"`
}

// OutputRef names a result of a RunConfiguration's latest successful run.
type OutputRef struct {
	// RunConfiguration is a name in the same namespace.
	RunConfiguration string `json:"runConfiguration"`
	// Output is the result's name.
	Output string `json:"output"`
	// Optional leaves the param out while there is no such output. Otherwise runs wait for it.
	Optional bool `json:"optional,omitempty"`
}

// Triggers start runs.
type Triggers struct {
	// Schedules start a run at set times.
	Schedules []Schedule `json:"schedules,omitempty"`
	// OnChange starts a run when the definition's content changes (pipeline) or spec.run does (runSpec), and once at first.
	OnChange []ChangeTrigger `json:"onChange,omitempty"`
	// RunConfigurations starts a run when one of these, in the same namespace, has a new success.
	RunConfigurations []string `json:"runConfigurations,omitempty"`
}

// ChangeTrigger is something whose change starts a run.
type ChangeTrigger string

// The values of ChangeTrigger.
const (
	OnChangePipeline ChangeTrigger = "pipeline"
	OnChangeRunSpec  ChangeTrigger = "runSpec"
)

// Schedule is a set of times.
type Schedule struct {
	// Cron has five fields, or six with seconds first, or is a name such as @daily.
	Cron string `json:"cron"`
	// TimeZone is an IANA name, such as Europe/London. The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`
	// StartTime is the earliest time that counts.
	StartTime *metav1.Time `json:"startTime,omitempty"`
	// EndTime is the latest time that counts.
	EndTime *metav1.Time `json:"endTime,omitempty"`
}

// RunConfigurationStatus is what has been started, and how it ended.
type RunConfigurationStatus struct {
	// ObservedGeneration is the generation that this status reflects.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions contains Ready, whose reason says what runs are waiting for.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Triggers contains what each trigger last started a run for.
	// +optional
	Triggers SeenTriggers `json:"triggers,omitzero"`
	// LastScheduleTime is the latest scheduled time that started a run.
	LastScheduleTime *metav1.Time `json:"lastScheduleTime,omitempty"`
	// NextScheduleTime is the next scheduled time.
	NextScheduleTime *metav1.Time `json:"nextScheduleTime,omitempty"`
	// RunCount is the number of the newest run. The first is 1.
	RunCount int64 `json:"runCount,omitempty"`
	// Starting is a run that has been decided on, until it is known to exist.
	Starting *StartingRun `json:"starting,omitempty"`
	// Active are the runs that have not been seen to end.
	Active []RunRef `json:"active,omitempty"`
	// LatestFinished is the newest run that has ended, in any way.
	LatestFinished *FinishedRun `json:"latestFinished,omitempty"`
	// LatestSucceeded is the newest run that has succeeded. It outlives the run.
	LatestSucceeded *SucceededRun `json:"latestSucceeded,omitempty"`
	// SucceededTimes are the scheduled times that a backfill leaves out.
	SucceededTimes *SucceededTimes `json:"succeededTimes,omitempty"`
	// Requests has the progress of each request in the annotations.
	Requests []RequestStatus `json:"requests,omitempty"`
	// UnmergedCount counts the successes of unmerged runs.
	UnmergedCount int64 `json:"unmergedCount,omitempty"`
	// UnmergedSuccesses are those of them for which a RunConfiguration that follows this one has yet to start a run.
	UnmergedSuccesses []UnmergedSuccess `json:"unmergedSuccesses,omitempty"`
}

// SucceededTimes are the scheduled times for which a run has succeeded.
type SucceededTimes struct {
	// Schedules is a hash of the cron expressions and time zones. The ranges count only while those are the same.
	Schedules string `json:"schedules"`
	// Ranges are the newest 100 unbroken series.
	Ranges []TimeRange `json:"ranges"`
}

// TimeRange includes both of its ends.
type TimeRange struct {
	// From is the first time.
	From metav1.Time `json:"from"`
	// To is the last time.
	To metav1.Time `json:"to"`
}

// UnmergedSuccess is a run that has succeeded.
type UnmergedSuccess struct {
	RunRef `json:",inline"`
	// Sequence is its place among the unmerged successes, from 1.
	Sequence int64 `json:"sequence"`
}

// SeenTriggers contains what each trigger last started a run for.
type SeenTriggers struct {
	// Pipeline is the definition's version.
	Pipeline string `json:"pipeline,omitempty"`
	// RunSpec is the version of spec.run.
	RunSpec string `json:"runSpec,omitempty"`
	// RunConfigurations contains the UID of each one's successful run.
	RunConfigurations map[string]types.UID `json:"runConfigurations,omitempty"`
	// UnmergedCounts contains the sequence of each one's last unmerged success.
	UnmergedCounts map[string]int64 `json:"unmergedCounts,omitempty"`
	// Schedules contains, by a hash of each schedule, the time up to which it has been handled.
	Schedules map[string]metav1.Time `json:"schedules,omitempty"`
}

// RunRef identifies one run of a RunConfiguration.
type RunRef struct {
	// Name is the CustomRun's name.
	Name string `json:"name"`
	// UID is the CustomRun's UID, once it has one.
	UID types.UID `json:"uid,omitempty"`
	// Number orders the runs by their start.
	Number   int64 `json:"number"`
	RunTimes `json:",inline"`
	// Request is the ID of the request that it answers, if any.
	Request string `json:"request,omitempty"`
	// Unmerged is set if its success starts a run of each RunConfiguration that follows this one, even if there is a newer
	// success. That goes for a backfill, a resume, catchUp: all, and the runs that follow those.
	Unmerged bool `json:"unmerged,omitempty"`
}

// RunTimes are in RFC 3339, with the offset of the schedule's time zone. A resume keeps them.
type RunTimes struct {
	// TriggerTime is when the run, or the one that it follows, was decided on.
	TriggerTime string `json:"triggerTime,omitempty"`
	// ScheduledTime is the time that the run is for, if a schedule started it or the run that it follows.
	ScheduledTime string `json:"scheduledTime,omitempty"`
	// PreviousScheduledTime is the schedule's time before that.
	PreviousScheduledTime string `json:"previousScheduledTime,omitempty"`
}

// StartingRun is all that is needed to create a run, whatever is edited meanwhile.
type StartingRun struct {
	RunRef `json:",inline"`
	// Run is spec.run, with every param's value and the trigger's labels filled in.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Run RunTemplate `json:"run"`
}

// FinishedRun says how a run ended.
type FinishedRun struct {
	RunRef `json:",inline"`
	// Reason is the run's own, or Deleted, or Refused if it could not be created.
	Reason string `json:"reason"`
	// Message is the start of the run's message.
	Message string `json:"message,omitempty"`
}

// SucceededRun contains what other runs take from a run.
type SucceededRun struct {
	RunRef `json:",inline"`
	// CompletionTime is when it ended.
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
	// Outputs are its results.
	Outputs map[string]string `json:"outputs,omitempty"`
	// Omitted names the results that were too large to copy.
	Omitted []string `json:"omitted,omitempty"`
	// ArtifactVolume is the PersistentVolumeClaim, with any subPath, that was bound to its workspace named artifacts.
	ArtifactVolume string `json:"artifactVolume,omitempty"`
}
