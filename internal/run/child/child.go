// Package child creates, observes and cancels each kind of object that a plan can run.
package child

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// Status is all that Weft needs to know of a child.
type Status struct {
	Kind    string
	Name    string
	UID     types.UID
	Created time.Time
	// Owner is the CustomRun that controls the child, if one does.
	Owner Owner
	// Run is the name in the child's label, which outlasts the owner reference when the run is deleted with --cascade=orphan.
	Run string
	Remote
	// Inner is set, in place of Owner, for a task of a PipelineRun that is beneath a run.
	Inner InnerTask
	// Tasks are a PipelineRun's own: those that a when skipped and, once it has finished, those that began.
	Tasks []plan.Task

	// Outcome has a State once the child has finished.
	Outcome plan.Outcome
	// PodsMayLive is set where Tekton finishes a child before its pods have stopped.
	PodsMayLive bool
	// FailedPod is the pod of a failed TaskRun, if that may know more of the cause than Tekton says.
	FailedPod FailedPod
	// Pending says why the work of an unfinished child has not started, as when its pod cannot be scheduled.
	Pending string
	// PendingPod names that pod, if it exists.
	PendingPod string
	// Timeout is the child's own, if it has one, and Started when Tekton began to count it.
	Timeout time.Duration
	Started time.Time
	// Finalizers are all of the object's, in their order.
	Finalizers []string
	// Deleted is set from the moment that deletion begins.
	Deleted bool
	// Cancelling is set once the child has been told to stop.
	Cancelling bool
	// Unserved is set for a custom task that no controller has picked up.
	Unserved bool
	// TTL, if set, is how long the child is kept after its run has finished.
	TTL *time.Duration
	// TTLOnSuccess and TTLOnFailure replace it for a run that ends so.
	TTLOnSuccess, TTLOnFailure *time.Duration
}

// Owner identifies a CustomRun in the child's namespace.
type Owner struct {
	Name string
	UID  types.UID
}

// Remote is set for a child on another cluster.
type Remote struct {
	// Cluster is that cluster, and RunNamespace the namespace of the child's run.
	Cluster, RunNamespace string
	// Instance identifies the run that was made there, once there is one.
	Instance string
	// Failing is a failure that the cluster's agent will try to mend. It becomes the outcome if it lasts for remote-grace.
	Failing plan.Outcome
}

// InnerTask places a grandchild.
type InnerTask struct {
	Run, PipelineRun, Task string
}

// Describe puts the task's name before a message about it.
func (w InnerTask) Describe(message string) string {
	if w.Task == "" {
		return message
	}
	return fmt.Sprintf("task %q: %s", w.Task, message)
}

// Done reports whether the child has finished.
func (s Status) Done() bool { return s.Outcome.State != "" }

// HasFinalizer reports whether Weft's finalizer keeps the child from vanishing.
func (s Status) HasFinalizer() bool { return slices.Contains(s.Finalizers, weft.ChildFinalizer) }

// Kind is what the runner does with the children of one kind.
type Kind interface {
	// Create gives the child Weft's finalizer. The API server refuses it once its own clock has passed createBy.
	Create(ctx context.Context, object plan.Object, createBy time.Time) (Status, error)
	// Get reads from the API server, and Cached from the informer.
	Get(ctx context.Context, namespace, name string) (Status, error)
	Cached(namespace, name string) (Status, bool)
	// OwnedBy lists a run's children, or a PipelineRun's tasks, from the informer.
	// The namespace is the owner's: an object in any other can name that UID too.
	OwnedBy(namespace string, owner types.UID) []Status
	// Drain has a PipelineRun start nothing more but its finally. It does nothing to any other kind.
	Drain(ctx context.Context, namespace, name string) error
	// Label succeeds for a child that is gone.
	Label(ctx context.Context, namespace, name string, labels map[string]string) error
	// Cancel succeeds for a child that has finished or is gone.
	Cancel(ctx context.Context, namespace, name string) error
	Delete(ctx context.Context, namespace string, child Status) error
	// RemoveFinalizer succeeds for a child that has none, or is gone.
	RemoveFinalizer(ctx context.Context, namespace string, child Status) error
	// WithFinalizer lists, from the informer, the children of every run of one name that still have the finalizer.
	WithFinalizer(run types.NamespacedName) []Status
	// RunsWithFinalizers names the runs, present or not, for which WithFinalizer lists any.
	RunsWithFinalizers() []types.NamespacedName
}

// Watched is a Kind with an informer.
type Watched interface {
	Kind
	Informer() cache.SharedIndexInformer
	// StatusOf reads one of the informer's objects.
	StatusOf(object any) Status
}
