// Package child creates, observes and cancels each kind of object that a plan can run.
package child

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/plan"
)

// Status is all that Weft needs to know of a child.
type Status struct {
	Kind    string
	Name    string
	UID     types.UID
	Created time.Time
	// Owner is the CustomRun that controls the child, if one does.
	Owner Owner
	Away
	// Within is set, in place of Owner, for a task of a PipelineRun that is beneath a run.
	Within Within
	// Tasks are a PipelineRun's own: those that a when skipped and, once it has finished, those that began.
	Tasks []plan.Task

	// Outcome has a State once the child has finished.
	Outcome plan.Outcome
	// PodsMayLive is set where Tekton finishes a child before its pods have stopped.
	PodsMayLive bool
	// Stopping names the pod that Tekton then stops, if the child is a TaskRun and Tekton knows of one.
	Stopping string
	// Suspect names the pod of a failed step, which may know more of the cause than Tekton says.
	Suspect string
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

// Away is set for a child on another cluster.
type Away struct {
	// Place is that cluster, and Home the namespace of the child's run.
	Place, Home string
	// Instance identifies the run that was made there, once there is one.
	Instance string
	// Failing is a failure that the cluster's agent will try to mend. It becomes the outcome if it lasts for remote-grace.
	Failing plan.Outcome
}

// Within places a grandchild.
type Within struct {
	Run, PipelineRun, Task string
}

// Done reports whether the child has finished.
func (s Status) Done() bool { return s.Outcome.State != "" }

// Kind is what the runner does with the children of one kind.
type Kind interface {
	Create(ctx context.Context, object plan.Object) (Status, error)
	// Get reads from the API server, and Cached from the informer.
	Get(ctx context.Context, namespace, name string) (Status, error)
	Cached(namespace, name string) (Status, bool)
	// OwnedBy lists a run's children, or a PipelineRun's tasks, from the informer.
	// The namespace is the owner's: an object in any other can name that UID too.
	OwnedBy(namespace string, owner types.UID) []Status
	// Label succeeds for a child that is gone.
	Label(ctx context.Context, namespace, name string, labels map[string]string) error
	// Cancel succeeds for a child that has finished or is gone.
	Cancel(ctx context.Context, namespace, name string) error
	Delete(ctx context.Context, namespace string, child Status) error
}

// Watched is a Kind with an informer.
type Watched interface {
	Kind
	Informer() cache.SharedIndexInformer
	// StatusOf reads one of the informer's objects.
	StatusOf(object any) Status
}
