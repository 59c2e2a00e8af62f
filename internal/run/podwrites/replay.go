package podwrites

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// Replay reads what happened to pods since a resourceVersion. A list shows only the pods that exist, so without this a Job that
// came and went while the controller restarted would be unseen. If the API server no longer has those events, any pod may
// have written, and every claim counts as unwatched until now.
func (w *Watcher) Replay(ctx context.Context, pods corev1client.PodInterface, since string) error {
	changed, err := changedSince(ctx, pods, since)
	if err != nil {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.unwatchedUntil = w.now()
		return err
	}
	for _, p := range changed {
		w.depart(p)
	}
	return nil
}

// changedSince returns the last state of each pod with a writable claim that has changed since a resourceVersion.
func changedSince(ctx context.Context, pods corev1client.PodInterface, since string) (map[types.UID]*pod, error) {
	const patience = 30 * time.Second
	if since == "" {
		return nil, errors.New("no earlier watch is on record")
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	current, err := pods.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, err
	}
	// As after etcd was restored from a backup.
	if order, err := resourceversion.CompareResourceVersion(since, current.ResourceVersion); err != nil || order > 0 {
		return nil, fmt.Errorf("resourceVersion %q is not of this cluster's past", since)
	}
	changed := map[types.UID]*pod{}
	for {
		reached, err := watchForASecond(ctx, pods, since, changed)
		if err != nil {
			return nil, err
		}
		// On a quiet cluster no event, not even a bookmark, says that the watch has caught up.
		if order, err := resourceversion.CompareResourceVersion(reached, current.ResourceVersion); err != nil || order >= 0 || reached == since {
			return changed, err
		}
		since = reached
	}
}

func watchForASecond(ctx context.Context, pods corev1client.PodInterface, since string, changed map[types.UID]*pod) (reached string, _ error) {
	began := time.Now()
	events, err := pods.Watch(ctx, metav1.ListOptions{ResourceVersion: since, TimeoutSeconds: new(int64(1))})
	if err != nil {
		return "", err
	}
	defer events.Stop()
	reached = since
	for event := range events.ResultChan() {
		if event.Type == watch.Error {
			return "", apierrors.FromObject(event.Object)
		}
		p := summarize(event.Object.(*corev1.Pod))
		if reached = p.ResourceVersion; len(p.mounts) > 0 {
			changed[p.UID] = p
		}
	}
	// A broken connection closes the channel as the timeout does.
	if reached == since && time.Since(began) < time.Second {
		return "", errors.New("the watch was cut off")
	}
	return reached, ctx.Err()
}
