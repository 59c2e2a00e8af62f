package podwrites

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"knative.dev/pkg/logging"
)

// errEventsGone means that no further try can learn what happened to pods.
var errEventsGone = errors.New("the events of pods are gone")

// Replay reads what happened to pods since a resourceVersion, which is empty if no earlier watch is on record. A list shows only
// the pods that exist, so without this a Job that came and went while the controller restarted would be unseen. If the API
// server no longer has those events, any pod may have written, and every claim counts as unwatched until now. After an error,
// call it again.
func (w *Watcher) Replay(ctx context.Context, pods corev1client.PodInterface, since string) error {
	w.behind.Store(true)
	changed, err := changedSince(ctx, pods, since)
	switch {
	case errors.Is(err, errEventsGone), apierrors.IsResourceExpired(err), apierrors.IsGone(err):
		logging.FromContext(ctx).Warnw("Pods may have come and gone unseen, so earlier successes that mount a claim are not reused", zap.Error(err))
		w.mutex.Lock()
		w.unwatchedUntil = w.now()
		w.mutex.Unlock()
	case err != nil:
		return fmt.Errorf("replaying the events of pods: %w", err)
	}
	for _, p := range changed {
		w.depart(p)
	}
	w.behind.Store(false)
	return nil
}

// changedSince returns the last state of each pod with a writable claim that has changed since a resourceVersion.
func changedSince(ctx context.Context, pods corev1client.PodInterface, since string) (map[types.UID]*pod, error) {
	// The API server sends the past events at once. On a quiet cluster nothing, not even a bookmark, says that those were all.
	const quiet = time.Second
	if since == "" {
		return nil, fmt.Errorf("%w: no earlier watch is on record", errEventsGone)
	}
	current, err := pods.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, err
	}
	// As after etcd was restored from a backup.
	if order, err := resourceversion.CompareResourceVersion(since, current.ResourceVersion); err != nil || order > 0 {
		return nil, fmt.Errorf("%w: resourceVersion %q is not of this cluster's past", errEventsGone, since)
	}
	events, err := pods.Watch(ctx, metav1.ListOptions{ResourceVersion: since})
	if err != nil {
		return nil, err
	}
	defer events.Stop()
	changed := map[types.UID]*pod{}
	for {
		select {
		case <-time.After(quiet):
			return changed, nil
		case event, open := <-events.ResultChan():
			if !open {
				return nil, errors.New("the watch was cut off")
			}
			if event.Type == watch.Error {
				return nil, apierrors.FromObject(event.Object)
			}
			p := summarize(event.Object.(*corev1.Pod))
			if len(p.mounts) > 0 {
				changed[p.UID] = p
			}
			if order, _ := resourceversion.CompareResourceVersion(p.ResourceVersion, current.ResourceVersion); order >= 0 {
				return changed, nil
			}
		}
	}
}
