// Package child creates, observes and cancels each kind of object that a plan can run. Kind is the interface that they
// share, and Status what they report.
package child

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// Status is all that Weft needs to know of a child.
type Status struct {
	Kind    string
	Name    string
	UID     types.UID
	Created time.Time
	// RunNamespace is the namespace of the child's run. The object is there too, unless the child is remote.
	RunNamespace string
	// Owner is the CustomRun that controls the child, if one does.
	Owner Owner
	// Run is the name in the child's label, which outlasts the owner reference when the run is deleted with --cascade=orphan.
	Run string
	Remote
	// Inner is set, in place of Owner, for a task inside a PipelineRun that a run created.
	Inner InnerTask
	// Tasks is set for a PipelineRun. It lists the tasks that a when expression skipped and, once it has finished, those
	// that started.
	Tasks []plan.Task

	// Outcome has a State once the child has finished.
	Outcome plan.Outcome
	// PodsMayLive is set where Tekton finishes a child before its pods have stopped.
	PodsMayLive bool
	// FailedPod is the pod of a failed TaskRun, if that may know more of the cause than Tekton says.
	FailedPod FailedPod
	Steps     Steps
	// Sidecars names the containers of an unfinished TaskRun's sidecars. EndedSidecar says which has ended, if one has.
	Sidecars     []string
	EndedSidecar string
	// DeclaredResults names the results of a failed TaskRun.
	DeclaredResults []string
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
	// Cluster is the name of that cluster.
	Cluster string
	// Instance is the UID of the TaskRun or PipelineRun on that cluster, once it exists.
	Instance string
	// Failing is a failure that may pass, since the cluster's agent keeps trying. It becomes the outcome if it lasts for
	// remote-grace.
	Failing plan.Outcome
	// Progress is how far a whole run of Weft's has come there. Stopping is set once that has confirmed a stop.
	Progress string
	Stopping bool
}

// InnerTask identifies a task inside a PipelineRun that a run created.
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

// Key locates a child, wherever it runs. Only its Kind knows which object that means.
type Key struct {
	RunNamespace string
	// Cluster is empty for a child on this cluster.
	Cluster string
	Name    string
}

// Key returns the child's Key.
func (s Status) Key() Key { return Key{RunNamespace: s.RunNamespace, Cluster: s.Cluster, Name: s.Name} }

// ObjectMeta returns as much of the child's metadata as the removal of a finalizer needs.
func (s Status) ObjectMeta() *metav1.ObjectMeta {
	return &metav1.ObjectMeta{Name: s.Name, UID: s.UID, Finalizers: s.Finalizers}
}

// Done reports whether the child has finished.
func (s Status) Done() bool { return s.Outcome.State != "" }

// HasFinalizer reports whether Weft's finalizer keeps the child from vanishing.
func (s Status) HasFinalizer() bool { return slices.Contains(s.Finalizers, weft.ChildFinalizer) }
