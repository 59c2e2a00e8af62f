package tracker

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/kube"
	"weft.dev/weft/internal/run/child"
)

// How long to wait after one deletion before another. A ResourceQuota takes a moment to count a deletion, and Tekton tries
// a pod again, and updates its message, only once a minute.
const quotaRecountedIn, podRetriedIn = 5 * time.Second, 70 * time.Second

// freeQuota deletes finished children of the run if they count against the quota that a message says is full.
// The journal has their outcomes, and nobody else would delete them while the run waits.
func (t *Tracker) freeQuota(ctx context.Context, e *entry, message string) (pruned bool) {
	wait := quotaRecountedIn
	if e.Phase == Running {
		wait = podRetriedIn
	}
	// While a Create is in flight a deleted child keeps its finalizer, so deleting more would free nothing.
	if now := t.Clock.Now(); now.Before(e.prunedAt.Add(wait)) || now.Before(t.createsInFlightUntil) {
		return false
	}
	for _, resource := range kube.ExceededResources(message) {
		pruned = t.pruneFor(ctx, resource)
		if pruned {
			e.prunedAt = t.Clock.Now()
			break
		}
	}
	return pruned
}

func (t *Tracker) pruneFor(ctx context.Context, resource string) bool {
	ofKind := func(kinds ...string) func(child.Ref) bool {
		return func(finished child.Ref) bool { return slices.Contains(kinds, finished.Kind) }
	}
	switch {
	case resource == "count/taskruns.tekton.dev", resource == "count/pods":
		return t.collector.pruneOldest(ofKind(children.TaskRun, children.PipelineRun, children.CustomRun))
	case resource == "count/pipelineruns.tekton.dev":
		return t.collector.pruneOldest(ofKind(children.PipelineRun))
	case resource == "count/customruns.tekton.dev":
		return t.collector.pruneOldest(ofKind(children.CustomRun))
	case strings.HasSuffix(resource, "persistentvolumeclaims"), strings.HasSuffix(resource, "requests.storage"):
		return t.pruneUsersOfDeletedClaims(ctx)
	default:
		return false
	}
}

// pruneUsersOfDeletedClaims prunes the children whose ended pods keep a deleted PersistentVolumeClaim in existence, as
// after KFP's deletepvc.
func (t *Tracker) pruneUsersOfDeletedClaims(ctx context.Context) (pruned bool) {
	users, err := t.Core.UsersOfDeletedClaims(ctx, t.namespace, t.run.UID)
	if err != nil {
		logging.FromContext(ctx).Infow("The next refusal looks for deleted claims again", zap.Error(err))
	}
	for t.collector.pruneOldest(func(finished child.Ref) bool { return slices.Contains(users, finished) }) {
		pruned = true
	}
	return pruned
}

// retryOneCreate ends the back-off of one waiting Create, because the end of a child may have freed some quota.
func (t *Tracker) retryOneCreate() {
	if len(t.creates) > 0 && t.creates[0].value.Waiting != "" {
		t.apply(t.creates[0].value, QuotaFreed{})
	}
}
