// Package weft contains the names that every version of the weft.dev API group shares.
package weft

// GroupName is the API group of Weft's own kinds.
const GroupName = "weft.dev"

// Labels and annotations on the objects that Weft creates.
const (
	// RunLabel is the name of the CustomRun.
	RunLabel = GroupName + "/run"
	// RunUIDLabel is the UID of the CustomRun, on its Journals.
	RunUIDLabel = GroupName + "/run-uid"
	// BeneathLabelPrefix, with a run's UID after it, is a label on all the descendants of that run.
	BeneathLabelPrefix = "beneath." + GroupName + "/"
	// TaskLabel is the name of the task.
	TaskLabel = GroupName + "/task"
	// WorkerLabel is "true" on a TaskRun that is a worker.
	WorkerLabel = GroupName + "/worker"
	// IndexLabel is the position of the innermost iteration, from 0.
	IndexLabel = GroupName + "/index"
	// AttemptLabel is the number of the node's attempt, from 0.
	AttemptLabel = GroupName + "/attempt"
	// ResumeKeyLabel is a hash of a run's resumeKey, on the CustomRun itself.
	ResumeKeyLabel = GroupName + "/resume-key"
	// PathAnnotation is the node's path, such as load[orders]/step.
	PathAnnotation = GroupName + "/path"
	// DepthAnnotation counts a child's ancestor runs, to stop recursion through custom tasks.
	DepthAnnotation = GroupName + "/depth"
	// TTLAnnotation is how long a child is kept after its run has finished, such as 5m0s.
	TTLAnnotation = GroupName + "/ttl"
	// PodTemplateAnnotation passes a pod template, as JSON, to a child CustomRun, which has no field for one.
	PodTemplateAnnotation = GroupName + "/pod-template"
)

// The finalizer and annotation that keep a child from being lost or from running twice.
const (
	// ChildFinalizer keeps a child until its outcome is in the journal.
	ChildFinalizer = GroupName + "/outcome"
	// CreateByAnnotation is the time, in RFC 3339 and by the API server's clock, after which that server refuses to create the child.
	CreateByAnnotation = GroupName + "/create-by"
)

// Annotations that a CustomRun, or its PipelineRun, is created with.
const (
	// ResumeFromAnnotation names the CustomRun or PipelineRun whose successes are reused.
	ResumeFromAnnotation = GroupName + "/resume-from"
	// ResumeIgnoreChangesAnnotation lists the tasks whose successes are reused although their Task was edited.
	ResumeIgnoreChangesAnnotation = GroupName + "/resume-ignore-changes"
	// ResumeRerunAnnotation lists the paths of the nodes that run again although they succeeded.
	ResumeRerunAnnotation = GroupName + "/resume-rerun"
)

// The names that send a whole run to another cluster.
const (
	// ClusterAnnotation names the cluster, on a PipelineRun or on a CustomRun of the kind Pipeline, Graph or KFPPipeline.
	ClusterAnnotation = GroupName + "/cluster"
	// PlacementAnnotation names a Placement instead.
	PlacementAnnotation = GroupName + "/placement"
	// RemoteManager is the spec.managedBy of such a PipelineRun, which the hub's Tekton then leaves alone.
	RemoteManager = GroupName + "/remote"
	// RemoteLabel, with any value, shows such a PipelineRun to Weft, which watches no others.
	RemoteLabel = GroupName + "/remote"
)

// Annotations that control a running CustomRun. Children do not inherit them.
const (
	// PausedAnnotation, when "true", starts nothing. Deadlines continue.
	PausedAnnotation = GroupName + "/paused"
	// ParallelismAnnotation is "20" for the run, "load=20" for a node, or several with commas between.
	ParallelismAnnotation = GroupName + "/parallelism"
	// RetryAnnotation is "ID:PATH,PATH": one more attempt of those failed nodes, once for each ID.
	RetryAnnotation = GroupName + "/retry"
	// AbortAnnotation, when "true", cancels the run, finally included.
	AbortAnnotation = GroupName + "/abort"
)

// Labels and annotations on the runs that a RunConfiguration starts.
const (
	// RunConfigurationLabel is the name of the RunConfiguration.
	RunConfigurationLabel = GroupName + "/run-configuration"
	// TriggerTypeLabel is schedule, onChangePipeline, onChangeRunSpec, runConfiguration, manual or backfill.
	TriggerTypeLabel = GroupName + "/trigger-type"
	// TriggerSourceLabel names the definition or the RunConfiguration that fired the trigger.
	TriggerSourceLabel = GroupName + "/trigger-source"
	// TriggerSourceNamespaceLabel is that object's namespace.
	TriggerSourceNamespaceLabel = GroupName + "/trigger-source-namespace"
	// TriggerCauseAnnotation is the scheduled time, the new version, or the UID of the run that succeeded.
	TriggerCauseAnnotation = GroupName + "/trigger-cause"
	// RunNumberAnnotation counts the RunConfiguration's runs, from 1.
	RunNumberAnnotation = GroupName + "/run-number"
	// TriggerTimeAnnotation is when the run, or the one that it follows or resumes, was decided on.
	TriggerTimeAnnotation = GroupName + "/trigger-time"
	// ScheduledTimeAnnotation is the time that the run is for, in RFC 3339. Any run may be created with it.
	ScheduledTimeAnnotation = GroupName + "/scheduled-time"
	// PreviousScheduledTimeAnnotation is the schedule's time before that.
	PreviousScheduledTimeAnnotation = GroupName + "/previous-scheduled-time"
)

// ExportArtifactsAnnotation has a RunConfiguration's run.artifacts as JSON, on a run of a KFPPipeline.
const ExportArtifactsAnnotation = GroupName + "/export-artifacts"

// Annotations that Weft puts on a finished run. Each counts only if its value is the run's UID.
const (
	// EventSentAnnotation means that the sink has accepted the run's CloudEvent.
	EventSentAnnotation = GroupName + "/event-sent"
	// PodsDeletedAnnotation means that a retention has deleted the run's succeeded pods.
	PodsDeletedAnnotation = GroupName + "/pods-deleted"
)

// RequestAnnotationPrefix and an ID after it make an annotation on a RunConfiguration that asks it for runs.
const RequestAnnotationPrefix = "request." + GroupName + "/"
