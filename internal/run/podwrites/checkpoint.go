package podwrites

import (
	"context"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"knative.dev/pkg/logging"

	"weft.dev/weft/pkg/apis/weft"
)

const checkpointAnnotation = weft.GroupName + "/recorded-until"

// checkpoint is a Lease with the resourceVersion up to which the writes of pods are in ClaimHistories. The next controller replays from there.
type checkpoint struct {
	leases coordinationclient.LeaseInterface
	name   string
}

// load returns "" if there is none, or the controller may not read it.
func (c checkpoint) load(ctx context.Context) (string, error) {
	switch lease, err := c.leases.Get(ctx, c.name, metav1.GetOptions{}); {
	case err == nil:
		return lease.Annotations[checkpointAnnotation], nil
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		return "", nil
	default:
		return "", err
	}
}

func (c checkpoint) store(ctx context.Context, resourceVersion string) error {
	lease, err := c.leases.Get(ctx, c.name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		meta := metav1.ObjectMeta{Name: c.name, Annotations: map[string]string{checkpointAnnotation: resourceVersion}}
		_, err = c.leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: meta}, metav1.CreateOptions{})
	case err == nil:
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, checkpointAnnotation, resourceVersion)
		_, err = c.leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return err
}

// follow keeps the checkpoint a few seconds behind the informer, whose handlers have had that long to see its events.
func (c checkpoint) follow(ctx context.Context, w *Watcher, latest func() string) {
	const interval = 5 * time.Second
	stored, handled := "", latest()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if handled != stored && len(w.Unrecorded()) == 0 {
			if err := c.store(ctx, handled); err != nil {
				logging.FromContext(ctx).Infow("Trying again", zap.String("action", "write Lease "+c.name), zap.Error(err))
			} else {
				stored = handled
			}
		}
		handled = latest()
	}, interval)
}
