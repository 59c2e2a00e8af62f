package tracker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/internal/run/podio"
)

// Cluster is all that a Tracker touches outside itself.
type Cluster struct {
	Clock    clock.PassiveClock
	Children map[string]child.Kind
	Core     Core
	Pods     podio.Interface
	// Serial sends a pass's Creates one after another.
	Serial bool
}

// SerialKey sets Serial from a controller's context. A simulation must be repeatable.
type SerialKey struct{}

// Core is the part of child.Core that a run uses.
type Core interface {
	CreateShared(ctx context.Context, object plan.Object) error
	AddRunFinalizer(ctx context.Context, namespace string, run child.Owner) error
	AddRunMetadata(ctx context.Context, namespace string, run child.Owner, added plan.RunMetadata) error
	Explain(ctx context.Context, namespace string, pod child.FailedPod, outcome plan.Outcome) (explained plan.Outcome, settled bool, err error)
	WhyPending(ctx context.Context, namespace, pod string) (string, error)
	ServiceAddress(ctx context.Context, namespace, pod string) (string, error)
	HasEnded(ctx context.Context, namespace string, container child.Container) bool
	LivePods(ctx context.Context, namespace string, run types.UID) ([]child.Pod, error)
	StopLeftoverPod(ctx context.Context, pod child.Pod, now time.Time) error
	LiveTask(ctx context.Context, namespace, selector string) (string, error)
	CountUnfinished(ctx context.Context, namespace string, run types.UID) (int, error)
	DeletedClaim(ctx context.Context, namespace string, claims []string) (string, error)
	UsersOfDeletedClaims(ctx context.Context, namespace string, run types.UID) ([]child.Ref, error)
}

// Owned lists what a run or a PipelineRun owns, from the informers, oldest first.
func (c *Cluster) Owned(namespace string, owner types.UID) []child.Status {
	var owned []child.Status
	for _, kind := range c.Children {
		owned = append(owned, kind.OwnedBy(namespace, owner)...)
	}
	slices.SortFunc(owned, olderFirst)
	return owned
}

func olderFirst(a, b child.Status) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}
