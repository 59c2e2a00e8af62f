package child

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/core/plan"
)

// Kind makes the API calls for one kind of child. It knows where those children are, so its callers need not.
type Kind interface {
	// Create creates a child with Weft's finalizer. The API server refuses it once its own clock has passed createBy.
	Create(ctx context.Context, object plan.Object, createBy time.Time) (Status, error)
	// Get reads from the API server, and Cached from the informer.
	Get(ctx context.Context, key Key) (Status, error)
	Cached(key Key) (Status, bool)
	// OwnedBy lists a run's children, or a PipelineRun's tasks, from the informer. It needs the owner's namespace, because
	// an object in any other namespace can name the same UID.
	OwnedBy(namespace string, owner types.UID) []Status
	// Drain stops a PipelineRun gracefully, so that it starts only its finally tasks. It does nothing to any other kind.
	Drain(ctx context.Context, key Key) error
	// Label succeeds for a child that is gone.
	Label(ctx context.Context, key Key, labels map[string]string) error
	// Cancel succeeds for a child that has finished or is gone.
	Cancel(ctx context.Context, key Key) error
	Delete(ctx context.Context, child Status) error
	// StopOrphan stops a child whose run has ended, or can no longer follow it.
	// It returns whether the run should wait for the child to finish.
	StopOrphan(ctx context.Context, child Status) (wait bool, err error)
	// RemoveFinalizer succeeds for a child that has none, or is gone.
	RemoveFinalizer(ctx context.Context, child Status) error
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
