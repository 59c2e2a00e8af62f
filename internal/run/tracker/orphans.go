package tracker

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/run/child"
)

// StopOrphans stops the children of a run that has no Tracker, and returns how many of them are worth waiting for.
// Even a finished run can have an orphan, if a Create that timed out was stored after all.
func (c *Cluster) StopOrphans(ctx context.Context, orphans []child.Status) (running int, err error) {
	for _, orphan := range orphans {
		wait, stopErr := c.Children[orphan.Kind].StopOrphan(ctx, orphan)
		err = errors.Join(err, stopErr)
		if wait {
			running++
		}
	}
	return running, err
}

// DeleteUnresponsive deletes the orphans that have not ended within their grace period after a cancel.
func (c *Cluster) DeleteUnresponsive(ctx context.Context, orphans []child.Status, sinceCancel time.Duration, aborted bool) (err error) {
	for _, orphan := range orphans {
		if grace := cancelGraceOf(orphan, aborted); grace > 0 && sinceCancel >= grace && !orphan.Done() && !orphan.Deleted {
			err = errors.Join(err, c.Children[orphan.Kind].Delete(ctx, orphan))
		}
	}
	return err
}

// PollAbandoned checks on the children that the run gave up waiting for (see GaveUp). They keep their locks while
// they exist. It returns an event for each that is gone, and when to poll again, which is zero if there are none.
func (t *Tracker) PollAbandoned(ctx context.Context, children []engine.Abandoned) (events []engine.Event, again time.Time) {
	const interval = time.Second
	for _, abandoned := range children {
		again = t.Clock.Now().Add(interval)
		kind, key := t.Children[abandoned.Kind], t.keyOf(abandoned.Cluster, abandoned.Child)
		// The cache can show that a child exists, but only the API server can show that it does not.
		if _, cached := kind.Cached(key); cached {
			continue
		}
		if _, err := kind.Get(ctx, key); apierrors.IsNotFound(err) {
			events = append(events, engine.Gone{Child: abandoned.Child})
		}
	}
	return events, again
}
