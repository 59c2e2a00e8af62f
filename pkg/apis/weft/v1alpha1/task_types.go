package v1alpha1

import (
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// GraphTask is one node of a graph. It has exactly one body: taskRef, taskSpec,
// pipelineRef, pipelineSpec, graphRef, graphSpec, graphFrom, wait, approval, resource or http.
type GraphTask struct {
	// Name is unique in the graph, and a DNS label.
	Name string `json:"name"`
	// DisplayName is a name for user interfaces.
	DisplayName string `json:"displayName,omitempty"`
	// Description says what the task is for.
	Description string `json:"description,omitempty"`

	// TaskRef runs a Task as a TaskRun or, with apiVersion and kind, a custom task as a CustomRun.
	TaskRef *tektonv1.TaskRef `json:"taskRef,omitempty"`
	// TaskSpec is an embedded Task or custom task, as in a Pipeline. It sees the graph's params and workspaces.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	TaskSpec *tektonv1.EmbeddedTask `json:"taskSpec,omitempty"`
	// PipelineRef runs a Pipeline as a PipelineRun of its own.
	PipelineRef *tektonv1.PipelineRef `json:"pipelineRef,omitempty"`
	// PipelineSpec runs an embedded Pipeline as a PipelineRun of its own.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	PipelineSpec *tektonv1.PipelineSpec `json:"pipelineSpec,omitempty"`
	// GraphRef expands a Graph or a Pipeline in place, in the same run. It may be recursive behind a when.
	GraphRef *GraphRef `json:"graphRef,omitempty"`
	// GraphSpec is an embedded graph, with the fields of a Graph's spec. It sees the outer params and workspaces.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	GraphSpec *GraphSpec `json:"graphSpec,omitempty"`
	// GraphFrom runs a graph that an earlier task computed.
	GraphFrom *GraphFrom `json:"graphFrom,omitempty"`
	// Wait lets time pass, with no pod.
	Wait *Wait `json:"wait,omitempty"`
	// Approval waits for a person, with no pod. Its results are approver and comment.
	Approval *ApprovalGate `json:"approval,omitempty"`
	// Resource creates, changes, deletes or waits for a Kubernetes object.
	Resource *ResourceTask `json:"resource,omitempty"`
	// HTTP sends one request.
	HTTP *HTTPTask `json:"http,omitempty"`
	// Service keeps the Task running for the tasks that depend on it. They start once its sidecars are ready and its last
	// step has begun, and it is stopped when they have ended. Its result ip is its pod's address.
	Service bool `json:"service,omitempty"`

	// Params are the values passed to the body.
	Params []Param `json:"params,omitempty"`
	// Workspaces passes the graph's workspaces to the body.
	Workspaces []tektonv1.WorkspacePipelineTaskBinding `json:"workspaces,omitempty"`
	// Inputs are files to put in the Task's workspaces: other tasks' outputs, values, or downloads.
	Inputs []Input `json:"inputs,omitempty"`
	// Outputs are files to take from the Task's workspaces. Each is a result, which another task's inputs can name.
	Outputs []Output `json:"outputs,omitempty"`
	// LargeResults names results that may be larger than Tekton's 4 KiB, up to max-value-bytes together.
	LargeResults []string `json:"largeResults,omitempty"`
	// Stdout makes results of what steps print.
	Stdout []StdoutResult `json:"stdout,omitempty"`

	// RunAfter names the tasks that must end first.
	RunAfter []string `json:"runAfter,omitempty"`
	// Join is when the task starts: all (the default) once every dependency has succeeded,
	// any at the first that does, and done once all have ended, however, even while the graph drains.
	Join Join `json:"join,omitempty"`
	// When skips the task unless every entry is true. An entry that uses item or index skips single iterations.
	When tektonv1.WhenExpressions `json:"when,omitempty"`

	// ForEach runs the body once for each item, in order. Use the item as $(item) or $(item.FIELD),
	// and its position, from 0, as $(index), in the task's own fields but not inside its steps.
	// $(tasks.NAME.results.RESULT[*]) then lists the results in item order. No items is a success.
	ForEach *ForEach `json:"forEach,omitempty"`
	// Matrix runs the body once for each combination, as in a Pipeline. The item is the combination.
	Matrix *tektonv1.Matrix `json:"matrix,omitempty"`
	// Parallelism is the most iterations open at once or, on a nested graph, the most children. 0 is unlimited.
	Parallelism *int `json:"parallelism,omitempty"`
	// Workers runs the task, its iterations and all inside it in at most this many pods, each of which takes one
	// after another. They then share a container. 0 gives each a pod of its own, whatever the graph says.
	// +kubebuilder:validation:Minimum=0
	Workers *int `json:"workers,omitempty"`
	// Tolerate is how many iterations may fail without failing the task, such as 3 or 10%.
	Tolerate *intstr.IntOrString `json:"tolerate,omitempty"`
	// StopWhen is CEL over a succeeded iteration's item, index and results.
	// True cancels the other iterations, and the task succeeds.
	StopWhen string `json:"stopWhen,omitempty"`

	// Retries is how many times a failure is tried again, each time as a new child. It counts for each iteration.
	Retries int `json:"retries,omitempty"`
	// RetryPolicy says which failures are retried, and after how long.
	RetryPolicy *RetryPolicy `json:"retryPolicy,omitempty"`
	// Repeat runs the body again after each success, until a condition is true.
	Repeat *Repeat `json:"repeat,omitempty"`
	// Timeout bounds each attempt, such as 10m. Time spent waiting for a slot does not count.
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// OnError, if continue, lets the graph go on and succeed although this task failed. If handled, the graph goes on
	// without the task's ordinary dependents, and succeeds if a dependent with join any or done does.
	OnError tektonv1.PipelineTaskOnErrorType `json:"onError,omitempty"`
	// OnFailure replaces the graph's onFailure for this task and for what is inside it.
	OnFailure OnFailure `json:"onFailure,omitempty"`
	// Interruptible, if false, makes a newer run under cancelOlder wait for this task once it has begun.
	Interruptible *bool `json:"interruptible,omitempty"`
	// Bounds gives timeout, retries, parallelism or workers a value from a param, a result or the item.
	Bounds *Bounds `json:"bounds,omitempty"`

	// ServiceAccountName replaces the run's ServiceAccount for this task.
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// PodTemplate is Tekton's pod template. It is merged over the graph's.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	PodTemplate *pod.Template `json:"podTemplate,omitempty"`
	// ComputeResources are the requests and limits of the task's TaskRun.
	ComputeResources *ComputeResources `json:"computeResources,omitempty"`

	// Locks takes a slot of each named Semaphore for each attempt, first come, first served.
	Locks []Lock `json:"locks,omitempty"`
	// Cache reuses a success of the same Task or nested graph with the same inputs, from any run of the namespace.
	Cache *Cache `json:"cache,omitempty"`
	// Reuse, if never, runs this task and all inside it again when a run is resumed or a graph around it is retried.
	Reuse string `json:"reuse,omitempty"`

	// Cluster runs the task's TaskRun or PipelineRun on another cluster, through Open Cluster Management.
	// A Graph or KFPPipeline custom task goes there whole. On a nested graph it applies to each task inside that has no cluster of its own.
	Cluster *Cluster `json:"cluster,omitempty"`
}

// OnErrorHandled is the value of onError that Weft adds to Tekton's.
const OnErrorHandled tektonv1.PipelineTaskOnErrorType = "handled"

// Bounds are a task's fields of the same names, as text with references.
type Bounds struct {
	// Timeout gives a duration, such as $(params.minutes)m.
	Timeout string `json:"timeout,omitempty"`
	// Retries gives a whole number.
	Retries string `json:"retries,omitempty"`
	// Parallelism gives a whole number.
	Parallelism string `json:"parallelism,omitempty"`
	// Workers gives a whole number.
	Workers string `json:"workers,omitempty"`
}

// Cluster is where a task runs. Set name or placement; either may contain references.
type Cluster struct {
	// Name is the name of a managed cluster.
	Name string `json:"name,omitempty"`
	// Placement names a Placement in the run's namespace. Each attempt takes the least loaded of its clusters.
	Placement string `json:"placement,omitempty"`
}

// ReuseNever is the one value of a task's reuse.
const ReuseNever = "never"

// Lock names a Semaphore in the run's namespace.
type Lock struct {
	// Name is the Semaphore's name, and may contain references. If it does not exist, the task waits for it, unless there is a limit.
	Name string `json:"name"`
	// Limit creates the Semaphore with this many slots if it does not exist. That one is deleted once it is unused.
	Limit *int `json:"limit,omitempty"`
}

// Cache says how a task's successes are shared.
type Cache struct {
	// TTL is how long a success can be reused, such as 12h. The default is 168h.
	TTL *metav1.Duration `json:"ttl,omitempty"`
	// Key is text, usually with references, that must also match. Use it for what the task reads but is not passed. With a key,
	// the task's images, and the files on the PersistentVolumeClaims that it only reads, are taken to be unchanged.
	Key string `json:"key,omitempty"`
	// IgnoreWorkspaces reuses a success even with a different PersistentVolumeClaim. Use it for a task whose only output is its
	// results.
	IgnoreWorkspaces bool `json:"ignoreWorkspaces,omitempty"`
}

// Param is a value passed to a task. Set value or cel.
type Param struct {
	// Name is the name that the body knows it by.
	Name string `json:"name"`
	// Value is a string, an array or an object, and may contain $(…) references.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Value *tektonv1.ParamValue `json:"value,omitempty"`
	// CEL computes the value from params, tasks, item and index.
	// A list of strings becomes an array, and any other non-string JSON text.
	CEL string `json:"cel,omitempty"`
	// Default is passed if a result that the value needs is missing. Without it, a finally task is skipped then.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Default *tektonv1.ParamValue `json:"default,omitempty"`
}

// Join is when a task with several dependencies starts.
type Join string

// The values of Join.
const (
	JoinAll  Join = "all"
	JoinAny  Join = "any"
	JoinDone Join = "done"
)

// ForEach is where a loop's items come from. Set one of items, cel, range and placement.
type ForEach struct {
	// Items is a list, a reference to an array, or text that contains a JSON array of anything.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Items *runtime.RawExtension `json:"items,omitempty"`
	// CEL computes the list from params and tasks.
	CEL string `json:"cel,omitempty"`
	// Range counts through whole numbers.
	Range *Range `json:"range,omitempty"`
	// Placement names a Placement in the run's namespace, whose clusters' names are the items.
	// Each iteration runs on its cluster, unless the task has a cluster of its own.
	Placement string `json:"placement,omitempty"`
	// Key names each iteration in paths and in iterations, such as $(item.name).
	// The default is the item. Repeats are numbered.
	Key string `json:"key,omitempty"`
}

// Range is the whole numbers from one to another. Each field may be a reference.
type Range struct {
	// From is the first number. The default is 1.
	From *intstr.IntOrString `json:"from,omitempty"`
	// To is the last number, and is included.
	To *intstr.IntOrString `json:"to"`
	// Step is added each time, and may be negative. The default is 1.
	Step *intstr.IntOrString `json:"step,omitempty"`
}

// GraphRef names a definition.
type GraphRef struct {
	// Name is the name of the Graph or Pipeline, or NAMESPACE/NAME for a Graph of one of the operator's library-namespaces.
	Name string `json:"name"`
	// Kind is Graph (the default) or Pipeline.
	Kind string `json:"kind,omitempty"`
}

// GraphFrom is a graph computed at run time. It is checked whole before any of it starts, sees only
// the params and workspaces passed to it, and may contain no steps, resolvers, ServiceAccounts or pod settings.
type GraphFrom struct {
	// Value gives the graph's spec as JSON or YAML, such as $(tasks.plan.results.graph). An empty one succeeds.
	Value string `json:"value"`
	// AllowTasks are the Tasks that it may name, as globs such as build-*.
	AllowTasks []string `json:"allowTasks"`
}

// Wait is a pause. Set duration or until; either may be a reference.
type Wait struct {
	// Duration is how long to wait, such as 90s or 2h.
	Duration string `json:"duration,omitempty"`
	// Until is when to stop waiting, such as 2030-01-31T09:00:00Z.
	Until string `json:"until,omitempty"`
}

// ApprovalGate says who may approve. With no users and no groups, anyone who may create an Approval can.
type ApprovalGate struct {
	// Message tells the approver what is asked.
	Message string `json:"message,omitempty"`
	// Users are user names, as the API server knows them.
	Users []string `json:"users,omitempty"`
	// Groups are groups, any member of which may approve.
	Groups []string `json:"groups,omitempty"`
	// Params are what the approver fills in. Each is a result of the task.
	Params tektonv1.ParamSpecs `json:"params,omitempty"`
}

// RetryPolicy shapes a task's retries.
type RetryPolicy struct {
	// Backoff is the wait before the first retry, such as 30s. The default is none.
	Backoff *metav1.Duration `json:"backoff,omitempty"`
	// Factor multiplies the wait at each further retry. The default is 2.
	Factor *float64 `json:"factor,omitempty"`
	// MaxBackoff caps the wait.
	MaxBackoff *metav1.Duration `json:"maxBackoff,omitempty"`
	// MaxDuration is how long after the first attempt's start a retry may still start.
	MaxDuration *metav1.Duration `json:"maxDuration,omitempty"`
	// When is CEL that must be true for a retry, over reason (Failed, OOMKilled, Evicted, TimedOut, ChildLost),
	// exitCode (-1 if none), attempt (from 0) and results.
	When string `json:"when,omitempty"`
	// ComputeResources has one entry for each retry. The last repeats.
	ComputeResources []ComputeResources `json:"computeResources,omitempty"`
}

// Repeat runs a task again until a condition is true.
type Repeat struct {
	// Until is CEL over the last run's results. True ends the task.
	Until string `json:"until"`
	// Interval is the wait between runs. The default is 10s.
	Interval *metav1.Duration `json:"interval,omitempty"`
	// Limit is the most runs, after which the task fails. The default is 100.
	Limit *int `json:"limit,omitempty"`
}

// ComputeResources are Kubernetes requests and limits, whose values may be references.
type ComputeResources struct {
	// Requests are the amounts reserved, such as memory: 1Gi.
	Requests map[corev1.ResourceName]Amount `json:"requests,omitempty"`
	// Limits are the amounts that may not be exceeded.
	Limits map[corev1.ResourceName]Amount `json:"limits,omitempty"`
}

// Amount is a quantity such as 0.5 or 1Gi, or a reference that gives one.
//
// +kubebuilder:validation:Type=""
// +kubebuilder:pruning:PreserveUnknownFields
type Amount string

// UnmarshalJSON takes a number as well as a string, as Kubernetes does for a quantity.
func (a *Amount) UnmarshalJSON(data []byte) error {
	var value tektonv1.ParamValue
	err := value.UnmarshalJSON(data)
	*a = Amount(value.StringVal)
	return err
}
